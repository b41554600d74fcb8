#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operator/base/meta.h"
#include "operator/model/labels.h"
#include "operator/model/node.h"
#include "operator/model/origin.h"
#include "operator/model/peer_rules.h"
#include "operator/model/request.h"
#include "operator/model/resources.h"

namespace allot {

enum class Phase : std::uint8_t { kPending, kRunning, kSucceeded, kFailed };

// A pod's use of shared GPUs, as its own object records it.
struct Sharing {
  GpuRequest request;
  std::string error;                // Why the request does not parse, for a pod that admission never saw.
  std::vector<std::string> groups;  // From its labels, bound or not.
  std::vector<Grant> grants;        // What it holds if it is bound.
  std::vector<std::string> uuids;   // The GPUs it was told to use.
  bool unconsumed = false;          // The vGPU plugin has yet to empty its work list.
  bool wired = false;               // By Allot's admission.
  bool capped = false;              // Its node keeps it within its share of memory.
  bool counts_whole = false;        // Each share is one of the GPUs in its namespace's quota.
  std::string config_map;           // The one it reads its GPUs from, if KAI's admission wired it.
  std::string claim;                // The ResourceClaim that Allot makes for it. It is not among Pod::claims.
  std::string container;            // The one that gets them, on the reservation backend.
  int init_containers = 0;
  int app_containers = 0;
};

// A pod that holds one whole GPU for a group.
struct Reservation {
  std::string group;
  std::string uuid;     // Empty until the pod has reported it.
  GpuType type;         // Likewise, and for good if it has no NVML.
  bool closed = false;  // Nothing binds onto it until it has been checked and opened.
  bool draining = false;
  bool unhealthy = false;
  bool interrupted = false;  // By a reboot. It still reads Running, but the kubelet may have freed its GPU.
  std::optional<WallTime> vacate;  // When someone last tried to evict it.
  std::string problem;             // Why it failed or has not started, if the kubelet says.
};

// What only pods that Allot schedules have.
struct Scheduling {
  std::string queue;
  std::optional<Policy> node_policy;
  GpuFilter models;
  bool foreign = false;  // Another scheduler places it, and it is read only to be explained.
  bool under_kueue = false;
  bool may_preempt = true;
  bool preemptible = true;
  bool marked_late = false;       // It became non-preemptible only after it was bound.
  bool soft_preferences = false;  // Preferred affinity or ScheduleAnyway, which kube-scheduler scores.
  bool replaceable = false;       // Its controller would make another, and no other pod's place binds that.
  bool moved = false;             // It replaces a pod that was.
  bool yields = false;            // It is marked as preemptible, or is a stateless replica.
  Duration grace{};               // How long it may take to terminate.
  Duration deadline{};            // How long it may run. Zero for no limit.
  Topology topology;              // Its own. See Cluster::TopologyOf.
  std::string lender;             // The key of the waiting request whose room it was lent.
  Labels scopes;                  // The scopes of ResourceQuotas that it is in.
  NodeWishes wishes;              // Only while it is unbound, or might be moved.
  std::string plan;               // The stored reclaim plan, as written.
  std::string
      extended_claim;  // While it is unbound: the one that kube-scheduler has made for its whole GPUs.
  bool operator==(const Scheduling&) const = default;
};

// What one member says of its gang's minimum.
struct GangMinimum {
  int count = 0;         // Zero if the pod does not give it.
  std::string source;    // The key of the GangSpec that would,
  std::string role;      // and the pod's role in that.
  std::string workload;  // The same for the workload that makes the pod, which may be that source.
  std::string workload_role;
  int made_with = 0;     // The size of its gang when the pod was made, if it says.
  int started_with = 0;  // The minimum when the pod was bound, if that is not `count`.
  auto operator<=>(const GangMinimum&) const = default;

