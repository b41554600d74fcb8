#pragma once

#include <string>
#include <vector>

#include "operator/explain/snapshot.h"
#include "operator/placement/reason.h"

namespace allot::inspect {

// The nodes that turn a pod away for one reason.
struct Refusal {
  std::string reason;
  std::vector<std::string> nodes;
  std::string closest;  // The numbers of the one that came closest, if the reason has any.
};

// What each node says to one waiting pod, and what that adds up to.
inline constexpr std::string_view kSharingGates =
    "set the feature gate DRAConsumableCapacity=true on the API server, the schedulers and the kubelets (it "
    "is on "
    "from Kubernetes 1.36); NVIDIA's driver, from 0.5.0, also needs its gate ConsumableShares and "
    "consumableShares=memory";

struct NodeSurvey {
  struct Summary {
    std::string_view cause;
    std::string answer;
  };

  std::vector<Reason> verdicts;   // By NodeBook::index.
  std::vector<Refusal> refusals;  // The most common first.
  Summary summary;                // Holds only if no node takes the pod.
};

[[nodiscard]] NodeSurvey SurveyNodes(Snapshot& snapshot, const PodPtr& pod, const NodeWishes& wishes);

}  // namespace allot::inspect
