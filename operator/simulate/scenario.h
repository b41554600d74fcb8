#pragma once

#include <span>
#include <vector>

#include "operator/model/node.h"
#include "operator/model/pod.h"
#include "operator/model/queue.h"
#include "operator/model/settings.h"
#include "operator/simulate/trace.h"

namespace allot {

// A cluster and the pods to place on it. Amounts of GPU are in millionths.
struct Scenario {
  std::vector<NodePtr> nodes;
  std::vector<PodPtr> residents;  // Bound, and left where they are.
  std::vector<PodPtr> pods;
  std::vector<TraceStay> stays;  // One for each of a trace's pods.
  std::vector<QueuePtr> queues;
  Settings settings;

  [[nodiscard]] static Scenario OfTrace(std::span<const TraceNode> nodes, std::span<const TracePod> pods);
  // Pods that want GPUs are placed anew, running or pending. Other bound pods stay.
  [[nodiscard]] static Scenario OfCluster(std::vector<NodePtr> nodes, std::span<const PodPtr> pods);

  [[nodiscard]] std::int64_t Capacity() const;
  // The GPU on which a request in MiB is priced before it has a place.
  [[nodiscard]] Device LargestGpu() const;
};

[[nodiscard]] std::int64_t GpuDemand(const Pod& pod, const Device& device);

}  // namespace allot
