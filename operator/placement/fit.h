#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "operator/ledger/cluster.h"
#include "operator/placement/packing.h"
#include "operator/placement/peer_fit.h"
#include "operator/placement/quota.h"
#include "operator/placement/topology_fit.h"

namespace allot {

enum class When {
  kNow,
  kAfterCleanup,  // Once idle reservations have been cleaned up.
};

// True of the GPUs that a search is to leave out. Null stands for one that would become a new group.
using GpuVeto = std::function<bool(const NodeBook& book, const Gpu* gpu)>;

// A pod that is looking for a place.
struct PendingPod {
  PodPtr pod;
  NodeSetPtr nodes;
  bool vouched = true;  // By kube-scheduler, for all those nodes.
  // False to ask what room there is whatever its queue and namespace allow, or the rules between pods.
  bool capped = true;
  bool ruled = true;
  const GpuVeto* veto = nullptr;
};

// Tries one pod against node after node. It reads the ledger and changes nothing. If the pod already has
// an entry, release that first, or it competes with itself.
class Fitter {
 public:
  // Checks for room alone.
  Fitter(const Cluster& cluster, PodPtr pod, Packer& packer, When when = When::kNow);
  // Also checks the caps on the pod, the rules between pods, its topology, and DRA devices.
  Fitter(const Cluster& cluster, const PendingPod& pending, Packer& packer, When when = When::kNow);

  // After a change to the ledger, which all else follows by itself.
  void RereadCaps();

  // Chooses GPUs on the node, or says why there are none.
  [[nodiscard]] Reason Try(const NodeBook& book);
  // The same checks, for GPUs that someone else chose.
  [[nodiscard]] Reason Verify(const NodeBook& book, std::span<const Grant> grants);

  // About the last Try, which must have fitted.
  [[nodiscard]] double Cost();
  [[nodiscard]] Booking Take(Stage stage) const;

 private:
  struct Candidate {
    const Gpu* gpu = nullptr;  // Null for a new group.
    const Device* device = nullptr;
    PodLoad own;
  };
  struct Choice {
    std::size_t candidate = 0;
    const Ask* ask = nullptr;
    const Partition* partition = nullptr;
  };

  using Ranking = std::vector<std::pair<double, std::size_t>>;  // Candidates, after their costs.

  Reason CheckNode(const NodeBook& book);
  [[nodiscard]] Reason CheckGpu(const Gpu& gpu) const;
  [[nodiscard]] Reason CheckNewGroup() const;
  [[nodiscard]] Reason CheckRoom(const Candidate& candidate, const Ask& ask) const;
  [[nodiscard]] Reason CheckPin(const Gpu& gpu) const;
  [[nodiscard]] Reason VerifyPartition(std::size_t candidate, const Grant& grant);
  // With the partitions that this pod has been given so far.
  [[nodiscard]] Occupancy OccupancyOf(const Candidate& candidate) const;
  [[nodiscard]] Reason CheckEmptyGpus() const;
  [[nodiscard]] Reason CheckEmptyDevices() const;
  [[nodiscard]] Reason CheckChosen() const;
  [[nodiscard]] Reason CheckCaps() const;
  [[nodiscard]] std::int64_t FreeMemory() const;
  [[nodiscard]] bool Vacating(const Gpu& gpu) const;
  [[nodiscard]] bool PlainlyFull() const;
  Reason GatherCandidates();
  Reason Choose(std::size_t ask_index);
  void Rank(Ranking& ranked, const Ask& ask);
  void PreferLinked(Ranking& ranked, std::size_t count) const;
  void Assign(std::size_t candidate, const Ask& ask);
  void Add(const Choice& choice);
  [[nodiscard]] std::string NewGroupId(std::size_t ordinal) const;

  const Cluster& cluster_;
  const PodPtr pod_;
  Packer& packer_;
  const When when_;
  std::vector<Cap> caps_;
  std::optional<PeerFit> peers_;
  TopologyFit topology_;
  const GpuVeto* veto_ = nullptr;
  std::optional<bool> devices_vouched_;  // Unset if they are not checked.

  // Kept between nodes, so that a scan allocates nothing.
  const NodeBook* book_ = nullptr;
  std::vector<Candidate> candidates_;
  std::vector<Choice> choices_;
  std::vector<Pick> picks_;
  std::vector<Ranking> ranked_;  // One for each ask.
  int retries_ = 0;
};

// Whether the pod accepts that model and UUID.
[[nodiscard]] bool Accepts(const Pod& pod, const Device& device);
// Whether it is the GPU that the request is pinned to or, with no pin, one that nobody is pinned to.
[[nodiscard]] inline bool MatchesPin(const GpuRequest& request, const Gpu& gpu) {
  return gpu.Pin() == request.pinned_group;
}

// The first extended resource of which the node's kubelet has too little left for the pod, or empty.
[[nodiscard]] std::string_view ScarceResource(const NodeBook& book, const Pod& pod);

// Whether the pod would fit on such a node if it were empty. It errs towards yes.
[[nodiscard]] bool CouldEverFit(const Cluster& cluster, const Pod& pod, const NodeSize& size);

}  // namespace allot
