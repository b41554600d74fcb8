#include "reconcilers/reservation/recovery.h"

#include <algorithm>

#include "operator/model/keys.h"
#include "reconcilers/eviction/executor.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

constexpr Metric kReservationsReplaced{"allot_reservations_replaced_total",
                                       "Lost reservations that were replaced on the same GPU."};

bool HasLostGroup(const NodeBook* book) {
  return book != nullptr && book->node && std::ranges::count(book->gpus, GpuState::kLost, &Gpu::state) > 0;
}

// How many more reservations the kubelet would admit. The books keep a pod slot for each lost one already.
std::int64_t RoomForProbes(const NodeBook& book) {
  const auto kept = std::ranges::count_if(
      book.gpus, [](const Gpu& gpu) { return gpu.state == GpuState::kLost && gpu.reservations.empty(); });
  std::int64_t gpus = book.node->allocatable.gpus;
  for (const Booking* booking : book.bookings)
    gpus -= booking->stage == Stage::kNominated ? 0 : booking->pod->requests.gpus;
  for (const Gpu& gpu : book.gpus) {
    gpus -= std::ranges::count(gpu.reservations, false, &Pod::finished);
    gpus -= gpu.HasTenantAt(Stage::kRequested) && gpu.state == GpuState::kUnborn ? 1 : 0;
  }
  return std::min(gpus, book.FreeSlots() + kept);
}

// A reservation has yet to show its GPU, or to give it up.
bool Unsettled(const NodeBook& book) {
  const auto in_motion = [](const PodPtr& pod) {
    return !pod->alive() || pod->reservation->uuid.empty() || pod->reservation->interrupted;
  };
  return std::ranges::any_of(book.gpus, [&](const Gpu& gpu) {
    return gpu.state == GpuState::kUnborn || std::ranges::any_of(gpu.reservations, in_motion);
  });
}

}  // namespace

Recovery::Recovery(Context& context, Reservations& reservations)
    : context_(context),
      reservations_(reservations),
      queue_(context.loop, "recovery", 16, [this](std::string node) { return Reconcile(std::move(node)); }) {
  context.metrics.Declare(kReservationsReplaced);
  subscriptions_.push_back(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    const Pod& pod = Latest(before, after);
    if (!pod.bound()) return;
    if (pod.reservation || pod.sharing) {
      if (HasLostGroup(context_.ledger.FindNode(pod.node))) queue_.Add(pod.node);
    } else if (pod.requests.gpus > 0 && (!after || after->finished())) {
      Hasten(pod.node);
    }
  }));
  subscriptions_.push_back(
      context.caches.nodes.Subscribe([this](const NodePtr& before, const NodePtr& after) {
        if (after && (!before || before->allocatable.gpus != after->allocatable.gpus))
          Hasten(after->meta.name);
      }));
}

void Recovery::Hasten(const std::string& node) {
  if (!HasLostGroup(context_.ledger.FindNode(node))) return;
  searches_[node].next_probe = {};
  queue_.Add(node);
}

Task<Reconciled> Recovery::Reconcile(std::string node) {
  const NodeBook* book = context_.ledger.FindNode(node);
  if (!HasLostGroup(book)) {
    searches_.erase(node);
    co_return Next::OnChange();
  }
  for (const Gpu& gpu : book->gpus) {
    // One that has been open may have a Binding in flight, which names its present group.
    if (gpu.state != GpuState::kBlocker || !gpu.tenants.empty() || !gpu.Primary()->reservation->closed)
      continue;
    if (const Gpu* lost = book->LostOn(gpu.device.uuid)) {
      const Result<> adopted = co_await Adopt(gpu.Primary(), lost->id);
      co_return adopted.map([] { return Next::After(0s); });
    }
  }
  Search& search = searches_[node];
  Tell(*book, search);
  const Result<> looked = co_await Look(node, search);
  const Result<> evicted = co_await EvictOverdue(node, search);
  co_return (looked ? evicted : looked).map([] { return Next::After(1s); });
}

// It stays closed, so Reservations checks it for its new group before anything binds onto it.
Task<Result<>> Recovery::Adopt(PodPtr blocker, std::string group) {
  const Meta& meta = blocker->meta;
  const Written reply = co_await context_.caches.pods.Patch(
      MetadataPatch::IfUnchanged(meta).Label(keys::kGroup, group).Annotate(keys::kDraining, std::nullopt));
  if (reply.conflict() && context_.Current(meta) != blocker) co_return Result<>();
  if (!reply.ok()) co_return reply.Outcome("relabelling reservation");
  context_.metrics.Count(kReservationsReplaced);
  if (const Gpu* gpu = context_.ledger.FindGpu(blocker->node, group)) {
    for (const Tenant& tenant : gpu->tenants) {
      if (tenant.booking->stage != Stage::kBound) continue;
      context_.events.Normal(
          "Pod", tenant.booking->pod->meta, "ReservationReplaced",
          fmt::format("Reservation {} holds GPU {} again", meta.name, blocker->reservation->uuid));
    }
  }
  co_return Result<>();
}

