#include "reconcilers/eviction/vacator.h"

#include <algorithm>

#include "operator/codec/writes.h"
#include "operator/model/keys.h"
#include "reconcilers/eviction/evictor.h"

namespace allot {
namespace {

bool Marked(const PodPtr& pod) { return pod && pod->alive() && pod->reservation && pod->reservation->vacate; }

}  // namespace

Vacator::Vacator(Context& context)
    : context_(context),
      queue_(context.loop, "vacate", 8, [this](std::string key) { return Reconcile(std::move(key)); }),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr&, const PodPtr& after) {
        if (Marked(after)) queue_.Add(after->meta.Key());
      })) {}

Task<Reconciled> Vacator::Reconcile(std::string key) {
  Cache<Pod>& pods = context_.caches.pods;
  PodPtr reservation = pods.Find(key);
  if (!Marked(reservation)) co_return Next::OnChange();
  const Meta meta = reservation->meta;
  Result<> outcome = co_await pods.Fetch(meta.ns, meta.name);
  if (outcome) outcome = co_await context_.elector.Confirm();
  if (!outcome) co_return Fail(outcome);
  reservation = context_.Current(meta);
  if (!Marked(reservation)) co_return Next::OnChange();

  if (context_.loop.WallNow() - *reservation->reservation->vacate > kVacateLifetime) {
    const ApiResponse reply = co_await context_.api.Patch(
        kPods.Path(meta.ns, meta.name),
        MetadataPatch::IfUnchanged(reservation->meta).Annotate(keys::kVacate, std::nullopt).Json());
    if (pods.Offer(reply) == 0) co_return Fail("unmarking reservation {}: {}", meta.name, reply.Message());
    co_return Next::OnChange();
  }
  const std::string message =
      fmt::format("Evicted because reservation {}, which holds its GPU, is being evicted", meta.name);
  for (const Meta& pod : UsersOf(*reservation)) {
    if (Result<> evicted = co_await Evict(context_, pod, "drain", message); !evicted) outcome = evicted;
  }
  co_return outcome.map([] { return Next::After(2s); });
}

// A blocker holds the GPU of another group's pods.
std::vector<Meta> Vacator::UsersOf(const Pod& reservation) const {
  const Reservation& held = *reservation.reservation;
  std::vector<Meta> users;
  for (const Booking* booking : context_.ledger.FindNode(reservation.node)->bookings) {
    const bool uses = booking->Uuids().empty()
                          ? std::ranges::count(booking->grants, held.group, &Grant::device) > 0
                          : std::ranges::count(booking->Uuids(), held.uuid) > 0;
    if (uses && booking->stage == Stage::kBound && booking->pod->alive()) users.push_back(booking->pod->meta);
  }
  return users;
}

}  // namespace allot
