#pragma once

#include "operator/explain/objects.h"
#include "operator/explain/top_list.h"
#include "operator/runtime/kube/api.h"

namespace allot::inspect {

// The agents' pods, by node.
[[nodiscard]] std::map<std::string, PodPtr> AgentsAmong(std::span<const SeenPodPtr> pods,
                                                        const Settings& settings);

// Through the API server, which takes the right to get pods/proxy in the agents' namespace.
Task<Readings> AskAgents(Api& api, const Settings& settings, std::map<std::string, PodPtr> agents);

}  // namespace allot::inspect
