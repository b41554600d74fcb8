#include "operator/placement/starvation_guard.h"

#include <algorithm>
#include <ranges>

#include "operator/placement/backfill.h"

namespace allot {
namespace {

constexpr std::size_t kMostKeepingNodes = 16;
constexpr int kSearchesPerReview = 8;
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

// `nodes` are sorted.
void KeepOnly(std::vector<PendingPod>& members, const std::vector<std::size_t>& nodes) {
  std::size_t count = 0;
  for (const PendingPod& member : members) count = std::max(count, member.nodes->members.size());
  std::vector<std::size_t> others;
  std::ranges::set_difference(std::views::iota(std::size_t{0}, count), nodes, std::back_inserter(others));
  RemoveNodes(members, others);
}

}  // namespace

bool StarvationGuard::IsOverdue(const Request& request) const {
  return now_() - request.first().meta.created >= patience_;
}

bool StarvationGuard::Consider(Review& review, const Request& request) {
  auto& [next, seen, searches] = review;
  const auto history = histories_.find(request.key);
  if (history != histories_.end()) seen.insert(request.key);
  const auto kept = kept_.keeps.find(request.key);
  // One that a plan is making room for keeps what it has, in case that fails.
  if (cluster_.ledger.Find(request.first().meta.uid) != nullptr) {
    if (kept != kept_.keeps.end()) next.Add(kept->second);
    return false;
  }
  const bool resting = history != histories_.end() && history->second.next_search > now_();
  if (kept == kept_.keeps.end() && (resting || searches == kSearchesPerReview)) return false;
  std::optional<Need> need = NeedOf(request);
  if (!need || (need->stopped_by && next.caps.contains(*need->stopped_by))) return false;
  if (kept != kept_.keeps.end() && kept->second.need.stopped_by == need->stopped_by) {
    if (StillHelps(kept->second, *need)) next.Add(kept->second);
    return false;
  }
  if (!need->stopped_by && std::max(kept_.with_nodes.size(), next.with_nodes.size()) >= kMostKeepingNodes)
    return false;
  searches = std::min(searches + 1, kSearchesPerReview);
  seen.insert(request.key);
  if (std::optional<Keep> keep = Search(request, *std::move(need), next)) next.Add(*std::move(keep));
  return true;
}

bool StarvationGuard::Adopt(Review review) {
  std::erase_if(histories_, [&review](const auto& history) { return !review.seen.contains(history.first); });
  const Kept before = std::exchange(kept_, std::move(review.next));
  return std::ranges::any_of(before.keeps, [this](const auto& keep) {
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
  const std::vector<Cap> caps = CapsOf(cluster_, request.first());
  const Usage price = caps.empty() ? Usage() : PriceOf(cluster_, request);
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
    const NodeBook* book = cluster_.ledger.nodes()[index].get();
    return book == nullptr || !book->node || book->constraints_revision > keep.revision;
  };
  if (std::ranges::any_of(keep.nodes, changed)) return false;
  keep.need.under_cap = need.under_cap;
  const WallTime now = now_();
  if (const std::int64_t left = InTheWayOf(keep); left < keep.least)
    std::tie(keep.least, keep.progressed) = std::pair(left, now);
  History& history = histories_[keep.key];
  if (now - keep.progressed < patience_ * (1 << std::min(history.stalls, 10))) return true;
  history.stalled.insert(keep.nodes.begin(), keep.nodes.end());
  ++history.stalls;
  // Long enough for one that has had no nodes yet to take its place.
  history.next_search = now + (keep.nodes.empty() ? patience_ : std::min<Duration>(patience_, 5s));
  return false;
}

// It must not block others if it could never run, so it looks for nodes even while a cap stops it.
std::optional<StarvationGuard::Keep> StarvationGuard::Search(const Request& request, Need need,
                                                             const Kept& next) {
  History& history = histories_[request.key];
  std::vector<PendingPod> members;
  const auto search = [&] {
    members.clear();
    for (const PendingPod& waiting : request.members)
      members.emplace_back(Widen(cluster_, waiting)).capped = false;
    std::vector<std::size_t> barred(history.stalled.begin(), history.stalled.end());
    for (const Kept* kept : {&std::as_const(kept_), &next}) {
      for (const std::string& key : need.stopped_by ? std::set<std::string>() : kept->with_nodes)
        std::ranges::copy(kept->keeps.at(key).nodes, std::back_inserter(barred));
    }
    RemoveNodes(members, barred);
    return NodesToDrainFor(cluster_, members, request.needed, packer_);
  };
  std::vector<std::size_t> nodes = search();
  if (nodes.empty() && !std::exchange(history.stalled, {}).empty()) nodes = search();
  const WallTime now = now_();
  if (nodes.empty()) {
    history.next_search = now + std::min(kSearchAgainAfter, patience_);
    return std::nullopt;
  }
  if (need.stopped_by) nodes.clear();
  Keep keep{request.key,
            request.members.front().pod,
            std::move(need),
            std::move(nodes),
            cluster_.ledger.revision(),
            0,
            now};
  keep.least = InTheWayOf(keep);
  KeepOnly(members, keep.nodes);
  keep.confined = std::make_shared<const Request>(Request{request.key, std::move(members), request.needed});
  return keep;
}

std::int64_t StarvationGuard::InTheWayOf(const Keep& keep) const {
  std::int64_t residents = 0;
  const auto stays = [&](const Booking* booking) { return cluster_.LenderOf(*booking) != keep.key; };
  for (const std::size_t index : keep.nodes)
    residents += std::ranges::count_if(cluster_.ledger.nodes()[index]->bookings, stays);
  return keep.need.stopped_by ? keep.need.under_cap : residents;
}

bool StarvationGuard::MayOvertake(const Pod& pod, const Usage& price, const Keep& keep) const {
  if (pod.meta.uid == keep.key || pod.group_key == keep.key) return true;
  if (const std::optional<Gang> gang = cluster_.GangOf(pod); gang && gang->Partial()) return true;
  const Account* leaf = cluster_.queues.LeafOf(pod.scheduling->queue);
  const bool rival = leaf != nullptr && pod.scheduling->queue != keep.pod->scheduling->queue;
  // A quota is a promise too, and what a queue is due it could take back at once.
  if (rival && shares_()->Entitles(*leaf, price)) return true;
  if (!rival && pod.priority != keep.pod->priority) return pod.priority > keep.pod->priority;
  return ByAge()(&pod, keep.pod);
}

Request StarvationGuard::Narrow(Request request) const {
  if (kept_.keeps.empty()) return request;
  const PodPtr pod =
      std::ranges::min(request.members, ByAge(), &PendingPod::pod).pod;  // A gang goes by its oldest.
  const Usage price = PriceOf(cluster_, request);
  for (const Cap& cap : kept_.caps.empty() ? std::vector<Cap>() : CapsOf(cluster_, *pod)) {
    const auto keeper = kept_.caps.find(IdOf(cap, *pod));
    if (keeper == kept_.caps.end()) continue;
    const Keep& keep = kept_.keeps.at(keeper->second);
    const std::int64_t own = price.Of(cap.resource);
    // A keeper that has its place counts as used; and a pod that the cap stops anyway is better told so.
    if (own == 0 || !cap.Admits(own) || cap.Admits(own + keep.need.amounts.at(keeper->first)) ||
        cluster_.ledger.Find(keep.pod->meta.uid) != nullptr || MayOvertake(*pod, price, keep))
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

std::vector<std::size_t> StarvationGuard::KeptForOthers(const Request& request) const {
  std::vector<std::size_t> nodes;
  for (const std::string& key : kept_.with_nodes) {
    if (key != request.key) std::ranges::copy(kept_.keeps.at(key).nodes, std::back_inserter(nodes));
  }
  return nodes;
}

Decision StarvationGuard::DecideFor(const Request& request) {
  const Request narrowed = Narrow(request);
  Decision decision = Decide(cluster_, narrowed, packer_);
  const NodeSet& open = *narrowed.members.front().nodes;
  // It has no nodes at all if a cap is being kept from it.
  if (request.is_gang || std::holds_alternative<Place>(decision) || open.members.empty()) return decision;
  std::optional<Booking> loan = Lend(request.members.front(), open);
  return loan ? Place{{*std::move(loan)}} : std::move(decision);
}

std::optional<Booking> StarvationGuard::Lend(const PendingPod& pending, const NodeSet& open) {
  const Pod& pod = *pending.pod;
  const auto might_lend = [&](const std::string& key) {
    return MightBorrow(cluster_, pod, *kept_.keeps.at(key).pod);
  };
  if (!lends_ || std::ranges::none_of(kept_.with_nodes, might_lend)) return std::nullopt;
  Fitter fitter(cluster_, pending, packer_);
  for (const std::string& key : kept_.with_nodes) {
    Keep& keep = kept_.keeps.at(key);
    const auto site = std::ranges::find_if(keep.nodes, [&](std::size_t index) {
      const NodeBook* book = cluster_.ledger.nodes()[index].get();
      return book != nullptr && !open.Contains(index) && pending.nodes->StillContains(*book) &&
             fitter.Try(*book) == Reason::kFits;
    });
    if (site == keep.nodes.end() || !might_lend(key)) continue;
    Booking place = fitter.Take(Stage::kHeld);
    const LoanTerms terms = TermsFor(cluster_, pod, *keep.pod, StartOf(keep), now_());
    if (terms == LoanTerms::kOnRecall) cluster_.loans[pod.meta.uid] = {key, place.node};
    if (terms != LoanTerms::kNone) return place;
  }
  return std::nullopt;
}

WallTime StarvationGuard::StartOf(Keep& keep) {
  const auto placed = [this](const PendingPod& member) {
    return cluster_.ledger.Find(member.pod->meta.uid) != nullptr;
  };
  if (std::ranges::any_of(keep.confined->members, placed)) return WallTime::min();
  std::size_t digest = 1;
  for (const std::size_t index : keep.nodes) {
    const NodeBook* book = cluster_.ledger.nodes()[index].get();
    if (book == nullptr || !book->node) continue;
    digest += static_cast<std::size_t>(book->node->meta.version + book->FreeGpus());
    for (const Booking* booking : book->bookings)
      digest +=
          StringHash()(booking->pod->meta.uid) * static_cast<std::size_t>(1 + booking->pod->meta.version);
  }
  if (std::exchange(keep.foreseen, digest) != digest)
    keep.start = LatestStart(cluster_, *keep.confined, keep.nodes, packer_, now_());
  return keep.start;
}

bool StarvationGuard::ShouldRecall(const Request& request) {
  if (!kept_.with_nodes.contains(request.key) || !cluster_.HasLent(request.key)) return false;
  Keep& keep = kept_.keeps.at(request.key);
  return StartOf(keep) <= now_() && keep.recalled != keep.foreseen;
}

std::optional<std::vector<PendingPod>> StarvationGuard::Recall(const Request& request) {
  if (!kept_.with_nodes.contains(request.key) || !cluster_.HasLent(request.key)) return std::nullopt;
  Keep& keep = kept_.keeps.at(request.key);
  keep.recalled = keep.foreseen;
  std::vector<PendingPod> members = request.members;
  KeepOnly(members, keep.nodes);
  return members;
}

}  // namespace allot
