#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "operator/base/text.h"
#include "operator/ledger/accounts.h"
#include "operator/ledger/peer_book.h"
#include "operator/model/injection.h"

namespace allot {

// Who holds what. One entry a pod, keyed by UID, from the moment room is promised until there is positive
// evidence that the pod is finished or gone. Pure: no clock, no I/O, and the same whatever the order in
// which objects were observed.
class Ledger {
 public:
  class Transaction;

  // How many of one PodGroup's entries are at each stage. Those that are terminating are left out.
  struct Progress {
    std::array<int, 4> at{};  // By Stage.
    int finishing = 0;        // Those past nomination that say that a member has succeeded.
    [[nodiscard]] int At(Stage stage) const { return at[static_cast<std::size_t>(stage)]; }
  };

  explicit Ledger(std::vector<std::string> dra_drivers, std::vector<std::string> share_classes = {})
      : dra_(std::move(dra_drivers), std::move(share_classes)) {}
  Ledger(const Ledger&) = delete;

  // A bound pod takes its place whether or not it fits. An unbound one never ends an entry: the news of
  // its Binding may still be on the way.
  void Observe(const PodPtr& pod);
  void Forget(const Pod& pod);
  void Observe(const NodePtr& node);
  void Forget(const Node& node);
  void Observe(const ResourceSlicePtr& slice) { SeatDevices(dra_.Observe(slice)); }
  void Forget(const ResourceSlice& slice) { SeatDevices(dra_.Forget(slice)); }
  void Observe(const DeviceClassPtr& device_class) { SeatDevices(dra_.Observe(device_class)); }
  void Forget(const DeviceClass& device_class) { SeatDevices(dra_.Forget(device_class)); }
  void Observe(const DeviceTaintRulePtr& rule) { SeatDevices(dra_.Observe(rule)); }
  void Forget(const DeviceTaintRule& rule) { SeatDevices(dra_.Forget(rule)); }
  void Observe(const ResourceClaimPtr& claim) { SeatClaim(claim->meta, dra_.Observe(claim)); }
  void Forget(const ResourceClaim& claim) { SeatClaim(claim.meta, dra_.Forget(claim)); }
  void Observe(const QueuePtr& queue) { accounts_.queues.Observe(queue); }
  void Forget(const Queue& queue) { accounts_.queues.Forget(queue); }
  void ImplyQueue(std::string_view name) { accounts_.queues.Imply(name); }
  void Observe(const NamespaceQuotaPtr& quota) { accounts_.namespaces.Observe(quota); }
  void Forget(const NamespaceQuota& quota) { accounts_.namespaces.Forget(quota); }
  void Observe(const NamespacePtr& ns) { peers_.Observe(ns); }
  void Forget(const Namespace& ns) { peers_.Forget(ns); }
  void Observe(const ClusterPolicyPtr& policy) { SetPolicy(policy->meta.name, policy); }
  void Forget(const ClusterPolicy& policy) { SetPolicy(policy.meta.name, nullptr); }
  // All of the namespace's disruption budgets.
  void SetShields(const std::string& ns, std::vector<Shield> shields);
  // `refusal` is NodeBook::refuses_reservations or NodeBook::refuses_pods.
  void SetRefuses(std::string_view node, bool NodeBook::* refusal, bool refuses);

  // The ways through the stages. An entry may skip stages, and change its place while it stays at one, but
  // to go back is a bug. None checks for room: see placement/fit.h.
  void Nominate(Booking booking) { Advance(std::move(booking), Stage::kNominated); }
  void Hold(Booking booking) { Advance(std::move(booking), Stage::kHeld); }
  void Commit(Booking booking) { Advance(std::move(booking), Stage::kRequested); }
  // Its Binding is stored, though the pod has yet to show it. It must have an entry.
  void MarkBound(Booking booking);
  // A pod that holds nothing is no error.
  void Release(std::string_view uid);
  template <typename Predicate>
  void ReleaseIf(const NodeBook& book, Predicate chosen) {
    for (std::size_t i = book.bookings.size(); i-- > 0;) {
      if (chosen(*book.bookings[i])) Release(book.bookings[i]->pod->meta.uid);
    }
  }
  // Supposes that the pod is there, at the booking's stage. Only in a transaction that will be undone.
  void Assume(Booking booking);

  // Pointers stay valid until that entry or node next changes.
  [[nodiscard]] const Booking* Find(std::string_view uid) const;
  [[nodiscard]] bool IsAt(std::string_view uid, Stage stage) const;
  [[nodiscard]] const NodeBook* FindNode(std::string_view name) const;
  // The node's NodeBook::index, without a look at the book.
  [[nodiscard]] std::optional<std::size_t> IndexOfNode(std::string_view name) const;
  [[nodiscard]] const Gpu* FindGpu(std::string_view node, std::string_view id) const;
  // The nodes that have this group, or a GPU pinned to it: one, unless something outside has gone wrong.
  [[nodiscard]] std::span<const NodeBook* const> NodesOfGroup(std::string_view group) const;
  // By NodeBook::index. Null where a node has left.
  [[nodiscard]] const std::vector<std::unique_ptr<NodeBook>>& nodes() const { return nodes_; }

