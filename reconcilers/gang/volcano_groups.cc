#include "reconcilers/gang/volcano_groups.h"

#include "crds/volcano_codec.h"
#include "operator/codec/workloads.h"
#include "operator/placement/enqueue.h"

namespace allot {
namespace {

using GroupPhase = GroupStatus::Phase;

constexpr std::size_t kPodsPerTurn = 5000;

// "namespace/name", or empty if the pod is in none of Volcano's groups.
std::string GroupOf(const Pod& pod) {
  const std::string_view source = pod.minimum ? pod.minimum->source : std::string_view();
  const std::size_t slash = source.find('/');
  return source.substr(0, slash) == GroupKindOf(kVolcano).name ? std::string(source.substr(slash + 1)) : "";
}

}  // namespace

VolcanoGroups::VolcanoGroups(Context& context)
    : context_(context),
      members_(context.caches.pods,
               [](const Pod& pod) {
                 return GroupOf(pod).empty() ? std::vector<std::string>() : std::vector{GroupOf(pod)};
               }),
      newcomer_(context.loop),
      queue_(context.loop, "podgroup", 8, [this](std::string key) { return Write(std::move(key)); }),
      scope_(context.loop) {
  subscriptions_ = {context.caches.volcano_groups.Subscribe(
                        [this](const VolcanoGroupPtr& before, const VolcanoGroupPtr& after) {
                          const std::string key = Latest(before, after).meta.Key();
                          if (!after || after->status.admitted()) verdicts_.erase(key);
                          if (!after) return;
                          queue_.Add(key);
                          if (after->status.admitted() || verdicts_.contains(key)) return;
                          review_due_ = true;
                          newcomer_.Notify();
                        }),
                    context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
                      if (const std::string group = GroupOf(Latest(before, after)); !group.empty())
                        queue_.Add(group);
                    })};
  scope_.Spawn(ReviewPending());
}

Task<> VolcanoGroups::ReviewPending() {
  Caches& caches = context_.caches;
  for (;;) {
    co_await Sleep(context_.loop, 20ms + 1ms * std::ssize(caches.volcano_groups) / 4);
    co_await newcomer_.Until([this] { return review_due_; }, 1s);
    if (!std::exchange(review_due_, false) && verdicts_.empty()) continue;
    std::vector<Applicant> applicants;
    caches.volcano_groups.ForEach([&](const VolcanoGroupPtr& group) {
      const auto priority = caches.priority_classes.Find(group->priority_class);
      if (group->status.phase != GroupPhase::kCompleted)
        applicants.push_back({group, priority ? priority->value : 0});
    });
    auto was_idle = std::exchange(idle_since_, {});
    for (std::size_t counted = 0; Applicant & applicant : applicants) {
      if (applicant.group->min_resources.empty()) continue;
      bool idle = applicant.group->status.admitted();
      for (const PodPtr& pod : members_.Find(applicant.group->meta.Key())) {
        if (const Booking* entry = context_.ledger.Find(pod->meta.uid)) {
          applicant.held.Add(context_.ledger.ChargeOf(*entry));
          idle = idle && entry->stage == Stage::kNominated;
        }
        if (++counted % kPodsPerTurn == 0) co_await Sleep(context_.loop, 0s);
      }
      if (!idle) continue;
      const Instant now = context_.loop.Now();
      const std::string& uid = applicant.group->meta.uid;
      idle_since_[uid] = was_idle.try_emplace(uid, now).first->second;
      applicant.stalled = now - idle_since_[uid] >= context_.settings.starvation_after;
    }
    const auto earlier = std::exchange(verdicts_, Enqueue(context_.cluster, std::move(applicants),
                                                          context_.settings, context_.loop.WallNow()));
    for (const auto& [key, verdict] : verdicts_) {
      if (!earlier.contains(key) || earlier.at(key) != verdict) queue_.Add(key);
    }
  }
}

GroupStatus VolcanoGroups::StatusOf(const VolcanoGroup& group) const {
  GroupStatus status{.phase = group.status.phase};
  int live = 0;
  int unplaced = 0;
  std::string group_key;
  for (const PodPtr& pod : members_.Find(group.meta.Key())) {
    status.running += pod->phase == Phase::kRunning && !pod->meta.deleting ? 1 : 0;
    status.succeeded += pod->phase == Phase::kSucceeded ? 1 : 0;
    status.failed += pod->phase == Phase::kFailed ? 1 : 0;
    live += pod->bound() && !pod->finished() ? 1 : 0;
    unplaced += pod->bindable() && context_.ledger.Find(pod->meta.uid) == nullptr ? 1 : 0;
    group_key = pod->group_key;
  }
  const std::optional<Gang> gang = context_.cluster.FindGang(group_key);
  const bool broken = gang && gang->Partial() && gang->Missing() > 0;
  const auto verdict = verdicts_.find(group.meta.Key());
  if (broken && status.running > 0) {
    status.phase = GroupPhase::kUnknown;
    status.trouble = "some of its pods run, but fewer than its minimum";
  } else if (live + status.succeeded + status.failed >= std::max(group.min_member, 1)) {
    status.phase = live > 0 ? GroupPhase::kRunning : GroupPhase::kCompleted;
    status.scheduled = true;
  } else if (group.status.admitted()) {
    if (live == 0 && status.phase != GroupPhase::kInqueue) status.phase = GroupPhase::kPending;
    if (unplaced > 0) status.trouble = "its pods have no place yet; `allot why POD` gives the cause";
  } else if (verdict == verdicts_.end()) {
    status.trouble = group.status.trouble;
  } else {
    status.phase = verdict->second.empty() ? GroupPhase::kInqueue : GroupPhase::kPending;
    status.trouble = verdict->second;
  }
  return status;
}

Task<Reconciled> VolcanoGroups::Write(std::string key) {
  // The pods of a large group change many times a second, and each look at it goes through them all.
  if (const std::optional<Gang> gang = context_.cluster.FindGroup(key))
    co_await Sleep(context_.loop, 1ms * std::ssize(*gang->members) / 2);
  const VolcanoGroupPtr group = context_.caches.volcano_groups.Find(key);
  if (!group) co_return Next::OnChange();
  const GroupStatus status = StatusOf(*group);
  if (status == group->status) co_return Next::OnChange();
  const Written reply = co_await context_.caches.volcano_groups.Patch(
      group->meta, GroupStatusJson(*group, status, context_.loop.WallNow()));
  if (reply.conflict() || reply.absent()) co_return Next::After(0s);
  co_return reply.Outcome("writing the status of PodGroup").map(Next::OnChange);
}

}  // namespace allot
