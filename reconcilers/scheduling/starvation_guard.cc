#include "reconcilers/scheduling/starvation_guard.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kMostKeepingNodes = 16;
constexpr Duration kSearchAgainAfter = 30s;

std::pair<std::string, std::string> IdOf(const Cap& cap, const Pod& pod) {
  return {cap.reason == Reason::kQueueLimit ? std::string(cap.holder) : KeyOf(pod.meta.ns, cap.holder),
          std::string(cap.resource)};
}

Usage PriceOf(const Cluster& cluster, const Request& request) {
  Usage price;
  for (const PendingPod& member : std::span(request.members).first(request.needed))
    price.Add(LeastPrice(cluster, *member.pod));
  return price;
}

}  // namespace

bool StarvationGuard::IsOverdue(const Request& request) const {
  return context_.loop.WallNow() - request.first().meta.created >= context_.settings.starvation_after;
}

bool StarvationGuard::Review(std::span<const Request> line) {
  const auto amounts_before = std::exchange(kept_amounts_, {});
  auto nodes_before = std::exchange(kept_nodes_, {});
  auto histories = std::exchange(histories_, {});
  const Request* next = nullptr;
  int fewest_moves = 0;
  for (const Request& request : line) {
    KeepCaps(request);
    if (auto history = histories.extract(request.key)) histories_.insert(std::move(history));
    // Nodes are of no use to one that its caps would stop, or that a plan is making room for.
    const std::vector<Cap> caps = CapsOf(context_.cluster, request.first());
    const bool planned = context_.ledger.Find(request.first().meta.uid) != nullptr;
    if (!planned && !caps.empty() && FirstPassed(caps, PriceOf(context_.cluster, request)) != nullptr) continue;
    if (const auto kept = nodes_before.find(request.key);
        kept != nodes_before.end() && StillHelps(kept->second, request)) {
      kept_nodes_.insert(nodes_before.extract(kept));
      continue;
    }
    const auto history = histories_.find(request.key);
    const bool known = history != histories_.end();
    const int moves = known ? history->second.moves : 0;
    if (planned || (known && history->second.next_search > context_.loop.Now())) continue;
    if (next == nullptr || moves < fewest_moves) std::tie(next, fewest_moves) = std::pair(&request, moves);
  }
  // One at a time, since a search reads every node.
  if (next != nullptr && kept_nodes_.size() < kMostKeepingNodes) KeepNodes(*next);
  const auto lifted = [this](const auto& before) {
    const auto now = kept_amounts_.find(before.first);
    return now == kept_amounts_.end() || now->second.first.key != before.second.first.key;
  };
  return !nodes_before.empty() || std::ranges::any_of(amounts_before, lifted);
}

// Each cap is kept for the first in line that it could ever let through.
void StarvationGuard::KeepCaps(const Request& request) {
  const Cluster& cluster = context_.cluster;
  const Pod& pod = request.first();
  std::vector<Cap> caps = CapsOf(cluster, pod);
  std::erase_if(caps, [](const Cap& cap) { return cap.reason == Reason::kQuotaOfOthers; });
  if (std::ranges::all_of(caps, [&](const Cap& cap) { return kept_amounts_.contains(IdOf(cap, pod)); })) return;
  const Usage price = PriceOf(cluster, request);
  const auto too_low = [&price](const Cap& cap) { return price.Of(cap.resource) > cap.most; };
  const auto large_enough = [&](const NodeSize& size) { return CouldEverFit(cluster, pod, size); };
  if (std::ranges::any_of(caps, too_low) || std::ranges::none_of(cluster.ReachOf(pod).sizes, large_enough) ||
      price.Of("gpu") > cluster.ledger.accounts().capacity().Of("gpu"))
    return;
  for (const Cap& cap : caps) {
    if (const std::int64_t amount = price.Of(cap.resource); amount > 0)
      kept_amounts_.try_emplace(IdOf(cap, pod), Keeper{request.key, request.members.front().pod}, amount);
  }
}

// Nobody knows when a pod will end. So it stays for as long as pods there keep ending, and else tries others.
bool StarvationGuard::StillHelps(KeptNodes& kept, const Request& request) {
  const auto changed = [&](std::size_t index) {
    const NodeBook* book = context_.ledger.nodes()[index].get();
    return book == nullptr || !book->node || book->constraints_revision > kept.revision;
  };
  if (std::ranges::any_of(kept.nodes, changed)) return false;
  const Instant now = context_.loop.Now();
  if (const std::size_t residents = ResidentsOf(kept); residents < kept.residents) {
    kept.residents = residents;
    kept.progressed = now;
  }
  History& history = histories_[request.key];
  if (now - kept.progressed < context_.settings.starvation_after * (1 << std::min(history.moves, 10))) return true;
  history.stalled.insert(kept.nodes.begin(), kept.nodes.end());
  ++history.moves;
  return false;
}

