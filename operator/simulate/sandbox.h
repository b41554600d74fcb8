#pragma once

#include "operator/placement/moves.h"
#include "operator/simulate/scenario.h"

namespace allot {

// Binds the pod there, with the reservations that it needs, and returns it as it then is.
PodPtr StartAtOnce(Cluster& cluster, const Booking& place, WallTime now);
// Takes it out of the books, and the reservations that only it used.
void EndAtOnce(Cluster& cluster, const Pod& pod);

// The operator's books, with nodes on which pods and reservations start and end at once.
class Sandbox {
 public:
  Sandbox(const Scenario& scenario, Policy policy);

  // Binds the pod there, and returns it as it then is.
  PodPtr Start(const Booking& place, WallTime now);
  // Running or waiting.
  void End(const PodPtr& pod);
  // What its controller makes in its place, waiting.
  PodPtr Replace(const Victim& victim, WallTime now);

  // The published baseline: the node with the least CPU and GPU left. Its GPU is the packer's choice.
  [[nodiscard]] std::optional<Booking> PlaceByBestFit(const PodPtr& pod);

  [[nodiscard]] PendingPod Anywhere(PodPtr pod) const { return {std::move(pod), everywhere_}; }
  // In millionths of a GPU, to the pods that were started.
  [[nodiscard]] std::int64_t allocated() const { return allocated_; }

  Cluster cluster;
  Packer packer;

 private:
  NodeSetPtr everywhere_;
  std::int64_t allocated_ = 0;
  std::int64_t replaced_ = 0;
};

}  // namespace allot
