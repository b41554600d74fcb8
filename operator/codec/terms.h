#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "operator/model/origin.h"
#include "operator/model/pod_view.h"
#include "operator/model/topology.h"

namespace allot {

// What holds for a pod though it does not say so itself. Other schedulers find this in its PodGroup or its
// owners. Allot writes it on the pod once, so that no later decision hangs on a second watch.
struct Terms {
  std::string queue;
  std::optional<std::int32_t> priority;
  std::optional<bool> preemptible;
  int min_member = 0;
  Topology topology;
  bool under_kueue = false;
  // The old scheduler made its PodGroup, and nothing adds the workload's later pods to that. So the pod is
  // grouped as they are.
  bool regrouped = false;
};

[[nodiscard]] std::optional<Terms> ReadTerms(const PodView& pod);
[[nodiscard]] std::string TermsJson(const Terms& terms);

// A pod with the objects that its terms come from.
struct Lineage {
  JsonView pod;
  JsonView group;                // Empty if it names no PodGroup.
  std::vector<JsonView> owners;  // The topmost first. Not needed beside a PodGroup that a user made.
  std::string namespace_queue;   // Volcano's.
};

// The names of PriorityClasses in those, the weightiest first.
[[nodiscard]] std::vector<std::string> ClassesNamedBy(const Lineage& lineage, Origin origin);

using PriorityLookup = std::function<std::optional<std::int32_t>(const std::string& priority_class)>;

// By that scheduler's conventions.
[[nodiscard]] Terms TermsOf(const Lineage& lineage, Origin origin, const PriorityLookup& value_of);

// A merge patch for the pod as it was read. It writes the terms, and a minimum above zero, and lifts Allot's
// gates.
[[nodiscard]] std::string AdoptionJson(JsonView pod, const Terms& terms, int started_with);

}  // namespace allot
