#pragma once

#include "operator/explain/gpu_list.h"

namespace allot::inspect {

// What the agents have said just now.
struct Readings {
  std::map<std::string, std::vector<Reading>> by_node;
  std::map<std::string, std::string> silent;  // Why, by the node of each agent that gave none.
};

// One pod on one GPU: what it booked, beside what it uses.
struct TopRow {
  std::string node;
  std::string gpu;  // The UUID, if it is known.
  Holding holding;  // Of nothing, on a GPU that the pod was not given.
  std::optional<Misuse::Kind> misuse;
  std::int64_t suggested_mib = 0;  // A smaller share that its peak would fit in, if there is one.
};

// Gives each holding its reading, and returns those that belong to none.
Readings AttachReadings(std::vector<GpuRow>& gpus, Readings readings);

// In the order of the pods' names.
[[nodiscard]] std::vector<TopRow> ListTop(const Cluster& cluster, Readings readings);

}  // namespace allot::inspect
