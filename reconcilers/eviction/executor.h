#pragma once

#include <functional>
#include "reconcilers/context.h"

namespace allot {

struct Eviction {
  Meta pod;
  std::string_view cause;         // A label of allot_evictions_total.
  std::string message;            // For the pod's event.
  std::optional<Duration> grace;  // In place of the pod's own.
};

// Who is to be evicted as the caches now stand, in order.
using VictimsNow = std::function<std::vector<Eviction>()>;

enum class Recheck { kBeforeEach, kNever };

// The only way in which Allot evicts. `catch_up` must leave the caches no older than this call in all that
// `victims` reads: for pods, SyncThrough does. Then the Lease is confirmed, and each pod that is still a
// victim is put to the Eviction API once. One refusal does not spare the others.
Task<Result<>> ExecutePlan(Context& context, Task<Result<>> catch_up, VictimsNow victims,
                           Recheck recheck = Recheck::kBeforeEach);

// A dry run of each eviction before the first real one, so that a webhook's or a budget's refusal of the last
// victim does not come after the others have left for nothing. A pod that is refused is immovable for a
// while.
Task<Result<>> RehearseEvictions(Context& context, Scope& scope, std::vector<PodPtr> pods);

// Reads afresh the queues, the budgets, these nodes and the quotas of these namespaces. Then it passes the
// barrier at that write to a pod, and reads the claims if a node has DRA devices.
Task<Result<>> CatchUpWith(Context& context, std::set<std::string> nodes, std::set<std::string> namespaces,
                           MetadataPatch write);

// The same cause and message for each of the pods.
[[nodiscard]] std::vector<Eviction> EvictionsOf(const std::vector<PodPtr>& pods, std::string_view cause,
                                                const std::string& message);

void DeclareEvictionMetrics(Metrics& metrics);

}  // namespace allot
