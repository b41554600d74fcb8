#include "reconcilers/bindrequest/attempt.h"

#include <algorithm>

#include "operator/backends/share_values.h"
#include "operator/model/keys.h"
#include "operator/placement/judge.h"
#include "reconcilers/bindrequest/config_maps.h"
#include "reconcilers/fence.h"

namespace allot {

Attempt::Attempt(Context& context, BackendDriver& driver, BindRequestPtr request, Booking booking)
    : context_(context), driver_(driver), request_(std::move(request)), booking_(std::move(booking)) {}

Task<Step> Attempt::Run(Version head_start) {
  Step step = co_await RaiseFlag(head_start);
  if (!step.done()) co_return step;
  // Steps 2 and 3 need only follow step 1, so they overlap.
  std::optional<Future<Result<>>> term;
  if (flagged_.version != head_start) term.emplace(context_.elector.Confirm());
  if (step = co_await driver_.Confirm(booking_, flagged_.version); !step.done()) co_return step;

  if (step = Describe(); !step.done()) co_return step;
  if (const auto& rules = booking_.pod->scheduling;
      rules && rules->preemptible && !context_.cluster.queues.empty())
    annotations_.emplace(keys::kBoundPreemptible, "true");
  if (const std::string_view lender = context_.cluster.LenderOf(booking_); !lender.empty())
    annotations_.emplace(keys::kLentBy, lender);
  if (context_.cluster.replacements.contains(flagged_.uid)) annotations_.emplace(keys::kMoved, "true");
  NoteGang();
  if (!request_->type.empty()) annotations_.emplace(keys::kReceivedType, request_->type);
  if (!request_->numa_zones.empty()) annotations_.emplace(keys::kPredictedNuma, request_->numa_zones);
  if (term) {
    if (const Result<> leading = co_await *term; !leading) co_return Step::Retry(leading.error());
  }
  if (booking_.pod->sharing && !booking_.pod->sharing->config_map.empty()) {
    step = co_await FillConfigMaps(context_, flagged_, booking_.pod->sharing->config_map, annotations_);
  }
  co_return step.done() ? co_await Bind() : step;
}

// The node may have changed during the reads. With no cap that its driver takes, the pod would never start.
Step Attempt::Describe() {
  const auto& sharing = booking_.pod->sharing;
  if (!sharing) return Step::Done();
  annotations_ = ShareValuesOf(context_.ledger, booking_);
  const NodeBook* book = context_.ledger.FindNode(booking_.node);
  const NodePtr node = book != nullptr ? book->node : nullptr;
  if (sharing->request.enforced &&
      !(node && context_.ledger.Caps(*node) && annotations_.contains(std::string(keys::kShareMib))))
    return Step::Refused(fmt::format("node {} can no longer enforce the share", booking_.node));
  driver_.Describe(booking_, *request_, annotations_);
  return Step::Done();
}

std::string Attempt::Announcement() const {
  if (!booking_.pod->sharing) return "";
  const auto mib = annotations_.find(std::string(keys::kShareMib));
  return fmt::format(
      "Given {} of GPU {}, which is {}", mib != annotations_.end() ? mib->second + " MiB" : "a share",
      annotations_.at(std::string(keys::kDevices)),
      booking_.pod->sharing->capped ? "enforced" : "not enforced: the pod must keep within it");
}

void Attempt::NoteGang() {
  const Pod& pod = *booking_.pod;
  const std::optional<Gang> gang =
      pod.scheduling && pod.minimum ? context_.cluster.FindGroup(pod.group_key) : std::nullopt;
  // A successor may bind before it has seen the spec. The keeper lowers this once the gang is whole.
  if (gang && gang->spec_missing)
    annotations_.emplace(keys::kStartedWith,
                         std::to_string(gang->started_with > 0 ? gang->started_with : kLargestGang));
  if (!gang || gang->min_member == 0) return;
  if (pod.minimum->count != gang->min_member)
    annotations_.emplace(keys::kStartedWith, std::to_string(gang->min_member));
  if (gang->CanSpare(pod, context_.ledger)) annotations_.emplace(keys::kSpare, "true");
}

Task<Step> Attempt::RaiseFlag(Version head_start) {
  const Meta& meta = booking_.pod->meta;
  for (int conflicts = 0;; ++conflicts) {
    const PodPtr pod = context_.Current(meta);
    if (!pod || !pod->bindable()) co_return Step::Waiting("the pod to settle");
    if (pod->scheduling && pod->scheduling->queue != booking_.pod->scheduling->queue)
      co_return Step::Refused("the pod was moved to another queue");
    flagged_ = pod->meta;
    if (pod->untried ? !driver_.NeedsFlag(booking_) : flagged_.version == head_start) co_return Step::Done();
    const bool has_extended_claim = std::ranges::count(pod->claims, "", &ClaimRef::entry) > 0;
    if (!pod->scheduling && has_extended_claim == request_->extended_claim.empty())
      co_return Step::Refused("the pod's extended-resource claim is not as the request says");
    const Written reply = co_await context_.caches.pods.Patch(FlagPatch(*pod, booking_, context_.loop));
    flagged_.version = reply.version;
    if (!reply.conflict() || conflicts == 3) co_return Step::From(reply, "labelling the pod");
  }
}

Task<Step> Attempt::Bind() {
  const ApiResponse reply = co_await context_.api.Create(kPods.Path(flagged_.ns, flagged_.name) + "/binding",
                                                         BindingJson(flagged_, booking_.node, annotations_));
  if (!reply.ok()) {
    // A lost reply and a conflict can both mean that it is bound.
    co_await context_.caches.pods.Fetch(flagged_.ns, flagged_.name);
    co_return Step::From(reply, "binding the pod");
  }
  if (const Booking* entry = context_.ledger.Find(flagged_.uid);
      entry != nullptr && entry->stage != Stage::kBound) {
    booking_.pod = entry->pod;
    context_.ledger.MarkBound(booking_);
  }
  co_return Step::Done();
}

}  // namespace allot
