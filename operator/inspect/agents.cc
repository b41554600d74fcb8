#include "operator/inspect/agents.h"

#include "operator/codec/agent_codec.h"
#include "reconcilers/answers/agent_poller.h"

namespace allot::inspect {
namespace {

Task<> AskAgent(Api& api, PodPtr agent, ApiRequest request, Readings& readings, Signal& answered) {
  // Api::Call would ask a dead agent again and again.
  const ApiResponse reply = co_await api.CallOnce(std::move(request));
  if (reply.ok()) {
    readings.by_node[agent->node] = ReadReadings(reply.body);
  } else {
    readings.silent[agent->node] = reply.Message();
  }
  answered.Notify();
}

}  // namespace

std::map<std::string, PodPtr> AgentsAmong(std::span<const SeenPodPtr> pods, const Settings& settings) {
  std::map<std::string, PodPtr> agents;
  for (const SeenPodPtr& seen : pods) {
    if (IsAgent(*seen->pod, settings)) agents[seen->pod->node] = seen->pod;
  }
  return agents;
}

Task<Readings> AskAgents(Api& api, const Settings& settings, std::map<std::string, PodPtr> agents) {
  constexpr std::size_t kAtOnce = 32;
  Readings readings;
  Signal answered(api.loop());
  Scope scope(api.loop());
  std::size_t asked = 0;
  const auto awaited = [&] { return asked - readings.by_node.size() - readings.silent.size(); };
  for (const auto& [node, agent] : agents) {
    co_await answered.Until([&] { return awaited() < kAtOnce; }, 1min);
    scope.Spawn(AskAgent(api, agent, ReadingsRequest(*agent, settings), readings, answered));
    ++asked;
  }
  co_await answered.Until([&] { return awaited() == 0; }, 1min);
  co_return readings;
}

}  // namespace allot::inspect
