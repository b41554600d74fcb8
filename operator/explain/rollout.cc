#include "operator/explain/rollout.h"

#include <algorithm>

namespace allot::inspect {
namespace {

std::string_view RevisionOf(const Pod& pod) { return pod.labels.Find("pod-template-hash").value_or(""); }

}  // namespace

std::string_view DeploymentOf(const Pod& pod) {
  // A generated name keeps 58 characters of DEPLOYMENT-HASH-, and a hash has up to ten.
  constexpr std::size_t kSurelyKept = 46;
  const std::string_view name = pod.meta.name;
  const std::string_view hash = RevisionOf(pod);
  if (hash.empty()) return {};
  const std::size_t end = name.rfind(std::string("-").append(hash).append("-"));
  if (end == std::string_view::npos && name.size() <= kSurelyKept) return {};
  return name.substr(0, std::min(end, kSurelyKept));
}

bool IsOldReplica(const Pod& other, const Pod& pod) {
  return other.meta.ns == pod.meta.ns && other.bound() && other.alive() &&
         other.meta.created <= pod.meta.created && RevisionOf(other) != RevisionOf(pod) &&
         !DeploymentOf(pod).empty() && DeploymentOf(other) == DeploymentOf(pod);
}

std::vector<PodPtr> OldReplicas(const Cluster& cluster, const Pod& pod) {
  std::vector<PodPtr> replicas;
  if (DeploymentOf(pod).empty()) return replicas;
  for (const auto& book : cluster.ledger.nodes()) {
    for (const Booking* booking : book ? book->bookings : std::span<const Booking* const>()) {
      if (IsOldReplica(*booking->pod, pod)) replicas.push_back(booking->pod);
    }
  }
  std::ranges::sort(replicas, [](const PodPtr& a, const PodPtr& b) { return ByAge()(b, a); });
  return replicas;
}

}  // namespace allot::inspect