  // Whether the node keeps a container within its share of memory.
  [[nodiscard]] bool Caps(const Node& node) const {
    return node.capping == Capping::kYes || (node.capping == Capping::kIfToolkitDoes && toolkit_caps_);
  }

  // The claims behind NodeBook::dra_gpus.
  [[nodiscard]] const DraBook& dra() const { return dra_; }

  [[nodiscard]] const Accounts& accounts() const { return accounts_; }
  [[nodiscard]] const PeerBook& peers() const { return peers_; }
  [[nodiscard]] Usage ChargeOf(const Booking& booking) const {
    return accounts_.ChargeOf(booking, *FindNode(booking.node));
  }
  [[nodiscard]] Progress ProgressOf(const std::string& group_key) const;
  [[nodiscard]] Progress ProgressOf(const std::string& group_key, std::string_view role) const;
  // One of each size of GPU that nodes have had, for pricing a share before it has a place.
  [[nodiscard]] const std::vector<Device>& gpu_sizes() const { return gpu_sizes_; }
  // UIDs of the entries that are nominated, and of those that are terminating.
  [[nodiscard]] const std::set<std::string>& nominated() const { return nominated_; }
  [[nodiscard]] const std::set<std::string>& terminating() const { return terminating_; }
  // The lowest of any pod that Allot schedules, or the highest possible if there is none.
  [[nodiscard]] std::int64_t LowestRank() const;

  // Rises with every lasting change. A discarded trial is none.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }
  // The revision at which a node last came, went, or changed in what it is or has.
  [[nodiscard]] std::uint64_t nodes_revision() const {
    return node_changes_.empty() ? 0 : node_changes_.back().first;
  }
  // The indexes of the nodes that have since that revision, unless they are too many to remember.
  [[nodiscard]] std::optional<std::set<std::size_t>> NodesChangedSince(std::uint64_t revision) const;
  // The indexes of nodes that may have gained room since the last call.
  [[nodiscard]] std::set<std::size_t> TakeFreedNodes() { return std::exchange(freed_, {}); }
  [[nodiscard]] bool has_freed_nodes() const { return !freed_.empty(); }

 private:
  struct Undo {
    PodPtr pod;
    std::unique_ptr<Booking> previous;
    bool assumed = false;
  };

  NodeBook& BookOf(const std::string& name);
  void Advance(Booking booking, Stage stage);
  void Put(Booking booking);
  void Replace(const PodPtr& pod, std::unique_ptr<Booking> next);
  std::unique_ptr<Booking> Swap(const PodPtr& pod, std::unique_ptr<Booking> next);
  void Account(const Booking& booking, const NodeBook& book, int sign);
  void CountProgress(const std::string& key, const Booking& booking, int sign);
  void IndexGroups(const Booking& booking, const NodeBook& book);
  void IndexGroup(const std::string& group, const NodeBook& book);
  void Rebuild(NodeBook& book, std::span<const Booking* const> affected, const std::function<void()>& change);
  void SetNode(NodeBook& book, NodePtr reported);
  void SetPolicy(const std::string& name, ClusterPolicyPtr policy);
  void SetReservation(const Pod& pod, PodPtr current);
  void SeatPools(const std::set<std::string>& pools);
  void SeatDevices(const std::set<std::string>& pools);
  void SeatClaim(const Meta& claim, const std::set<std::string>& pools);
  void NoteNodeChange(const NodeBook& book);
  void NoteLasting(const Booking* previous, const Booking* next);
  void DropIfEmpty(const std::string& name);

  // Keys point into the values.
  std::unordered_map<std::string_view, std::unique_ptr<Booking>> entries_;
  // A filter call looks up every node, so the names are kept close together in memory.
  std::pmr::unsynchronized_pool_resource name_pool_;
  std::pmr::unordered_map<std::pmr::string, std::size_t, StringHash, std::equal_to<>> by_name_{&name_pool_};
  std::vector<std::unique_ptr<NodeBook>> nodes_;
  std::set<std::size_t> vacant_;  // Indexes into nodes_.
  DraBook dra_;
  std::map<std::string, std::string> node_of_pool_;
  std::unordered_map<std::string, std::vector<const NodeBook*>, StringHash, std::equal_to<>> groups_;
  Accounts accounts_{dra_};
  PeerBook peers_;
  std::vector<ClusterPolicyPtr> policies_;
  bool toolkit_caps_ = false;
  std::vector<Device> gpu_sizes_;
  std::unordered_map<std::string, Progress> progress_;  // By group key, and by that with a role.
  std::map<std::int64_t, int> ranks_;
  std::set<std::string> nominated_;
  std::set<std::string> terminating_;
  std::set<std::size_t> freed_;
  std::uint64_t revision_ = 0;
  std::deque<std::pair<std::uint64_t, std::size_t>> node_changes_;  // The latest: revision and index.
  std::vector<Undo> undo_;
  int depth_ = 0;
};

// Undoes every transition made during its life, unless committed. Transactions nest: committing an
// inner one hands its changes to the outer. None may span an await or an Observe.
class Ledger::Transaction {
 public:
  [[nodiscard]] explicit Transaction(Ledger& ledger);
  Transaction(const Transaction&) = delete;
  ~Transaction();

  void Commit() { committed_ = true; }

 private:
  Ledger& ledger_;
  const std::size_t mark_;
  bool committed_ = false;
};

}  // namespace allot
