#pragma once

#include <string>

#include "operator/model/pod.h"
#include "operator/model/pod_view.h"

namespace allot {

// Which group a pod belongs to, and where that group's minimum is to be found.
struct Membership {
  std::string name;  // Empty for a pod with neither a marker nor an owner.
  GangMinimum minimum;
  std::string run;      // Tells this run of the group from an earlier one. May be empty.
  bool marked = false;  // By more than having an owner.
};

// From our marker, then a PodGroup's, then the workload that makes the pod, then Kueue's marker, then the
// owner. See Terms for `regrouped`.
[[nodiscard]] Membership ReadMembership(const PodView& pod, std::string_view ns, bool regrouped = false);

// The number of members that a label or an annotation gives, or zero.
[[nodiscard]] int CountIn(JsonView text);

// Ours, KAI's or Volcano's queue key. Empty if the pod has none.
[[nodiscard]] std::string_view ReadQueueName(const PodView& pod);

}  // namespace allot
