#include "reconcilers/scheduling/starvation_guard.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kMostKeepingNodes = 16;
constexpr int kSearchesPerReview = 8;
constexpr int kRequestsPerTurn = 200;
constexpr Duration kSearchAgainAfter = 30s;

std::pair<std::string, std::string> IdOf(const Cap& cap, const Pod& pod) {
  const std::string_view within = cap.reason == Reason::kNamespaceQuota  ? std::string_view(pod.meta.ns)
                                  : cap.reason == Reason::kQuotaOfOthers ? "/"
                                                                         : "";
  return {KeyOf(within, cap.holder), std::string(cap.resource)};
}

Usage PriceOf(const Cluster& cluster, const Request& request) {
  Usage price;
  for (const PendingPod& member : std::span(request.members).first(request.needed))
    price.Add(LeastPrice(cluster, *member.pod));
  return price;
}

// Members that had the same nodes still share them.
void RemoveNodes(std::vector<PendingPod>& members, const std::vector<std::size_t>& nodes) {
  NodeSetPtr offered;
  std::shared_ptr<NodeSet> left;
  for (PendingPod& member : nodes.empty() ? std::span<PendingPod>() : members) {
    if (std::exchange(offered, member.nodes) != member.nodes) {
      left = std::make_shared<NodeSet>(*offered);
      for (const std::size_t index : nodes) left->Remove(index);
    }
    member.nodes = left;
  }
}

}  // namespace

bool StarvationGuard::IsOverdue(const Request& request) const {
  return context_.loop.WallNow() - request.first().meta.created >= context_.settings.starvation_after;
}

Task<bool> StarvationGuard::Review(std::optional<Line> overdue) {
  Kept next;
  std::set<std::string> seen;
  int searches = 0;
  for (int count = 1; const std::optional<Request> request = overdue ? overdue->Next() : std::nullopt;
       ++count) {
    if (count % kRequestsPerTurn == 1 && count > 1) co_await Sleep(context_.loop, 0s);
    const auto history = histories_.find(request->key);
    if (history != histories_.end()) seen.insert(request->key);
    const auto kept = kept_.keeps.find(request->key);
    // One that a plan is making room for keeps what it has, in case that fails.
    if (context_.ledger.Find(request->first().meta.uid) != nullptr) {
      if (kept != kept_.keeps.end()) next.Add(kept->second);
      continue;
    }
    const bool resting = history != histories_.end() && history->second.next_search > context_.loop.Now();
    if (kept == kept_.keeps.end() && (resting || searches == kSearchesPerReview)) continue;
    std::optional<Need> need = NeedOf(*request);
    if (!need || (need->stopped_by && next.caps.contains(*need->stopped_by))) continue;
    if (kept != kept_.keeps.end() && kept->second.need.stopped_by == need->stopped_by) {
      if (StillHelps(kept->second, *need)) next.Add(kept->second);
      continue;
    }
    if (!need->stopped_by && std::max(kept_.with_nodes.size(), next.with_nodes.size()) >= kMostKeepingNodes)
      continue;
    searches = std::min(searches + 1, kSearchesPerReview);
    seen.insert(request->key);
    if (std::optional<Keep> keep = Search(*request, *std::move(need), next)) next.Add(*std::move(keep));
    co_await Sleep(context_.loop, 0s);
  }
  std::erase_if(histories_, [&seen](const auto& history) { return !seen.contains(history.first); });
  const Kept before = std::exchange(kept_, std::move(next));
  co_return std::ranges::any_of(before.keeps, [this](const auto& keep) {
    const auto now = kept_.keeps.find(keep.first);
    return now == kept_.keeps.end() || now->second.nodes != keep.second.nodes;
  });
}

void StarvationGuard::Kept::Add(Keep keep) {
  for (const auto& [cap, amount] : keep.need.amounts) caps.try_emplace(cap, keep.key);
  if (!keep.nodes.empty()) with_nodes.insert(keep.key);
  const std::string key = keep.key;
  keeps[key] = std::move(keep);
}

std::optional<StarvationGuard::Need> StarvationGuard::NeedOf(const Request& request) const {
  const std::vector<Cap> caps = CapsOf(context_.cluster, request.first());
  const Usage price = caps.empty() ? Usage() : PriceOf(context_.cluster, request);
  Need need;
  for (const Cap& cap : caps) {
    const std::int64_t amount = price.Of(cap.resource);
    if (amount > cap.most) return std::nullopt;
    if (amount > 0) need.amounts[IdOf(cap, request.first())] = amount;
    if (!need.stopped_by && !cap.Admits(amount))
      std::tie(need.stopped_by, need.under_cap) = std::pair(IdOf(cap, request.first()), cap.used);
  }
  return need;
}

