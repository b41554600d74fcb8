#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/ledger/cluster.h"
#include "operator/placement/reason.h"

// What a pod's queue and namespace allow it to take.
namespace allot {

using Account = QueueBook::Account;

// One bound on what a pod may take.
struct Cap {
  Reason reason = Reason::kQueueLimit;  // One for which IsLimit holds.
  std::string_view holder;              // The queue or the ResourceQuota.
  std::string_view resource;
  std::int64_t most = 0;
  std::int64_t used = 0;

  // As in kube-scheduler, asking for none of a resource is within even a cap that has been passed.
  [[nodiscard]] bool Admits(std::int64_t more) const { return more <= 0 || used + more <= most; }
};

// Whether the pod may use the queue it names. With no Queue objects, every pod may.
[[nodiscard]] Reason Admit(const Cluster& cluster, const Pod& pod);

// The limits of its queue and those above it, its namespace's quotas and, if it can never be evicted, what
// other queues' quotas leave. Valid until one of those objects changes.
[[nodiscard]] std::vector<Cap> CapsOf(const Cluster& cluster, const Pod& pod);
// Whether that other pod counts against one of this pod's caps.
[[nodiscard]] bool IsUnder(const Cluster& cluster, const Pod& other, const Cap& cap, const Pod& pod);
// The first that `count` such charges would pass, or null.
[[nodiscard]] const Cap* FirstPassed(std::span<const Cap> caps, const Usage& charge, std::int64_t count = 1);
// A cap that the ledger's entry, which is past nomination and so counted as used, helps to pass. Nominations
// are left out, since their victims are not.
[[nodiscard]] std::optional<Cap> CapPassedBy(Cluster& cluster, const Booking& entry);
// "queue a would hold 3 of its gpu limit of 2".
[[nodiscard]] std::string DescribePassed(const Cap& cap);

// What the pod would cost with GPUs like this one, less the claims that its queue pays for already.
[[nodiscard]] Usage PriceOn(const Cluster& cluster, const Pod& pod, const Device& device);
// The same for its claims alone.
[[nodiscard]] Usage PriceOfClaims(const Cluster& cluster, const Pod& pod, const Device& device);
// On the GPUs where it costs least, of whichever model.
[[nodiscard]] Usage LeastPrice(const Cluster& cluster, const Pod& pod);
// On those where it costs most, and as much of each model that it is capped on and may use.
[[nodiscard]] Usage MostPrice(const Cluster& cluster, const Pod& pod);

// The chain of parents from `queue` back to itself, if storing it would close a cycle.
[[nodiscard]] std::vector<std::string> FindCycle(const Queue& queue,
                                                 const std::map<std::string, QueuePtr, std::less<>>& others);

}  // namespace allot
