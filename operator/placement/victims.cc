#include "operator/placement/victims.h"

#include <algorithm>
#include <ranges>

#include "operator/placement/departure.h"

namespace allot {
namespace {

// On a GPU like that one, or else on any. Some backends round a share down. That is left out, or of two equal
// pods each could be a hair cheaper than the other, and evict it.
Usage PriceOfPreemptor(const Cluster& cluster, const Pod& pod, const Device* gpu, std::string_view model) {
  Device priced = gpu != nullptr ? *gpu : Device{.mib = kMaxGpuMib, .cores = 1 << 20};
  priced.model = model;
  const Usage rounded = gpu != nullptr ? PriceOn(cluster, pod, priced) : LeastPrice(cluster, pod);
  priced.rounding = Device::Rounding::kExact;
  const Usage exact = PriceOn(cluster, pod, priced);
  return exact.Of("gpu") > rounded.Of("gpu") ? exact : rounded;
}

}  // namespace

EvictionCost CostOf(std::span<const Victim> victims) {
  EvictionCost cost{.count = victims.size()};
  for (const Victim& victim : victims)
    cost.rank =
        std::max(cost.rank, victim.with_gang ? Pod::FullRank(victim.pod->priority) : victim.pod->rank());
  return cost;
}

Protection StandingProtection(const Cluster& cluster, const Pod& pod, WallTime now) {
  if (DepartureOf(cluster, pod, now) == Departure::kStuck) return Protection::kStuck;
  if (!cluster.immovable.empty() && cluster.immovable.contains(pod.meta.uid)) return Protection::kRefused;
  const Account* account = cluster.queues.LeafOf(pod.scheduling->queue);
  const Duration least = account != nullptr ? account->queue->min_runtime : 0s;
  return least > 0s && now - pod.started < least ? Protection::kMinRuntime : Protection::kNone;
}

bool BudgetsAllow(const Cluster& cluster, std::span<const PodPtr> pods) {
  std::map<const DisruptionBudget*, std::int64_t> spent;
  return std::ranges::all_of(pods, [&](const PodPtr& pod) {
    const std::vector<const DisruptionBudget*> budgets = cluster.BudgetsOf(*pod);
    // It refuses a pod with two.
    return budgets.empty() || (budgets.size() == 1 && ++spent[budgets.front()] <= budgets.front()->allowed);
  });
}

VictimRules::VictimRules(const Cluster& cluster, const FairShares& shares,
                         std::span<const PendingPod> preemptors, WallTime now)
    : cluster_(cluster),
      shares_(shares),
      preemptors_(preemptors),
      now_(now),
      queue_(preemptors.front().pod->scheduling->queue),
      in_gang_(cluster.GangOf(*preemptors.front().pod)),
      accounts_(cluster.queues.CopyAccounts()) {
  const auto of_model = [](const std::string& resource) { return resource.starts_with("gpu/"); };
  priced_by_gpu_ = std::ranges::any_of(cluster.queues.rationed(), of_model);
  for (const PendingPod& preemptor : preemptors) {
    const Pod& pod = *preemptor.pod;
    priority_ = std::min(priority_, pod.priority);
    if (pod.peers) peer_rules_.insert(pod.peers);
    const auto in_mib = [](const Ask& ask) { return ask.memory.mib > 0; };
    priced_by_gpu_ =
        priced_by_gpu_ || (pod.sharing && std::ranges::any_of(pod.sharing->request.asks, in_mib));
  }
}

Protection VictimRules::Shield(const Booking& booking) {
  const Pod& pod = *booking.pod;
  if (booking.stage != Stage::kBound || !pod.scheduling) return Protection::kNotOurs;
  const Account* account = cluster_.queues.LeafOf(pod.scheduling->queue);
  if (!IsOnLoan(booking)) {
    const Right* right =
        pod.scheduling->queue == queue_ || accounts_.empty() ? nullptr : &RightOver(booking, account);
    if (right == nullptr && pod.priority >= priority_) return Protection::kPriority;
    if (right != nullptr && right->unreclaimable) return Protection::kUnreclaimable;
    if (right != nullptr && !right->granted) return Protection::kQuota;
    // A mark that came after the pod had borrowed its room does not hold against a quota.
    if (!pod.scheduling->preemptible && !(pod.scheduling->marked_late && right != nullptr && right->by_quota))
      return Protection::kMarked;
  }
  if (const Protection standing = StandingProtection(cluster_, pod, now_); standing != Protection::kNone)
    return standing;
  const auto attracted = [&](const std::shared_ptr<const PeerRules>& rules) {
    return std::ranges::any_of(
        rules->affinity, [&](const PeerTerm& term) { return cluster_.ledger.peers().Selects(term, pod); });
  };
  const bool needed = (in_gang_ && pod.group_key == preemptors_.front().pod->group_key) ||
                      std::ranges::any_of(peer_rules_, attracted);
  return needed ? Protection::kNeeded : Protection::kNone;
}

Protection VictimRules::ProtectionOf(const Booking& booking) {
  if (const Protection shield = Shield(booking); shield != Protection::kNone) return shield;
  return BudgetsAllow(cluster_, {&booking.pod, 1}) ? Protection::kNone : Protection::kBudget;
}

void VictimRules::Note(const Booking& booking) {
  const Pod& pod = *booking.pod;
  const auto [entry, fresh] = noted_.try_emplace(pod.meta.uid);
  if (!fresh) return;
  Noted& noted = entry->second;
  noted.protection = ProtectionOf(booking);
  if (noted.protection != Protection::kNone) return;
  if (const std::vector<const DisruptionBudget*> budgets = cluster_.BudgetsOf(pod); !budgets.empty())
    noted.budget = budgets.front();
  noted.on_loan = IsOnLoan(booking);
  if (!noted.on_loan && pod.scheduling->queue != queue_ && !accounts_.empty()) {
    noted.right = &RightOver(booking, cluster_.queues.LeafOf(pod.scheduling->queue));
    noted.charge = cluster_.ledger.ChargeOf(booking);
  }
  if (gangs_.contains(pod.group_key)) return;
  if (const std::optional<Gang> gang = cluster_.GangOf(pod)) NoteGang(*gang);
}

void VictimRules::NoteGang(const Gang& gang) {
  GangFacts& facts = gangs_[gang.key];
  facts.surplus = gang.Surplus();
  for (const Gang::Part& part : gang.parts) facts.surplus_of_role[part.role] = part.Surplus();
  std::vector<const Usage*> charges;
  std::set<Protection> protections;
  bool by_quota = false;
  for (const PodPtr& member : *gang.members) {
    const Booking* place = cluster_.ledger.Find(member->meta.uid);
    if (place == nullptr || !member->scheduling || DepartureOf(cluster_, *member, now_) == Departure::kStuck)
      continue;
    Note(*place);
    const Noted& noted = noted_.at(member->meta.uid);
    protections.insert(noted.protection);
    if (noted.protection != Protection::kNone) continue;
    by_quota = by_quota || (noted.right != nullptr && noted.right->by_quota);
    facts.running.push_back(place->pod);
    charges.push_back(&noted.charge);
  }
  // Against a quota, a member that may not be taken protects only itself. Or one launcher with a mark, or in
  // a queue of its own, would keep all that its workers have borrowed.
  protections.erase(Protection::kNone);
  if (by_quota)
    std::erase_if(protections,
                  [](Protection one) { return one >= Protection::kPriority && one <= Protection::kMarked; });
  facts.whole_takeable = protections.empty();
  std::ranges::sort(charges, std::greater(), [](const Usage* charge) { return charge->Of("gpu"); });
  for (const Usage* charge : charges | std::views::drop(std::max(facts.surplus, 0))) facts.core.Add(*charge);
}

std::set<std::string_view> VictimRules::GangsBrokenBy(std::span<const PodPtr> chosen) const {
  std::map<const int*, int> taken;  // From each surplus.
  const auto overdraws = [&taken](const int& surplus) { return ++taken[&surplus] > surplus; };
  std::set<std::string_view> broken;
  for (const PodPtr& pod : chosen) {
    const auto gang = gangs_.find(pod->group_key);
    if (gang == gangs_.end()) continue;
    const auto role = gang->second.surplus_of_role.find(pod->role());
    if (overdraws(gang->second.surplus) ||
        (role != gang->second.surplus_of_role.end() && overdraws(role->second)))
      broken.insert(gang->first);
  }
  return broken;
}

std::optional<std::vector<Victim>> VictimRules::Complete(std::span<const PodPtr> chosen) const {
  for (const PodPtr& pod : chosen) {
    if (noted_.at(pod->meta.uid).protection != Protection::kNone) return std::nullopt;
  }
  const std::set<std::string_view> broken = GangsBrokenBy(chosen);
  std::vector<Victim> victims;
  const auto add = [&](const PodPtr& pod, bool with_gang) {
    using enum Victim::Cause;
    const Noted& noted = noted_.at(pod->meta.uid);
    victims.push_back({pod,
                       noted.on_loan            ? kLoan
                       : noted.right != nullptr ? kBorrowed
                                                : kPriority,
                       with_gang});
  };
  for (const PodPtr& pod : chosen) {
    if (!broken.contains(pod->group_key)) add(pod, false);
  }
  for (const std::string_view key : broken) {
    const GangFacts& gang = gangs_.find(key)->second;
    if (!gang.whole_takeable) return std::nullopt;
    for (const PodPtr& member : gang.running) add(member, true);
  }
  if (!WithinBudgets(victims) || !AllBorrowed(victims)) return std::nullopt;
  return victims;
}

const Right& VictimRules::RightOver(const Booking& booking, const Account* lender) {
  const NodeBook* book = priced_by_gpu_ ? cluster_.ledger.FindNode(booking.node) : nullptr;
  const Device* gpu = book == nullptr || !book->node ? nullptr
                      : book->node->devices.empty()  ? &book->node->typical
                                                     : &book->node->devices.front();
  std::pair<std::string_view, std::int64_t> kind;
  if (gpu != nullptr)
    kind = {book->dra_gpus.empty() ? gpu->model : book->dra_gpus.front().device.model, gpu->mib};
  const auto [known, new_kind] = claims_.try_emplace(kind);
  Claim& claim = known->second;
  for (const PendingPod& preemptor : new_kind ? preemptors_ : std::span<const PendingPod>()) {
    claim.wanted.Add(PriceOfPreemptor(cluster_, *preemptor.pod, gpu, kind.first));
  }
  const auto [right, fresh] = claim.rights.try_emplace(lender);
  if (const Account* taker = fresh ? cluster_.queues.LeafOf(queue_) : nullptr;
      taker != nullptr && lender != nullptr)
    right->second =
        RightToTake(cluster_, shares_, accounts_[taker->index], claim.wanted, accounts_[lender->index]);
  return right->second;
}

bool VictimRules::WithinBudgets(std::span<const Victim> victims) const {
  std::map<const DisruptionBudget*, std::int64_t> spent;
  for (const Victim& victim : victims) {
    const DisruptionBudget* budget = noted_.at(victim.pod->meta.uid).budget;
    if (budget != nullptr && ++spent[budget] > budget->allowed) return false;
  }
  return true;
}

// A pod or gang has borrowed its room if it would not fit under its queue's floors beside what stays.
// One with GPUs is judged by GPUs alone when those are what the preemptors are short of. Otherwise a quota of
// CPUs, which the same pod also uses, could protect borrowed GPUs for ever.
bool VictimRules::AllBorrowed(std::span<const Victim> victims) const {
  std::map<const Account*, Usage> taken;
  for (const Victim& victim : victims) {
    const Noted& noted = noted_.at(victim.pod->meta.uid);
    if (noted.right == nullptr) continue;
    for (const Right::Lender& lender : noted.right->lenders) taken[lender.account].Add(noted.charge);
  }
  return taken.empty() || std::ranges::all_of(victims, [&](const Victim& victim) {
           const Noted& noted = noted_.at(victim.pod->meta.uid);
           if (noted.right == nullptr) return true;
           const Usage& unit = victim.with_gang ? gangs_.at(victim.pod->group_key).core : noted.charge;
           const auto uses = [&unit](const std::string& resource) { return unit.Of(resource) > 0; };
           const auto is_gpu = [](const std::string& resource) { return resource.starts_with("gpu"); };
           const bool by_gpus = unit.Of("gpu") > 0 && std::ranges::any_of(noted.right->resources, is_gpu);
           for (const auto& [account, floors] : noted.right->lenders) {
             for (const auto& [resource, floor] : floors) {
               const std::int64_t stays = account->used.Of(resource) - taken.at(account).Of(resource);
               if (uses(resource) && (!by_gpus || is_gpu(resource)) && stays + unit.Of(resource) <= floor)
                 return false;
             }
           }
           return std::ranges::any_of(noted.right->resources, uses);
         });
}

bool VictimRules::IsOnLoan(const Booking& booking) const {
  const std::string_view lender = cluster_.LenderOf(booking);
  const Pod& preemptor = *preemptors_.front().pod;
  return !lender.empty() && (lender == preemptor.meta.uid || (in_gang_ && lender == preemptor.group_key));
}

}  // namespace allot