Task<Result<>> Recovery::Look(std::string node, Search& search) {
  Loop& loop = context_.loop;
  // If a pod's GPU is unknown, no probe could be told from it.
  const auto worthwhile = [&] {
    const NodeBook* book = context_.ledger.FindNode(node);
    return HasLostGroup(book) && !book->exposed_unnamed && !Exposed(*book).empty();
  };
  const auto room = [&] { return worthwhile() ? RoomForProbes(*context_.ledger.FindNode(node)) : 0; };
  if (!worthwhile()) {
    search.keeping.reset();
    search.probings = search.vain_rounds = 0;
    search.next_probe = {};
  } else if (room() > 0 && loop.Now() >= search.next_probe) {
    search.keeping = reservations_.KeepProbes(node);
    search.next_probe = loop.Now() + Backoff(loop, ++search.probings, 1s, 10s);
    if (Result<> leading = co_await context_.elector.Confirm(); !leading) co_return leading;
    for (std::int64_t left = room(); left > 0 && room() > 0; --left) {
      if (Result<> made = co_await reservations_.Probe(node); !made) co_return made;
    }
  } else if (search.keeping && room() <= 0 && !Unsettled(*context_.ledger.FindNode(node))) {
    // Another scheduler's pod has the GPU, or the plugin no longer offers it.
    search.keeping.reset();
    search.probings = 0;
    search.next_probe = loop.Now() + Backoff(loop, ++search.vain_rounds, 30s, 5min);
  }
  co_return Result<>();
}

// Allot may run beside another binder, whose pods are not its to evict and whose reservations it may not see.
std::vector<const Booking*> Recovery::Exposed(const NodeBook& book) const {
  const auto held_elsewhere = [&book](const Grant& grant) {
    return std::ranges::any_of(book.bookings, [&grant](const Booking* other) {
      return other->pod->requests.gpus > 0 && other->pod->labels.Find(keys::kGroup) == grant.device;
    });
  };
  std::vector<const Booking*> exposed = book.Unprotected();
  std::erase_if(exposed, [&](const Booking* booking) {
    const bool ours =
        booking->pod->sharing->wired || context_.settings.scheduler == Settings::Scheduler::kKai;
    return !ours || std::ranges::all_of(booking->grants, held_elsewhere);
  });
  return exposed;
}

// While the node offers no GPU, nobody else can get this one, so that time does not count.
void Recovery::Tell(const NodeBook& book, Search& search) {
  const Duration deadline = context_.settings.reservation.lost_deadline;
  const auto earlier = std::exchange(search.exposed_since, {});
  if (book.node->allocatable.gpus == 0) return;
  for (const Booking* booking : Exposed(book)) {
    const Meta& pod = booking->pod->meta;
    const Instant since = earlier.contains(pod.uid) ? earlier.at(pod.uid) : context_.loop.Now();
    search.exposed_since.emplace(pod.uid, since);
    if (context_.loop.Now() - since < std::min<Duration>(10s, deadline > 0s ? deadline / 2 : 10s)) continue;
    context_.events.Warning(
        "Pod", pod, "GPUUnprotected",
        "No reservation holds this pod's GPU, so another scheduler's pod may get it. Allot keeps trying" +
            (deadline > 0s ? fmt::format(", and evicts this pod after {} s", deadline / 1s) : ""));
  }
}

std::vector<PodPtr> Recovery::Overdue(const std::string& node, const Search& search) const {
  const Duration deadline = context_.settings.reservation.lost_deadline;
  const NodeBook* book = context_.ledger.FindNode(node);
  std::vector<PodPtr> overdue;
  if (deadline == 0s || book == nullptr) return overdue;
  for (const Booking* booking : Exposed(*book)) {
    const auto since = search.exposed_since.find(booking->pod->meta.uid);
    if (since != search.exposed_since.end() && context_.loop.Now() - since->second >= deadline)
      overdue.push_back(booking->pod);
  }
  return overdue;
}

Task<Result<>> Recovery::EvictOverdue(std::string node, Search& search) {
  if (Overdue(node, search).empty()) co_return Result<>();
  const std::string message = fmt::format("Evicted because no reservation has held its GPU for {} s",
                                          context_.settings.reservation.lost_deadline / 1s);
  co_return co_await ExecutePlan(
      context_, SyncThrough(context_, MetadataPatch::For(Overdue(node, search).front()->meta)),
      [&] { return EvictionsOf(Overdue(node, search), "lost-reservation", message); });
}

}  // namespace allot
