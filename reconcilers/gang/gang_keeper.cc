#include "reconcilers/gang/gang_keeper.h"

#include "operator/model/keys.h"
#include "reconcilers/eviction/executor.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

// No pod need change when a gang's PodGroup or workload comes late, or asks for fewer.
constexpr Duration kSpecPoll = 5s;

bool LacksNote(const Pod& pod) {
  return pod.scheduling && pod.bound() && pod.minimum && pod.minimum->StartedWith() == 0;
}

}  // namespace

GangKeeper::GangKeeper(Context& context)
    : context_(context),
      queue_(context.loop, "gang", 4, [this](std::string key) { return Reconcile(std::move(key)); }),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        const Pod& pod = Latest(before, after);
        if (after && pod.awaits_terms && pod.bound() && pod.alive()) {
          arriving_.insert(pod.meta.Key());
        } else if (before && before->awaits_terms) {
          arriving_.erase(pod.meta.Key());
        }
        // A member may end before the cache has seen it bound.
        if (!pod.MayBeInGang() || (after && after->bindable())) return;
        const bool succeeded = pod.phase == Phase::kSucceeded && !pod.meta.deleting;
        if (succeeded && before && !before->finished()) finishing_.insert(pod.group_key);
        if (after && LacksNote(pod)) unnoted_.insert(pod.group_key);
        queue_.Add(pod.group_key);
      })) {}

Task<Reconciled> GangKeeper::Reconcile(std::string key) {
  const std::optional<Gang> gang = context_.cluster.FindGang(key);
  if (gang && (gang->succeeded > 0 || finishing_.contains(key)) &&
      context_.ledger.ProgressOf(key).finishing < gang->bound) {
    if (Result<> marked = co_await MarkFinishing(Running(*gang)); !marked) co_return Fail(marked);
  }
  finishing_.erase(key);
  // Until the running pods of its namespace are all adopted, nobody knows how many the gang has.
  const std::string_view prefix = std::string_view(key).substr(0, key.find('/') + 1);
  if (const auto next = arriving_.lower_bound(std::string(prefix));
      unnoted_.contains(key) && next != arriving_.end() && next->starts_with(prefix))
    co_return Next::After(1s);
  if (Result<> noted = co_await NoteMinimum(key); !noted) co_return Fail(noted);
  const std::optional<Gang> current = context_.cluster.FindGang(key);
  if (!current || !current->Partial()) {
    partial_.erase(key);
    co_return current && current->spec_missing && current->bound > 0 ? Next::After(kSpecPoll)
                                                                     : Next::OnChange();
  }
  const Duration deadline = context_.settings.gang.deadline;
  // A large gang takes long to bind. Its time starts anew whenever it is more complete than ever.
  Partial& partial = partial_[key];
  if (current->bound > partial.most_bound) partial = {context_.loop.Now(), current->bound};
  const Duration left = partial.since + deadline - context_.loop.Now();
  if (left <= 0s && Running(*current).empty()) {
    partial_.erase(key);
    co_return Next::OnChange();
  }
  if (left > 0s || Stranded(key).empty()) co_return Next::After(std::clamp<Duration>(left, 1s, kSpecPoll));

  const std::string message =
      fmt::format("Evicted because gang {} has had fewer than its {} members for {} s", key,
                  current->min_member, deadline / 1s);
  const Result<> outcome =
      co_await ExecutePlan(context_, SyncThrough(context_, MetadataPatch::For(Stranded(key).front()->meta)),
                           [&] { return EvictionsOf(Stranded(key), "gang", message); });
  co_return outcome.map([] { return Next::After(1s); });
}

Task<Result<>> GangKeeper::MarkFinishing(std::vector<PodPtr> members) {
  for (const PodPtr& member : members) {
    if (member->gang_finishing) continue;
    const Written reply = co_await context_.caches.pods.Patch(
        MetadataPatch::For(member->meta).Annotate(keys::kGangFinishing, "true"));
    if (!reply.ok()) co_return reply.Outcome("marking pod");
  }
  co_return Result<>();
}

Task<Result<>> GangKeeper::NoteMinimum(std::string key) {
  const std::optional<Gang> gang = context_.cluster.FindGroup(key);
  if (gang && gang->spec_missing) co_return Result<>();
  const bool unnoted = gang && unnoted_.contains(key);
  const bool fallen = gang && gang->started_with > gang->min_member && gang->Started() &&
                      gang->mending.empty() && !gang->finishing;
  const int minimum = unnoted || fallen ? gang->AsItRuns() : 0;
  for (const PodPtr& member : minimum > 0 ? Running(*gang) : std::vector<PodPtr>()) {
    if (!member->minimum || !(LacksNote(*member) || (fallen && member->minimum->StartedWith() > minimum)))
      continue;
    const Written reply = co_await context_.caches.pods.Patch(
        MetadataPatch::For(member->meta).Annotate(keys::kStartedWith, std::to_string(minimum)));
    if (!reply.ok()) co_return reply.Outcome("marking pod");
  }
  unnoted_.erase(key);
  co_return Result<>();
}

std::vector<PodPtr> GangKeeper::Stranded(const std::string& key) const {
  const std::optional<Gang> gang = context_.cluster.FindGang(key);
  if (!gang || !gang->Partial() || finishing_.contains(key)) return {};
  // Replacements that have their room get as long again, but not for ever: their binds may keep failing.
  const bool overdue = context_.loop.Now() - partial_.at(key).since >= 2 * context_.settings.gang.deadline;
  return gang->Missing() == 0 && !overdue ? std::vector<PodPtr>() : Running(*gang);
}

std::vector<PodPtr> GangKeeper::Running(const Gang& gang) const {
  std::vector<PodPtr> running;
  for (const PodPtr& member : *gang.members) {
    if (member->scheduling && member->bound() && !member->finished() && !member->meta.deleting)
      running.push_back(member);
  }
  return running;
}

}  // namespace allot
