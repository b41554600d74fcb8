#include "reconcilers/answers/agent_poller.h"

#include "operator/codec/agent_codec.h"

namespace allot {
namespace {

constexpr Duration kBetweenAgentRounds = 10s;
constexpr Duration kBetweenAgents = 50ms;

}  // namespace

bool IsAgent(const Pod& pod, const Settings& settings) {
  return pod.meta.ns == settings.agent.ns && pod.labels.Find("app.kubernetes.io/name") == "allot-agent" &&
         pod.bound() && pod.alive();
}

ApiRequest ReadingsRequest(const Pod& agent, const Settings& settings) {
  const std::string port = settings.agent.listen.substr(settings.agent.listen.rfind(':'));
  return {.path = kPods.Path(agent.meta.ns, agent.meta.name + port) + "/proxy" + std::string(kReadingsPath),
          .timeout = 5s};
}

AgentPoller::AgentPoller(Api& api, Cache<Pod>& pods, const Settings& settings, std::function<bool()> wanted)
    : api_(api),
      settings_(settings),
      wanted_(std::move(wanted)),
      subscription_(pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (after && IsAgent(*after, settings_)) {
          agents_[after->node] = after;
        } else if (before && IsAgent(*before, settings_) && agents_.contains(before->node) &&
                   agents_.at(before->node) == before) {
          agents_.erase(before->node);
        }
      })),
      scope_(api.loop()) {
  scope_.Spawn(Run());
}

Task<> AgentPoller::Run() {
  for (;; co_await Sleep(api_.loop(), wanted_() && !agents_.empty() ? kBetweenAgentRounds : 1s)) {
    std::erase_if(readings_,
                  [this](const auto& kept) { return !wanted_() || !agents_.contains(kept.first); });
    for (const auto& [node, agent] : std::map(agents_)) {
      if (!wanted_()) break;
      if (agent->phase != Phase::kRunning) continue;
      const ApiResponse reply = co_await api_.CallOnce(ReadingsRequest(*agent, settings_));
      readings_.erase(node);
      if (reply.ok())
        readings_[node] = std::make_shared<const std::vector<Reading>>(ReadReadings(reply.body));
      co_await Sleep(api_.loop(), kBetweenAgents);
    }
  }
}

}  // namespace allot
