#include "test/harness/sim/misuse_storm.h"

#include <array>

namespace allot::test {

MisuseStorm::MisuseStorm(Simulation& sim, std::span<const NodeSpec> nodes)
    : sim_(sim), dice_(sim.clock), nodes_(nodes.first(std::min<std::size_t>(nodes.size(), 3))) {
  for (const NodeSpec& node : nodes_) {
    sim_.StartAgent(node.name);
    Weather& weather = sim_.agent_network(node.name).weather;
    if (dice_.Chance(0.4)) weather.watch_delay[dice_.Chance(0.5) ? "nodes" : "pods"] = dice_.UpTo(30s);
    weather.fate = [this](const ApiRequest& request) {
      const bool mishap = request.method == "PATCH" && dice_.Chance(0.15);
      return mishap ? static_cast<Fate>(1 + dice_.Below(static_cast<int>(Fate::kServerError)))
                    : Fate::kServed;
    };
  }
}

int MisuseStorm::Stir() {
  if (dice_.Chance(0.6)) ChangeAPodsUse();
  if (dice_.Chance(0.04)) sim_.RunFor(dice_.UpTo(70s));  // Long enough for a pod to be found idle.
  if (dice_.Chance(0.85)) return 0;
  StrikeAnAgent();
  return 1;
}

void MisuseStorm::Calm() {
  for (const ObjectPtr& pod : sim_.All("pods")) {
    if (pod->Annotation(kGpuUse)) sim_.Annotate(pod->meta.Key(), kGpuUse, "1 50");
  }
}

void MisuseStorm::ChangeAPodsUse() {
  std::vector<ObjectPtr> pods = sim_.All("pods");
  std::erase_if(pods, [](const ObjectPtr& pod) { return !pod->live() || pod->meta.ns != "default"; });
  if (pods.empty()) return;
  sim_.Annotate(pods[dice_.Below(std::ssize(pods))]->meta.Key(), kGpuUse,
                std::array{"1 50", "1 0", "1 0", "16000 50"}[dice_.Below(4)]);
}

void MisuseStorm::StrikeAnAgent() {
  const std::string& node = nodes_[dice_.Below(std::ssize(nodes_))].name;
  const int kind = dice_.Below(5);
  sim_.Note(fmt::format("strike {} at the agent of {}", kind, node));
  switch (kind) {
    case 0: return sim_.StopAgent(node);
    case 1: return sim_.agent_process(node).Pause(dice_.UpTo(40s));
    case 2: sim_.sensor(node).blind = !sim_.sensor(node).blind; return;
    default: return sim_.StartAgent(node);
  }
}

}  // namespace allot::test