  [[nodiscard]] int StartedWith() const { return started_with > 0 ? started_with : count; }
};

struct ClaimRef {
  std::string entry;   // Its name in spec.resourceClaims.
  std::string object;  // Empty until a template has been instantiated.
};

// Every pod in the cluster is cached as one of these, so what few pods have sits behind a pointer.
struct Pod {
  Meta meta;
  std::string node;
  Phase phase = Phase::kPending;
  bool initialized : 1 = false;  // Its init containers are done.
  bool gated : 1 = false;
  bool paced : 1 = false;        // Its only gate is the one that keeps it out of a crowd.
  bool refused : 1 = false;      // A scheduler has tried it, and said that it failed.
  bool has_attempt : 1 = false;  // A Binding may be in flight.
  bool untried : 1 = false;   // Likewise: a plain pod that has not had to wait is bound with no annotation.
  bool rejected : 1 = false;  // By the kubelet, for want of a resource.
  bool has_volume_claims : 1 = false;
  bool spread : 1 = false;
  bool gang_finishing : 1 = false;     // A member of its gang has succeeded.
  bool spare : 1 = false;              // It was bound beyond its gang's minimum.
  std::optional<Origin> awaits_terms;  // Whose conventions have yet to be applied to it.
  std::int32_t priority = 0;
  std::uint32_t run = 0;  // A digest of its controller's or workload's UID; zero if it has none.
  WallTime started;
  WallTime gone_by;  // When it finished, if it says; else the end of its grace period, if it has one.
  Resources requests;
  Labels labels;
  std::string group_key;  // "<namespace>/<name>" of its PodGroup, if it has one.
  std::vector<ClaimRef> claims;
  std::shared_ptr<const Sharing> sharing;
  std::shared_ptr<const Reservation> reservation;
  std::shared_ptr<const Scheduling> scheduling;
  std::shared_ptr<const PeerRules> peers;
  std::shared_ptr<const GangMinimum> minimum;  // Null if it says nothing of one.

  [[nodiscard]] bool bound() const { return !node.empty(); }
  [[nodiscard]] bool finished() const { return phase == Phase::kSucceeded || phase == Phase::kFailed; }
  // Neither finished nor on its way out.
  [[nodiscard]] bool alive() const { return !finished() && !meta.deleting; }
  // It could be bound now.
  [[nodiscard]] bool bindable() const { return !bound() && !finished() && !gated && !meta.deleting; }
  // Only a write to it can prove that no Binding will land.
  [[nodiscard]] bool NeedsFence() const { return !bound() && (has_attempt || untried); }
  [[nodiscard]] bool MayBeInGang() const {
    return minimum && (minimum->count > 1 || !minimum->source.empty());
  }
  [[nodiscard]] std::string_view role() const { return minimum ? minimum->role : std::string_view(); }
  // The lower, the sooner it is evicted. Among pods of one priority, elastic jobs shrink first.
  [[nodiscard]] std::int64_t rank() const { return FullRank(priority) - (spare ? 1 : 0); }
  [[nodiscard]] static std::int64_t FullRank(std::int32_t priority) { return 2 * std::int64_t{priority} + 1; }
  [[nodiscard]] bool SpreadsFrom(const Pod& other) const {
    return (spread || other.spread) && !group_key.empty() && group_key == other.group_key;
  }
  // The default, if it shares no GPU.
  [[nodiscard]] Backend backend() const { return sharing ? sharing->request.backend : Backend(); }
  // A claim may be for any kind of device.
  [[nodiscard]] bool MayUseGpus() const { return sharing || UnsharedGpus(requests) > 0 || !claims.empty(); }
  // It shares GPUs that reservations hold.
  [[nodiscard]] bool UsesGroups() const { return sharing && sharing->request.backend->uses_groups; }
  [[nodiscard]] bool Uses(Backend backend) const { return sharing && sharing->request.backend == backend; }
};

using PodPtr = std::shared_ptr<const Pod>;

}  // namespace allot
