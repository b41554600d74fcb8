#pragma once

#include "operator/ledger/cluster.h"

namespace allot {

// Whether a pod's room can be counted on.
enum class Departure {
  kStaying,
  kLeaving,
  kLingering,  // It is terminating, but with a grace period that only an eviction would cut short.
  kStuck,      // Well past its grace period, so that nothing says when it will go.
};

[[nodiscard]] inline Departure DepartureOf(const Cluster& cluster, const Pod& pod, WallTime now) {
  constexpr Duration kSlack = 30s;  // For the kubelet's cleanup, and for clocks that differ.
  if (!pod.meta.deleting) return Departure::kStaying;
  if (now > pod.gone_by + kSlack) return Departure::kStuck;
  return pod.gone_by > now + cluster.max_grace_period + kSlack ? Departure::kLingering : Departure::kLeaving;
}

}  // namespace allot