// Nobody knows when a pod will end. So it keeps on for as long as those in its way keep ending. Otherwise it
// tries other nodes, or lets others past its cap for a while, and is twice as patient the next time.
bool StarvationGuard::StillHelps(Keep& keep, const Need& need) {
  const auto changed = [&](std::size_t index) {
    const NodeBook* book = context_.ledger.nodes()[index].get();
    return book == nullptr || !book->node || book->constraints_revision > keep.revision;
  };
  if (std::ranges::any_of(keep.nodes, changed)) return false;
  keep.need.under_cap = need.under_cap;
  const Instant now = context_.loop.Now();
  if (const std::int64_t left = InTheWayOf(keep); left < keep.least)
    std::tie(keep.least, keep.progressed) = std::pair(left, now);
  History& history = histories_[keep.key];
  const Duration period = context_.settings.starvation_after;
  if (now - keep.progressed < period * (1 << std::min(history.stalls, 10))) return true;
  history.stalled.insert(keep.nodes.begin(), keep.nodes.end());
  ++history.stalls;
  // Long enough for one that has had no nodes yet to take its place.
  history.next_search = now + (keep.nodes.empty() ? period : std::min<Duration>(period, 5s));
  return false;
}

// It must not block others if it could never run, so it looks for nodes even while a cap stops it.
std::optional<StarvationGuard::Keep> StarvationGuard::Search(const Request& request, Need need,
                                                             const Kept& next) {
  History& history = histories_[request.key];
  const auto search = [&] {
    std::vector<PendingPod> members;
    for (const PendingPod& waiting : request.members)
      members.emplace_back(Widen(context_.cluster, waiting)).capped = false;
    std::vector<std::size_t> barred(history.stalled.begin(), history.stalled.end());
    for (const Kept* kept : {&std::as_const(kept_), &next}) {
      for (const std::string& key : need.stopped_by ? std::set<std::string>() : kept->with_nodes)
        std::ranges::copy(kept->keeps.at(key).nodes, std::back_inserter(barred));
    }
    RemoveNodes(members, barred);
    return NodesToDrainFor(context_.cluster, members, request.needed, context_.packer);
  };
  std::vector<std::size_t> nodes = search();
  if (nodes.empty() && !std::exchange(history.stalled, {}).empty()) nodes = search();
  const Instant now = context_.loop.Now();
  if (nodes.empty()) {
    history.next_search = now + std::min(kSearchAgainAfter, context_.settings.starvation_after);
    return std::nullopt;
  }
  if (need.stopped_by) nodes.clear();
  Keep keep{request.key,
            request.members.front().pod,
            std::move(need),
            std::move(nodes),
            context_.ledger.revision(),
            0,
            now};
  keep.least = InTheWayOf(keep);
  return keep;
}

std::int64_t StarvationGuard::InTheWayOf(const Keep& keep) const {
  std::int64_t residents = 0;
  for (const std::size_t index : keep.nodes)
    residents += std::ssize(context_.ledger.nodes()[index]->bookings);
  return keep.need.stopped_by ? keep.need.under_cap : residents;
}

bool StarvationGuard::MayOvertake(const Pod& pod, const Usage& price, const Keep& keep) const {
  const Cluster& cluster = context_.cluster;
  if (pod.meta.uid == keep.key || pod.group_key == keep.key) return true;
  if (const std::optional<Gang> gang = cluster.GangOf(pod); gang && gang->Partial()) return true;
  const Account* leaf = cluster.queues.LeafOf(pod.scheduling->queue);
  const bool rival = leaf != nullptr && pod.scheduling->queue != keep.pod->scheduling->queue;
  // A quota is a promise too, and what a queue is due it could take back at once.
  if (rival && shares_.Get()->Entitles(*leaf, price)) return true;
  if (!rival && pod.priority != keep.pod->priority) return pod.priority > keep.pod->priority;
  return ByAge()(&pod, keep.pod);
}

Request StarvationGuard::Narrow(Request request) const {
  if (kept_.keeps.empty()) return request;
  const PodPtr pod =
      std::ranges::min(request.members, ByAge(), &PendingPod::pod).pod;  // A gang goes by its oldest.
  const Usage price = PriceOf(context_.cluster, request);
  for (const Cap& cap : kept_.caps.empty() ? std::vector<Cap>() : CapsOf(context_.cluster, *pod)) {
    const auto keeper = kept_.caps.find(IdOf(cap, *pod));
    if (keeper == kept_.caps.end()) continue;
    const Keep& keep = kept_.keeps.at(keeper->second);
    const std::int64_t own = price.Of(cap.resource);
    // A keeper that has its place counts as used; and a pod that the cap stops anyway is better told so.
    if (own == 0 || !cap.Admits(own) || cap.Admits(own + keep.need.amounts.at(keeper->first)) ||
        context_.ledger.Find(keep.pod->meta.uid) != nullptr || MayOvertake(*pod, price, keep))
      continue;
    const auto none = std::make_shared<const NodeSet>();
    for (PendingPod& member : request.members) member.nodes = none;
    return request;
  }
  std::vector<std::size_t> barred;
  for (const std::string& key : kept_.with_nodes) {
    const Keep& keep = kept_.keeps.at(key);
    if (!MayOvertake(*pod, price, keep)) std::ranges::copy(keep.nodes, std::back_inserter(barred));
  }
  RemoveNodes(request.members, barred);
  return request;
}

}  // namespace allot
