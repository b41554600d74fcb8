#include "reconcilers/bindrequest/attempt.h"

#include <algorithm>

#include "operator/model/keys.h"
#include "operator/placement/judge.h"
#include "reconcilers/bindrequest/config_maps.h"
#include "reconcilers/fence.h"

namespace allot {

Attempt::Attempt(Context& context, Reservations& reservations, VgpuNodes& vgpu, BindRequestPtr request,
                 Booking booking)
    : context_(context),
      reservations_(reservations),
      vgpu_(vgpu),
      request_(std::move(request)),
      booking_(std::move(booking)) {}

Task<Step> Attempt::Run() {
  Step step = co_await RaiseFlag();
  if (step.done() && booking_.pod->Uses(Backend::kReservation)) step = co_await ReadReservations();
  if (step.done() && booking_.pod->requests.gpus > 0) step = co_await ReadNeighbours();
  if (step.done() && booking_.pod->Uses(Backend::kHami)) step = co_await LockNode();
  if (!step.done()) co_return step;

  if (booking_.pod->sharing) DescribeShare();
  if (!request_->type.empty()) annotations_[keys::kReceivedType] = request_->type;
  if (!request_->numa_zones.empty()) annotations_[keys::kPredictedNuma] = request_->numa_zones;
  if (const Result<> leading = co_await context_.elector.Confirm(); !leading)
    co_return Step::Retry(leading.error());
  if (booking_.pod->sharing && !booking_.pod->sharing->config_map.empty()) {
    step = co_await FillConfigMaps(context_.api, booking_.pod, annotations_);
  }
  co_return step.done() ? co_await Bind() : step;
}

Task<Step> Attempt::RaiseFlag() {
  const Meta& meta = booking_.pod->meta;
  for (int conflicts = 0;; ++conflicts) {
    const PodPtr pod = context_.Current(meta);
    if (!pod || !pod->bindable()) co_return Step::Waiting("the pod to settle");
    const bool has_extended_claim = std::ranges::count(pod->claims, "", &ClaimRef::entry) > 0;
    if (!pod->scheduling && has_extended_claim == request_->extended_claim.empty())
      co_return Step::Refused("the pod's extended-resource claim is not as the request says");
    MetadataPatch patch =
        MetadataPatch::IfUnchanged(pod->meta).Annotate(keys::kAttempt, FreshToken(context_.loop));
    patch.Annotate(keys::kWake, std::nullopt).Annotate(keys::kPlan, std::nullopt);
    SetGroupLabels(patch, *pod, DevicesOf(booking_));
    // HAMi's monitor finds its node's pods by this label, which a Binding cannot carry.
    if (pod->Uses(Backend::kHami) && IsLabelName(booking_.node)) patch.Label(keys::kHami.node, booking_.node);
    const ApiResponse reply = co_await context_.api.Patch(kPods.Path(meta.ns, meta.name), patch.Json());
    flagged_ = pod->meta;
    flagged_.version = context_.caches.pods.Offer(reply);
    if (reply.ok()) co_return Step::Done();
    co_await context_.caches.pods.Fetch(meta.ns, meta.name);
    if (!reply.conflict() || conflicts == 3) co_return Step::From(reply, "labelling the pod");
  }
}

Task<Step> Attempt::ReadReservations() {
  booking_.uuids.clear();
  for (const std::string& group : DevicesOf(booking_)) {
    const Result<std::string> uuid = co_await reservations_.Confirm(booking_.node, group);
    if (!uuid) co_return Step::Retry(uuid.error());
    if (uuid->empty()) co_return Step::Waiting("a new reservation");
    booking_.uuids.push_back(*uuid);
  }
  // From here on, a new reservation that lands on one of these GPUs is not opened.
  const Booking* entry = context_.ledger.Find(booking_.pod->meta.uid);
  if (entry == nullptr || entry->stage != Stage::kRequested) co_return Step::Waiting("the pod to settle");
  booking_.pod = entry->pod;
  context_.ledger.Commit(booking_);
  for (const std::string& group : DevicesOf(booking_)) {
    if (context_.ledger.FindGpu(booking_.node, group)->state != GpuState::kOpen)
      co_return Step::Waiting("a new reservation");
  }
  co_return Step::Done();
}

// The kubelet would give this pod a shared GPU whose reservation is gone, whether or not the cache knows yet.
Task<Step> Attempt::ReadNeighbours() {
  const Result<bool> held = co_await reservations_.ConfirmHeld(booking_.node, flagged_.version);
  if (!held) co_return Step::Retry(held.error());
  co_return *held ? Step::Done() : Step::Waiting("a lost reservation to be replaced");
}

Task<Step> Attempt::LockNode() {
  const Result<bool> locked = co_await vgpu_.Lock(booking_.node, booking_.pod->meta);
  if (!locked) co_return Step::Retry(locked.error());
  co_return *locked ? Step::Done() : Step::Waiting("the node's lock");
}

void Attempt::DescribeShare() {
  if (!booking_.pod->Uses(Backend::kReservation)) {
    annotations_[keys::kDevices] = Join(DevicesOf(booking_), ",");
    vgpu_.Describe(booking_, annotations_);
    return;
  }
  const Settings& settings = context_.settings;
  const Injection injection = context_.injection();
  std::vector<std::string> names = booking_.uuids;
  for (std::string& name : names) name = DeviceName(injection, name);
  annotations_[keys::kDevices] = Join(booking_.uuids, ",");
  annotations_[keys::kVisibleDevices] = Join(names, ",");
  if (injection == Injection::kNri) {
    nri_key_ = std::string(keys::kNriContainerPrefix) + booking_.pod->sharing->container;
    annotations_[nri_key_] = Join(names, ",");
  }
  // KAI's users are used to its two decimals, except where those round a share to nothing.
  const bool as_kai = settings.scheduler == Settings::Scheduler::kKai && ParseQuantity(request_->portion) > 0;
  annotations_[keys::kPortion] = as_kai ? request_->portion : PortionOf(context_.ledger, booking_);
  const Gpu* gpu = context_.ledger.FindGpu(booking_.node, booking_.grants.front().device);
  if (settings.memory_limit_variable && gpu != nullptr && gpu->device.mib > 0) {
    annotations_[keys::kMemoryLimit] = fmt::format(
        "{}m", std::max<std::int64_t>(gpu->device.Size(booking_.grants.front().memory) / kMillion, 1));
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