void StarvationGuard::KeepNodes(const Request& request) {
  History& history = histories_[request.key];
  const auto search = [&] {
    std::vector<PendingPod> members;
    NodeSetPtr offered;
    std::shared_ptr<NodeSet> left;
    for (const PendingPod& waiting : request.members) {
      PendingPod& member = members.emplace_back(Widen(context_.cluster, waiting));
      if (std::exchange(offered, member.nodes) != member.nodes) {
        left = std::make_shared<NodeSet>(*offered);
        for (const std::size_t index : history.stalled) left->Remove(index);
        for (const auto& [key, kept] : kept_nodes_) {
          for (const std::size_t index : kept.nodes) left->Remove(index);
        }
      }
      member.nodes = left;
    }
    return NodesToDrainFor(context_.cluster, members, request.needed, context_.packer);
  };
  std::vector<std::size_t> nodes = search();
  if (nodes.empty() && !std::exchange(history.stalled, {}).empty()) nodes = search();
  const Instant now = context_.loop.Now();
  if (nodes.empty()) {
    history.next_search = now + std::min(kSearchAgainAfter, context_.settings.starvation_after);
    return;
  }
  KeptNodes& kept = kept_nodes_[request.key] = {
      {request.key, request.members.front().pod}, std::move(nodes), context_.ledger.revision(), 0, now};
  kept.residents = ResidentsOf(kept);
}

std::size_t StarvationGuard::ResidentsOf(const KeptNodes& kept) const {
  std::size_t residents = 0;
  for (const std::size_t index : kept.nodes) residents += context_.ledger.nodes()[index]->bookings.size();
  return residents;
}

bool StarvationGuard::MayOvertake(const Pod& pod, const Keeper& keeper) const {
  const Cluster& cluster = context_.cluster;
  const Pod& waiting = *keeper.pod;
  if (pod.meta.uid == keeper.key || pod.group_key == keeper.key) return true;
  if (const std::optional<Gang> gang = cluster.GangOf(pod); gang && gang->Partial()) return true;
  const Account* leaf = cluster.queues.LeafOf(pod.scheduling->queue);
  const bool rival = leaf != nullptr && pod.scheduling->queue != waiting.scheduling->queue;
  // A quota is a promise too, and what a queue is due it could take back at once.
  if (rival && shares_.Get()->Entitles(*leaf, LeastPrice(cluster, pod))) return true;
  if (!rival && pod.priority != waiting.priority) return pod.priority > waiting.priority;
  return ByAge()(&pod, &waiting);
}

PendingPod StarvationGuard::Narrow(PendingPod pending) const {
  const Pod& pod = *pending.pod;
  for (const Cap& cap : kept_amounts_.empty() ? std::vector<Cap>() : CapsOf(context_.cluster, pod)) {
    const auto kept = kept_amounts_.find(IdOf(cap, pod));
    if (cap.reason == Reason::kQuotaOfOthers || kept == kept_amounts_.end()) continue;
    const auto& [keeper, amount] = kept->second;
    const std::int64_t price = LeastPrice(context_.cluster, pod).Of(cap.resource);
    // One that has its place counts as used; and a pod that the cap stops anyway is better told so.
    if (price == 0 || !cap.Admits(price) || cap.Admits(price + amount) ||
        context_.ledger.Find(keeper.pod->meta.uid) != nullptr || MayOvertake(pod, keeper))
      continue;
    pending.nodes = std::make_shared<const NodeSet>(NodeSet{.revision = context_.ledger.revision()});
    return pending;
  }
  std::shared_ptr<NodeSet> left;
  for (const auto& [key, kept] : kept_nodes_) {
    if (MayOvertake(pod, kept.keeper)) continue;
    if (!left) pending.nodes = left = std::make_shared<NodeSet>(*pending.nodes);
    for (const std::size_t index : kept.nodes) left->Remove(index);
  }
  return pending;
}

// A gang overtakes as one, by its oldest member.
Request StarvationGuard::Narrow(Request request) const {
  if (kept_nodes_.empty() && kept_amounts_.empty()) return request;
  const PodPtr first = request.members.front().pod;
  NodeSetPtr offered;
  NodeSetPtr left;
  for (PendingPod& member : request.members) {
    if (std::exchange(offered, member.nodes) != member.nodes) left = Narrow(PendingPod{first, offered}).nodes;
    member.nodes = left;
  }
  return request;
}

}  // namespace allot
