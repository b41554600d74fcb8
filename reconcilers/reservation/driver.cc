#include "reconcilers/reservation/driver.h"

#include <algorithm>
#include "operator/model/keys.h"
#include "operator/placement/judge.h"

namespace allot {

ReservationDriver::ReservationDriver(Context& context, Reservations& reservations, Wake wake)
    : context_(context),
      reservations_(reservations),
      subscription_(context.caches.pods.Subscribe(
          [this, wake = std::move(wake)](const PodPtr& before, const PodPtr& after) {
            const Pod& pod = Latest(before, after);
            if (!pod.reservation) return;
            if (after && pod.alive() && pod.reservation->uuid.empty()) return;  // It is still starting.
            for (const BindRequestPtr& request : context_.requests_by_group.Find(pod.reservation->group))
              wake(request->PodKey());
          })) {}

// Opening a reservation would fence the pod.
bool ReservationDriver::AllowsHeadStart(const Booking& hold) const {
  return std::ranges::all_of(hold.grants, [&](const Grant& grant) {
    return context_.ledger.FindGpu(hold.node, grant.device)->state == GpuState::kOpen;
  });
}

Step ReservationDriver::Prepare(const Booking& booking) {
  Step step = Step::Done();
  for (const Grant& grant : booking.grants) {
    const Result<bool> ready = reservations_.Ensure(booking.node, grant.device);
    if (!ready) return Step::Refused(ready.error());
    if (!*ready) step = Step::Waiting(fmt::format("the reservation of GPU group {}", grant.device));
  }
  return step;
}

bool ReservationDriver::NeedsFlag(const Booking& booking) const {
  return booking.pod->sharing ||
         (booking.pod->requests.gpus > 0 && context_.ledger.FindNode(booking.node)->reserved_gpus > 0);
}

Task<Step> ReservationDriver::Confirm(Booking& booking, Version flagged) {
  Step step = Step::Done();
  if (booking.pod->sharing) step = co_await ReadReservations(booking, flagged);
  if (step.done() && booking.pod->requests.gpus > 0) step = co_await ReadNeighbours(booking.node, flagged);
  co_return step;
}

Task<Step> ReservationDriver::ReadReservations(Booking& booking, Version flagged) {
  booking.uuids.clear();
  for (const std::string& group : DevicesOf(booking)) {
    const Result<std::string> uuid = co_await reservations_.Confirm(booking.node, group, flagged);
    if (!uuid) co_return Step::Retry(uuid.error());
    if (uuid->empty()) co_return Step::Waiting("a new reservation");
    booking.uuids.push_back(*uuid);
  }
  // From here on, a new reservation that lands on one of these GPUs is not opened.
  const Booking* entry = context_.ledger.Find(booking.pod->meta.uid);
  if (entry == nullptr || entry->stage != Stage::kRequested) co_return Step::Waiting("the pod to settle");
  booking.pod = entry->pod;
  context_.ledger.Commit(booking);
  for (const std::string& group : DevicesOf(booking)) {
    if (context_.ledger.FindGpu(booking.node, group)->state != GpuState::kOpen)
      co_return Step::Waiting("a new reservation");
  }
  co_return Step::Done();
}

// The kubelet would give this pod a shared GPU whose reservation is gone, whether or not the cache knows yet.
Task<Step> ReservationDriver::ReadNeighbours(std::string node, Version flagged) {
  const Result<bool> held = co_await reservations_.ConfirmHeld(std::move(node), flagged);
  if (!held) co_return Step::Retry(held.error());
  co_return *held ? Step::Done() : Step::Waiting("a lost reservation to be replaced");
}

void ReservationDriver::Describe(const Booking& booking, const BindRequest& request,
                                 Annotations& annotations) const {
  const Settings& settings = context_.settings;
  const Injection injection = context_.injection();
  std::vector<std::string> names = booking.uuids;
  for (std::string& name : names) name = DeviceName(injection, name);
  annotations.emplace(keys::kDevices, Join(booking.uuids, ","));
  annotations.emplace(keys::kVisibleDevices, Join(names, ","));
  if (injection == Injection::kNri) {
    annotations[std::string(keys::kNriContainerPrefix) + booking.pod->sharing->container] = Join(names, ",");
  }
  // KAI's users are used to its two decimals, except where those round a share to nothing.
  const bool as_kai = settings.scheduler == Settings::Scheduler::kKai && ParseQuantity(request.portion) > 0;
  annotations.emplace(keys::kPortion, as_kai ? request.portion : PortionOf(context_.ledger, booking));
  const Gpu* gpu = context_.ledger.FindGpu(booking.node, booking.grants.front().device);
  if (settings.memory_limit_variable && gpu != nullptr && gpu->device.mib > 0) {
    annotations.emplace(
        keys::kMemoryLimit,
        fmt::format("{}m",
                    std::max<std::int64_t>(gpu->device.Size(booking.grants.front().memory) / kMillion, 1)));
  }
}

void ReservationDriver::Release(const Booking& booking) {
  for (const Grant& grant : booking.grants) reservations_.Review(booking.node, grant.device);
}

}  // namespace allot
