#include "operator/ledger/ledger.h"

#include <algorithm>
#include <cassert>
#include <limits>
#include <ranges>

namespace allot {
namespace {

constexpr std::size_t kRememberedNodeChanges = 256;

bool TakesTheSameRoom(const Booking& a, const Booking& b) {
  const bool has_init = std::ranges::count(a.grants, ContainerKind::kInit, &Grant::kind) > 0;
  return a.node == b.node && a.grants.size() == b.grants.size() &&
         std::ranges::is_permutation(a.grants, b.grants) && a.pod->requests == b.pod->requests &&
         (!has_init || a.pod->initialized == b.pod->initialized);
}

bool OffersTheSameRoom(const Node& a, const Node& b) {
  return a.allocatable == b.allocatable && a.pod_slots == b.pod_slots && a.backend == b.backend &&
         a.typical == b.typical && a.shareable == b.shareable && a.unschedulable == b.unschedulable &&
         a.closed == b.closed && a.cordoned == b.cordoned && a.withdrawn == b.withdrawn &&
         a.devices == b.devices && a.capping == b.capping && std::ranges::equal(a.faults(), b.faults());
}

std::string RoleKey(const std::string& group_key, std::string_view role) {
  return (group_key + '\n').append(role);
}

void NoteSize(std::vector<Device>& sizes, const Device& gpu) {
  Device size{.mib = gpu.mib,
              .cores = gpu.cores,
              .unit_mib = gpu.unit_mib,
              .rounding = gpu.rounding,
              .sevenths = gpu.sevenths,
              .layout = gpu.layout};
  if (gpu.HasPartitions()) size.layout = LayoutPtr(gpu.layout->Sizes());
  if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
}

}  // namespace

void Ledger::Observe(const PodPtr& pod) {
  assert(depth_ == 0);
  if (pod->reservation) return SetReservation(*pod, pod);
  if (pod->finished()) return Forget(*pod);
  SeatPools(dra_.SetAwaited(*pod, !pod->claims.empty() && !pod->bound()));
  if (pod->bound()) {
    Booking booking{.pod = pod, .node = pod->node, .stage = Stage::kBound};
    if (pod->sharing) booking.grants = pod->sharing->grants;
    return Put(std::move(booking));
  }
  if (const Booking* entry = Find(pod->meta.uid)) {
    Booking refreshed = *entry;
    refreshed.pod = pod;
    Put(std::move(refreshed));
  }
}

void Ledger::Forget(const Pod& pod) {
  assert(depth_ == 0);
  if (pod.reservation) {
    SetReservation(pod, nullptr);
  } else {
    Release(pod.meta.uid);
  }
  SeatPools(dra_.SetAwaited(pod, false));
  if (pod.peers) peers_.DropUnused();
  DropIfEmpty(pod.node);
}

void Ledger::Observe(const NodePtr& node) { SetNode(BookOf(node->meta.name), node); }

void Ledger::Forget(const Node& node) {
  SetNode(BookOf(node.meta.name), nullptr);
  // With it go the earlier nodes whose last holds have lapsed since.
  for (const auto& book : nodes_) {
    if (book && !book->node) DropIfEmpty(book->name);
  }
}

void Ledger::SetShields(const std::string& ns, std::vector<Shield> shields) {
  assert(depth_ == 0);
  const auto known = accounts_.shields.find(ns);
  if (known == accounts_.shields.end() ? shields.empty() : known->second == shields) return;
  const auto enter_all = [&](int sign) {
    for (const auto& [uid, entry] : entries_) {
      if (entry->pod->scheduling && entry->pod->meta.ns == ns)
        accounts_.Enter(*entry, BookOf(entry->node), sign);
    }
  };
  enter_all(-1);
  accounts_.shields[ns] = std::move(shields);
  enter_all(+1);
}

void Ledger::SetRefuses(std::string_view node, bool NodeBook::* refusal, bool refuses) {
  const std::optional<std::size_t> index = IndexOfNode(node);
  if (!index) return;
  (*nodes_[*index]).*refusal = refuses;
  ++nodes_[*index]->revision;
  ++revision_;
  if (!refuses) freed_.insert(*index);
}

void Ledger::MarkBound(Booking booking) {
  assert(Find(booking.pod->meta.uid) != nullptr);
  Advance(std::move(booking), Stage::kBound);
}

void Ledger::Assume(Booking booking) {
  assert(depth_ > 0);
  Put(std::move(booking));
  undo_.back().assumed = true;
}

void Ledger::Advance(Booking booking, Stage stage) {
  const Booking* entry = Find(booking.pod->meta.uid);
  assert(entry == nullptr || (entry->stage <= stage && entry->stage != Stage::kBound));
  booking.stage = stage;
  Put(std::move(booking));
}

void Ledger::Put(Booking booking) {
  const PodPtr pod = booking.pod;
  Replace(pod, std::make_unique<Booking>(std::move(booking)));
}

void Ledger::Release(std::string_view uid) {
  if (const Booking* entry = Find(uid)) Replace(PodPtr(entry->pod), nullptr);
}

const Booking* Ledger::Find(std::string_view uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : found->second.get();
}

bool Ledger::IsAt(std::string_view uid, Stage stage) const {
  const Booking* entry = Find(uid);
  return entry != nullptr && entry->stage == stage;
}

const NodeBook* Ledger::FindNode(std::string_view name) const {
  const std::optional<std::size_t> index = IndexOfNode(name);
  return index ? nodes_[*index].get() : nullptr;
}

std::optional<std::size_t> Ledger::IndexOfNode(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

const Gpu* Ledger::FindGpu(std::string_view node, std::string_view id) const {
  const NodeBook* book = FindNode(node);
  return book != nullptr ? book->Find(id) : nullptr;
}

std::span<const NodeBook* const> Ledger::NodesOfGroup(std::string_view group) const {
  const auto found = groups_.find(group);
  return found == groups_.end() ? std::span<const NodeBook* const>() : found->second;
}

Ledger::Progress Ledger::ProgressOf(const std::string& group_key) const {
  const auto found = progress_.find(group_key);
  return found == progress_.end() ? Progress() : found->second;
}

Ledger::Progress Ledger::ProgressOf(const std::string& group_key, std::string_view role) const {
  return ProgressOf(RoleKey(group_key, role));
}

std::int64_t Ledger::LowestRank() const {
  return ranks_.empty() ? std::numeric_limits<std::int64_t>::max() : ranks_.begin()->first;
}

NodeBook& Ledger::BookOf(const std::string& name) {
  if (const std::optional<std::size_t> index = IndexOfNode(name)) return *nodes_[*index];
  const std::size_t index = vacant_.empty() ? nodes_.size() : vacant_.extract(vacant_.begin()).value();
  if (index == nodes_.size()) nodes_.emplace_back();
  nodes_[index] = std::make_unique<NodeBook>(NodeBook{.name = name, .index = index, .opened = revision_ + 1});
  NodeBook& book = *nodes_[index];
  by_name_.emplace(name, book.index);
  return book;
}

void Ledger::Replace(const PodPtr& pod, std::unique_ptr<Booking> next) {
  const Booking* added = next.get();
  std::unique_ptr<Booking> previous = Swap(pod, std::move(next));
  if (depth_ > 0) {
    undo_.push_back({pod, std::move(previous)});
  } else {
    NoteLasting(previous.get(), added);
  }
}

std::unique_ptr<Booking> Ledger::Swap(const PodPtr& pod, std::unique_ptr<Booking> next) {
  std::unique_ptr<Booking> previous;
  if (auto entry = entries_.extract(pod->meta.uid)) {
    previous = std::move(entry.mapped());
    NodeBook& book = BookOf(previous->node);
    Account(*previous, book, -1);
    book.Remove(*previous);
    if (!next || next->node != previous->node) book.Settle();
  }
  if (next) {
    NodeBook& book = BookOf(next->node);
    book.Add(*next);
    book.Settle();
    Account(*next, book, +1);
    IndexGroups(*next, book);
    const std::string_view uid = next->pod->meta.uid;
    entries_.emplace(uid, std::move(next));
  }
  if (previous) IndexGroups(*previous, BookOf(previous->node));
  return previous;
}

void Ledger::Account(const Booking& booking, const NodeBook& book, int sign) {
  const Pod& pod = *booking.pod;
  accounts_.Enter(booking, book, sign);
  peers_.Count(pod, book.index, sign);
  if (pod.scheduling) {
    const int at_rank = ranks_[pod.rank()] += sign;
    if (at_rank == 0) ranks_.erase(pod.rank());
  }
  if (booking.stage == Stage::kNominated)
    sign > 0 ? void(nominated_.insert(pod.meta.uid)) : void(nominated_.erase(pod.meta.uid));
  if (pod.meta.deleting) {
    terminating_.erase(pod.meta.uid);
    if (sign > 0) terminating_.insert(pod.meta.uid);
  } else if (!pod.group_key.empty()) {
    CountProgress(pod.group_key, booking, sign);
    if (!pod.role().empty()) CountProgress(RoleKey(pod.group_key, pod.role()), booking, sign);
  }
}

void Ledger::CountProgress(const std::string& key, const Booking& booking, int sign) {
  Progress& progress = progress_[key];
  progress.at[static_cast<std::size_t>(booking.stage)] += sign;
  if (booking.pod->gang_finishing && booking.stage != Stage::kNominated) progress.finishing += sign;
  if (progress.at == Progress().at) progress_.erase(key);
}

void Ledger::IndexGroups(const Booking& booking, const NodeBook& book) {
  for (const Grant& grant : booking.grants) IndexGroup(grant.device, book);
  if (const auto& sharing = booking.pod->sharing; sharing && !sharing->request.pinned_group.empty())
    IndexGroup(sharing->request.pinned_group, book);
}

void Ledger::IndexGroup(const std::string& group, const NodeBook& book) {
  const Gpu* gpu = book.Find(group);
  if (gpu != nullptr && !gpu->is_group) return;
  std::vector<const NodeBook*>& books = groups_[group];
  if (gpu == nullptr && std::ranges::count(book.gpus, group, &Gpu::Pin) == 0) {
    std::erase(books, &book);
    if (books.empty()) groups_.erase(group);
  } else if (std::ranges::count(books, &book) == 0) {
    books.push_back(&book);
  }
}

void Ledger::SetNode(NodeBook& book, NodePtr reported) {
  assert(depth_ == 0);
  book.reported = std::move(reported);
  NodePtr node = book.WithDraGpus();
  if (!node || !book.node || node->constraints != book.node->constraints) {
    book.constraints_revision = ++revision_;
    NoteNodeChange(book);
    freed_.insert(book.index);
  }
  if (node && book.node && OffersTheSameRoom(*node, *book.node)) {
    book.node = std::move(node);
    return;
  }
  accounts_.Offer(book, -1);
  Rebuild(book, book.bookings, [&] { book.node = std::move(node); });
  accounts_.Offer(book, +1);
  NoteNodeChange(book);
  if (book.node && book.node->allocatable.gpus > 0) NoteSize(gpu_sizes_, book.node->typical);
  for (const Gpu& gpu : book.gpus) NoteSize(gpu_sizes_, gpu.device);
}

void Ledger::SetPolicy(const std::string& name, ClusterPolicyPtr policy) {
  std::erase_if(policies_, [&name](const ClusterPolicyPtr& known) { return known->meta.name == name; });
  if (policy) policies_.push_back(std::move(policy));
  const ClusterPolicyPtr followed = Followed(policies_);
  const bool caps = followed && followed->toolkit_caps;
  if (std::exchange(toolkit_caps_, caps) == caps) return;
  for (const auto& book : nodes_) {
    if (!book || !book->node || book->node->capping != Capping::kIfToolkitDoes) continue;
    ++book->revision;
    ++revision_;
    NoteNodeChange(*book);
    freed_.insert(book->index);
  }
}

void Ledger::SetReservation(const Pod& pod, PodPtr current) {
  NodeBook& book = BookOf(pod.node);
  std::set groups{pod.reservation->group};  // An adopted probe leaves another.
  std::vector<const Booking*> tenants;
  for (const Gpu& gpu : book.gpus) {
    const auto same = [&pod](const PodPtr& other) { return other->meta.uid == pod.meta.uid; };
    if (gpu.id != pod.reservation->group && std::ranges::none_of(gpu.reservations, same)) continue;
    groups.insert(gpu.id);
    for (const Tenant& tenant : gpu.tenants) {
      if (std::ranges::count(tenants, tenant.booking) == 0) tenants.push_back(tenant.booking);
    }
  }
  Rebuild(book, tenants, [&] { book.SetReservation(pod.meta.uid, std::move(current)); });
  for (const std::string& group : groups) IndexGroup(group, book);
}

// A share's size and price depend on the GPU under it, so the pods that the change may affect are charged
// anew.
void Ledger::Rebuild(NodeBook& book, std::span<const Booking* const> affected,
                     const std::function<void()>& change) {
  for (const Booking* booking : affected) Account(*booking, book, -1);
  change();
  book.Rebuild();
  for (const Booking* booking : affected) Account(*booking, book, +1);
  ++revision_;
  freed_.insert(book.index);
}

void Ledger::SeatPools(const std::set<std::string>& pools) {
  assert(depth_ == 0);
  for (const std::string& pool : pools) {
    std::set<std::string> nodes;
    if (const auto former = node_of_pool_.extract(pool)) {
      std::erase_if(BookOf(former.mapped()).dra_gpus, [&](const DraGpu& gpu) { return gpu.pool == pool; });
      nodes.insert(former.mapped());
    }
    if (std::vector<DraGpu> gpus = dra_.GpusOf(pool); !gpus.empty()) {
      NodeBook& book = BookOf(node_of_pool_[pool] = gpus.front().node);
      std::ranges::move(gpus, std::back_inserter(book.dra_gpus));
      std::ranges::sort(book.dra_gpus, {}, &DraGpu::id);
      nodes.insert(book.name);
    }
    for (const std::string& name : nodes) {
      NodeBook& book = BookOf(name);
      if (book.reported) SetNode(book, book.reported);
      book.Settle();
      freed_.insert(book.index);
      DropIfEmpty(name);
    }
    ++revision_;
  }
}

void Ledger::SeatDevices(const std::set<std::string>& pools) {
  SeatPools(pools);
  for (const std::string& pool : pools) {
    for (const std::string& claim : dra_.ClaimsIn(pool)) accounts_.Rebill(claim);
    if (const auto node = node_of_pool_.find(pool); node != node_of_pool_.end())
      NoteNodeChange(BookOf(node->second));
  }
}

void Ledger::SeatClaim(const Meta& claim, const std::set<std::string>& pools) {
  SeatPools(pools);
  accounts_.Rebill(claim.Key());
}

void Ledger::NoteNodeChange(const NodeBook& book) {
  node_changes_.emplace_back(revision_, book.index);
  if (node_changes_.size() > kRememberedNodeChanges) node_changes_.pop_front();
}

std::optional<std::set<std::size_t>> Ledger::NodesChangedSince(std::uint64_t revision) const {
  std::set<std::size_t> changed;
  for (const auto& [when, index] : node_changes_ | std::views::reverse) {
    if (when <= revision) return changed;
    changed.insert(index);
  }
  return node_changes_.size() < kRememberedNodeChanges ? std::optional(changed) : std::nullopt;
}

void Ledger::NoteLasting(const Booking* previous, const Booking* next) {
  const bool same_room = previous != nullptr && next != nullptr && TakesTheSameRoom(*previous, *next);
  if (same_room && previous->stage == next->stage && previous->pod->meta.deleting == next->pod->meta.deleting)
    return;
  ++revision_;
  if (previous != nullptr && !same_room) freed_.insert(BookOf(previous->node).index);
}

void Ledger::DropIfEmpty(const std::string& name) {
  const NodeBook* book = FindNode(name);
  if (book == nullptr || !book->Empty()) return;
  by_name_.erase(by_name_.find(std::string_view(name)));
  vacant_.insert(book->index);
  nodes_[book->index].reset();
}

Ledger::Transaction::Transaction(Ledger& ledger) : ledger_(ledger), mark_(ledger.undo_.size()) {
  ++ledger_.depth_;
}

Ledger::Transaction::~Transaction() {
  std::vector<Undo>& undo = ledger_.undo_;
  for (; !committed_ && undo.size() > mark_; undo.pop_back()) {
    ledger_.Swap(undo.back().pod, std::move(undo.back().previous));
  }
  if (--ledger_.depth_ > 0) return;
  for (const Undo& change : undo) {
    assert(!change.assumed);
    ledger_.NoteLasting(change.previous.get(), ledger_.Find(change.pod->meta.uid));
  }
  undo.clear();
}

}  // namespace allot
