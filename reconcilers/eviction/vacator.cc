#include "reconcilers/eviction/vacator.h"

#include <algorithm>

#include "operator/model/keys.h"
#include "reconcilers/eviction/executor.h"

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
  if (!Marked(pods.Find(key))) co_return Next::OnChange();
  const Meta meta = pods.Find(key)->meta;
  const auto called_off = [this](const Pod& reservation) {
    return context_.loop.WallNow() - *reservation.reservation->vacate > kVacateLifetime;
  };
  const Result<> outcome = co_await ExecutePlan(context_, pods.Fetch(meta.ns, meta.name), [&] {
    const PodPtr current = context_.Current(meta);
    return EvictionsOf(
        Marked(current) && !called_off(*current) ? UsersOf(*current) : std::vector<PodPtr>(), "drain",
        fmt::format("Evicted because reservation {}, which holds its GPU, is being evicted", meta.name));
  });
  const PodPtr reservation = context_.Current(meta);
  if (!outcome || !Marked(reservation) || !called_off(*reservation))
    co_return outcome.map([] { return Next::After(2s); });

  const Written reply = co_await pods.Patch(
      MetadataPatch::IfUnchanged(reservation->meta).Annotate(keys::kVacate, std::nullopt));
  co_return reply.Outcome("unmarking reservation").map(Next::OnChange);
}

// A blocker holds the GPU of another group's pods.
std::vector<PodPtr> Vacator::UsersOf(const Pod& reservation) const {
  const Reservation& held = *reservation.reservation;
  std::vector<PodPtr> users;
  for (const Booking* booking : context_.ledger.FindNode(reservation.node)->bookings) {
    const bool uses = booking->Uuids().empty() ? booking->HasGrantOn(held.group)
                                               : std::ranges::count(booking->Uuids(), held.uuid) > 0;
    if (uses && booking->stage == Stage::kBound && booking->pod->alive()) users.push_back(booking->pod);
  }
  return users;
}

}  // namespace allot
