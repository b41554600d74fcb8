#include "operator/placement/victims.h"

#include <algorithm>

namespace allot {
namespace {

std::vector<const QueueTree::Account*> PathToRoot(const QueueTree::Account* account) {
  std::vector<const QueueTree::Account*> path;
  for (; account != nullptr; account = account->parent) path.push_back(account);
  return path;
}

bool IsGpuResource(std::string_view resource) { return resource.starts_with("gpu"); }

}  // namespace

EvictionCost CostOf(std::span<const Victim> victims) {
  EvictionCost cost{.count = victims.size()};
  for (const Victim& victim : victims)
    cost.priority = std::max<std::int64_t>(cost.priority, victim.pod->priority);
  return cost;
}

VictimRules::VictimRules(const Cluster& cluster, std::span<const PendingPod> preemptors, WallTime now)
    : cluster_(cluster),
      preemptors_(preemptors),
      now_(now),
      queue_(preemptors.front().pod->scheduling->queue),
      queues_(cluster) {
  queues_.ShareOut();
  for (const PendingPod& preemptor : preemptors) {
    priority_ = std::min(priority_, preemptor.pod->priority);
    for (const Selector& selector : preemptor.pod->scheduling->needs) needs_.push_back(&selector);
    AddTo(wanted_, queues_.Estimate(*preemptor.pod));
  }
}

bool VictimRules::MayTake(const Booking& booking) {
  const Pod& pod = *booking.pod;
  if (booking.stage != Stage::kBound || !pod.scheduling || !pod.scheduling->preemptible) return false;
  if (!cluster_.immovable.empty() && cluster_.immovable.contains(pod.meta.uid)) return false;
  const std::string& queue = pod.scheduling->queue;
  if (queue == queue_ || cluster_.queues.empty()) {
    if (pod.priority >= priority_) return false;
  } else if (!pod.claims.empty() || !RightOver(booking).granted) {
    return false;
  }
  if (const Account* account = queues_.Find(queue); account != nullptr && account->queue->min_runtime > 0s) {
    if (now_ - pod.started < account->queue->min_runtime) return false;
  }
  const Pod& preemptor = *preemptors_.front().pod;
  if (!pod.group_key.empty() && pod.group_key == preemptor.group_key && cluster_.GangOf(preemptor))
    return false;
  return std::ranges::none_of(needs_,
                              [&pod](const Selector* selector) { return selector->Matches(pod.labels); });
}

void VictimRules::Note(const Booking& booking) {
  const Pod& pod = *booking.pod;
  const auto [entry, fresh] = noted_.try_emplace(pod.meta.uid);
  if (!fresh) return;
  Noted& noted = entry->second;
  const std::vector<const DisruptionBudget*> budgets = BudgetsOf(pod);
  noted.takeable = MayTake(booking) && budgets.size() <= 1;  // The Eviction API refuses a pod with two.
  if (!noted.takeable) return;
  if (!budgets.empty()) noted.budget = budgets.front();
  if (pod.scheduling->queue != queue_ && !cluster_.queues.empty()) {
    noted.right = &RightOver(booking);
    noted.charge = cluster_.ledger.ChargeOf(booking);
  }

  if (gangs_.contains(pod.group_key)) return;
  const std::optional<Gang> gang = cluster_.GangOf(pod);
  if (!gang) return;
  GangFacts& facts = gangs_[gang->key];
  facts.surplus = gang->bound + gang->succeeded - gang->min_member;
  for (const PodPtr& member : gang->members) {
    const Booking* place = cluster_.ledger.Find(member->meta.uid);
    if (place == nullptr || !member->scheduling) continue;
    Note(*place);
    facts.running.push_back(place->pod);
    facts.whole_takeable = facts.whole_takeable && noted_.at(member->meta.uid).takeable;
  }
}

std::optional<std::vector<Victim>> VictimRules::Complete(std::span<const PodPtr> chosen) const {
  std::map<std::string_view, int> taken;  // From each gang.
  for (const PodPtr& pod : chosen) {
    if (!noted_.at(pod->meta.uid).takeable) return std::nullopt;
    if (gangs_.contains(pod->group_key)) ++taken[pod->group_key];
  }
  std::vector<Victim> victims;
  const auto add = [&](const PodPtr& pod, bool with_gang) {
    const bool borrowed = noted_.at(pod->meta.uid).right != nullptr;
    victims.push_back({pod, borrowed ? Victim::Cause::kBorrowed : Victim::Cause::kPriority, with_gang});
  };
  for (const PodPtr& pod : chosen) {
    const auto gang = gangs_.find(pod->group_key);
    if (gang == gangs_.end() || taken[pod->group_key] <= gang->second.surplus) add(pod, false);
  }
  for (const auto& [key, count] : taken) {
    const GangFacts& gang = gangs_.at(std::string(key));
    if (count <= gang.surplus) continue;
    if (!gang.whole_takeable) return std::nullopt;
    for (const PodPtr& member : gang.running) add(member, true);
  }
  if (!WithinBudgets(victims) || !KeepsFloors(victims)) return std::nullopt;
  return victims;
}

const VictimRules::Right& VictimRules::RightOver(const Booking& booking) {
  // Only quotas of single models make the model matter, and most clusters have none.
  static const std::string kAnyModel;
  const auto first_model = queues_.rationed().lower_bound("gpu/");
  const NodeBook* book = first_model != queues_.rationed().end() && first_model->starts_with("gpu/")
                             ? cluster_.ledger.FindNode(booking.node)
                             : nullptr;
  const bool known = book != nullptr && book->node;
  const std::string& model = !known                        ? kAnyModel
                             : book->node->devices.empty() ? book->node->typical.model
                                                           : book->node->devices.front().model;
  const std::string& queue = booking.pod->scheduling->queue;
  const auto [right, fresh] = rights_.try_emplace({queue, model});
  if (fresh) right->second = ComputeRight(queue, model);
  return right->second;
}

VictimRules::Right VictimRules::ComputeRight(const std::string& queue, const std::string& model) const {
  std::vector<const Account*> takers = PathToRoot(queues_.Find(queue_));
  Right right{.lenders = PathToRoot(queues_.Find(queue))};  // None if the queue was deleted: its pods stay.
  while (!takers.empty() && !right.lenders.empty() && takers.back() == right.lenders.back()) {
    takers.pop_back();
    right.lenders.pop_back();
  }
  const auto lends = [](const Account* account) { return account->rooted && account->queue->reclaimable; };
  if (right.lenders.empty() || !std::ranges::all_of(right.lenders, lends)) return right;

  Amounts wanted = wanted_;
  wanted["gpu/" + model] = AmountOf(wanted_, "gpu");
  for (const auto& [resource, amount] : wanted) {
    for (const Account* taker : takers) {
      if (amount == 0 || !queues_.Rations(*taker, resource)) continue;
      const std::int64_t after = AmountOf(taker->used, resource) + amount;
      if (after > AmountOf(taker->quota, resource)) {
        if (after > AmountOf(taker->fair_share, resource)) return right;
        right.by_quota = false;
      }
      right.resources.push_back(resource);
    }
  }
  right.granted = !right.resources.empty();
  return right;
}

bool VictimRules::WithinBudgets(std::span<const Victim> victims) const {
  std::map<const DisruptionBudget*, std::int64_t> spent;
  for (const Victim& victim : victims) {
    const DisruptionBudget* budget = noted_.at(victim.pod->meta.uid).budget;
    if (budget != nullptr && ++spent[budget] > budget->allowed) return false;
  }
  return true;
}

// A pod with GPUs is judged by GPUs alone when those are what the preemptors are short of. Otherwise a quota
// of CPUs, which the same pod also uses, could protect borrowed GPUs for ever.
bool VictimRules::KeepsFloors(std::span<const Victim> victims) const {
  std::map<const Account*, Amounts> taken;
  for (const Victim& victim : victims) {
    const Noted& noted = noted_.at(victim.pod->meta.uid);
    if (noted.right == nullptr) continue;
    for (const Account* lender : noted.right->lenders) AddTo(taken[lender], noted.charge);
  }
  return std::ranges::all_of(victims, [&](const Victim& victim) {
    const Noted& noted = noted_.at(victim.pod->meta.uid);
    if (noted.right == nullptr) return true;
    const Right& right = *noted.right;
    const bool by_gpus =
        AmountOf(noted.charge, "gpu") > 0 && std::ranges::any_of(right.resources, IsGpuResource);
    bool borrowed = false;
    for (const auto& [resource, amount] : noted.charge) {
      if (amount == 0 || (by_gpus && !IsGpuResource(resource))) continue;
      const bool contested = std::ranges::count(right.resources, resource) > 0;
      borrowed = borrowed || contested;
      for (const Account* lender : right.lenders) {
        const std::int64_t due = contested && !right.by_quota ? AmountOf(lender->fair_share, resource) : 0;
        const std::int64_t left = AmountOf(lender->used, resource) - AmountOf(taken.at(lender), resource);
        if (left < std::max(due, AmountOf(lender->quota, resource))) return false;
      }
    }
    return borrowed || victim.with_gang;
  });
}

std::vector<const DisruptionBudget*> VictimRules::BudgetsOf(const Pod& pod) const {
  std::vector<const DisruptionBudget*> matching;
  const auto in_namespace = cluster_.budgets.find(pod.meta.ns);
  if (in_namespace == cluster_.budgets.end()) return matching;
  for (const auto& [name, budget] : in_namespace->second) {
    if (budget->selector && budget->selector->Matches(pod.labels)) matching.push_back(budget.get());
  }
  return matching;
}

}  // namespace allot
