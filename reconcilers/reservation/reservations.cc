#include "reconcilers/reservation/reservations.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/model/keys.h"
#include "operator/placement/fit.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

constexpr Metric kReservationsCreated{"allot_reservations_created_total", "Reservation pods created."};
constexpr Metric kReservationsDeleted{"allot_reservations_deleted_total", "Reservation pods deleted."};
constexpr Metric kDeletionsAverted{"allot_reservation_deletions_averted_total",
                                   "Reservations that looked idle in the cache and proved to be in use."};

// While a reservation starts or ends it is also polled, so that a late watch slows no bind.
constexpr Duration kReservationPoll = 1s;
// How long a bind waits for the watch before it asks the server instead.
constexpr Duration kBindBarrier = 250ms;
// Well over the 10 s that kube-scheduler may take to ask about the pod again.
constexpr Duration kMisfitBackoff = 30s;

template <typename T>
Task<Result<>> OfferList(Api& api, Cache<T>& cache, std::string query) {
  const ApiResponse reply = co_await api.Get(cache.resource().Path() + "?" + query);
  if (!reply.ok()) co_return Fail("listing {}: {}", cache.resource().plural, reply.Message());
  const JsonDocument list(reply.body);
  for (const JsonView item : list["items"].Items()) cache.Offer(item);
  co_return Result<>();
}

std::string FurtherGroupQuery(const std::string& group) {
  return "labelSelector=" + UrlEscape(std::string(keys::kGroupPrefix) + group);
}

bool Reserves(const PodPtr& pod, const std::string& group) {
  return pod && pod->reservation && pod->reservation->group == group;
}

// With what the books keep for the group's reservation, or for a lost one that a probe may replace.
std::int64_t MemoryFor(const NodeBook& book, const std::string& group) {
  const auto kept = std::ranges::count_if(book.gpus, [&group](const Gpu& gpu) {
    return gpu.reservations.empty() && (gpu.id == group || gpu.state == GpuState::kLost);
  });
  return book.node->allocatable.memory - book.used.memory + kept * book.node->reservation_memory;
}

bool BoundAndLive(const PodPtr& pod) { return pod->bound() && !pod->finished(); }

}  // namespace

std::string ReservationName(std::string_view node, std::string_view group) {
  return "gpu-reservation-" +
         Sha256Hex(KeyOf(group.starts_with(kPinnedGroupPrefix) ? "" : node, group)).substr(0, 16);
}

Reservations::Reservations(Context& context)
    : context_(context),
      members_(context.caches.pods,
               [](const Pod& pod) { return pod.sharing ? pod.sharing->groups : std::vector<std::string>(); }),
      backoff_(context, &NodeBook::refuses_reservations, 20s),
      queue_(context.loop, "reservation", Api::kCallsAtOnce,
             [this](std::string key) { return Reconcile(std::move(key)); }),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        const Pod& pod = Latest(before, after);
        for (const PodPtr& side : {before, after}) {
          if (side && side->reservation) Review(pod.node, side->reservation->group);
        }
        if (after && after->reservation) DropStandIn(*after);
        if (!pod.sharing || !pod.bound() || (after && !after->finished())) return;
        for (const std::string& group : pod.sharing->groups) Review(pod.node, group);
      })),
      scope_(context.loop) {
  for (const Metric& counter : {kReservationsCreated, kReservationsDeleted, kDeletionsAverted})
    context.metrics.Declare(counter);
  scope_.Spawn(SweepIdle());
}

Result<bool> Reservations::Ensure(const std::string& node, const std::string& group) {
  const Gpu& gpu = *context_.ledger.FindGpu(node, group);
  if (gpu.state == GpuState::kOpen) return true;
  if (gpu.state == GpuState::kLost)
    return Fail("GPU group {} has lost its reservation and takes no new pods", group);
  if (gpu.state == GpuState::kBlocker)
    return Fail("the kubelet gave group {} GPU {}, which is cordoned or still in use", group,
                gpu.device.uuid);
  if (const auto birth = births_.find(KeyOf(node, group));
      birth != births_.end() && !birth->second.failure.empty()) {
    return Fail("{}", birth->second.failure);
  }
  if (gpu.state == GpuState::kUnborn) Review(node, group);
  // A bind goes before cleanup and polling, of which there may be thousands.
  if (const PodPtr primary = gpu.Primary(); !primary || !primary->reservation->uuid.empty())
    queue_.Hurry(KeyOf(node, group));
  return false;
}

Task<Result<std::string>> Reservations::Confirm(std::string node, std::string group, Version version) {
  const Gpu* gpu = context_.ledger.FindGpu(node, group);
  if (gpu == nullptr || gpu->state != GpuState::kOpen) co_return "";
  const Meta meta = gpu->Primary()->meta;
  Cache<Pod>& pods = context_.caches.pods;
  const bool current = co_await pods.CatchUp(version, pods.Lag() < kBindBarrier ? kBindBarrier : 0s);
  for (int conflicts = 0; conflicts < 4; ++conflicts) {
    if (!current || conflicts > 0) {
      if (Result<> read = co_await pods.Fetch(meta.ns, meta.name); !read) co_return Fail(read);
    }
    const PodPtr pod = context_.Current(meta);
    if (!pod || pod->meta.deleting || pod->finished()) co_return "";
    if (!pod->reservation->draining) co_return pod->reservation->uuid;
    const Written reply =
        co_await pods.Patch(MetadataPatch::IfUnchanged(pod->meta).Annotate(keys::kDraining, std::nullopt));
    if (reply.ok()) co_return pod->reservation->uuid;
  }
  co_return Fail("the draining mark of reservation {} could not be cleared", meta.name);
}

Task<Result<bool>> Reservations::ConfirmHeld(std::string node, Version version) {
  Cache<Pod>& pods = context_.caches.pods;
  const NodeBook* book = context_.ledger.FindNode(node);
  if (book == nullptr || book->reserved_gpus == 0) co_return true;
  std::vector<PodPtr> holders;
  for (const Gpu& gpu : book->gpus) std::ranges::copy(gpu.reservations, std::back_inserter(holders));
  if (!co_await pods.CatchUp(version, pods.Patience())) {
    for (const PodPtr& holder : holders) {
      if (Result<> read = co_await pods.Fetch(holder->meta.ns, holder->meta.name); !read)
        co_return Fail(read);
    }
  }
  book = context_.ledger.FindNode(node);
  const auto unheld = [book](const Booking* booking) {
    return booking->pod->UsesGroups() && std::ranges::any_of(booking->Uuids(), [book](const auto& uuid) {
             return book->Holders(uuid) == 0;
           });
  };
  co_return book == nullptr || (book->exposed_gpus == 0 && std::ranges::none_of(book->bookings, unheld));
}

void Reservations::NoteMisfit(const Booking& booking) {
  const NodePtr node = context_.caches.nodes.Find(booking.node);
  if (!node || !booking.pod->UsesGroups()) return;
  for (const Grant& grant : booking.grants) {
    const Gpu* gpu = context_.ledger.FindGpu(booking.node, grant.device);
    if (gpu != nullptr && !gpu->HasTenantAt(Stage::kBound) &&
        (gpu->device.mib < node->typical.mib || gpu->device.model != node->typical.model)) {
      return backoff_.Refuse(booking.node, kMisfitBackoff);
    }
  }
}

Task<Result<>> Reservations::Probe(std::string node) {
  const NodePtr host = context_.caches.nodes.Find(node);
  if (!host) co_return Fail("node {} is gone", node);
  const ApiResponse reply = co_await Submit(host->meta, "probe-" + FreshToken(context_.loop));
  co_return reply.ok() ? Result<>() : Fail("creating a reservation on node {}: {}", node, reply.Message());
}

std::shared_ptr<void> Reservations::KeepProbes(const std::string& node) {
  return {this, [this, entry = keeping_probes_.insert(node)](void*) { keeping_probes_.erase(entry); }};
}

Task<Reconciled> Reservations::Reconcile(std::string key) {
  if (submitting_.contains(key)) co_return Next::After(kReservationPoll);
  const std::string node = key.substr(0, key.find('/'));
  const std::string group = key.substr(node.size() + 1);
  const Gpu* gpu = context_.ledger.FindGpu(node, group);
  if (gpu == nullptr || !gpu->is_group) {
    births_.erase(key);
    co_return Next::OnChange();
  }
  const PodPtr primary = gpu->Primary();
  const bool failed = births_.contains(key) && !births_[key].failure.empty();

  const auto marked = std::ranges::find_if(gpu->reservations, [](const PodPtr& pod) {
    return pod->reservation->draining && !pod->meta.deleting && !pod->finished();
  });
  if (!gpu->Idle() && marked != gpu->reservations.end()) co_return co_await ClearMark((*marked)->meta);
  for (const PodPtr& pod : gpu->reservations) {
    if (pod != primary && pod->finished() && !pod->meta.deleting) co_return co_await Delete(pod->meta);
  }
  if (gpu->state == GpuState::kBlocker) co_return Next::After(kReservationPoll);
  if (gpu->Idle()) {
    if (primary && Kept(*primary)) co_return co_await AwaitUuid(primary);
    const auto next =
        std::ranges::find_if(gpu->reservations, [](const PodPtr& pod) { return !pod->meta.deleting; });
    if (next != gpu->reservations.end()) co_return co_await Retire(*next);
  }
  if (!primary) {
    const bool wanted = gpu->state == GpuState::kUnborn && gpu->HasTenantAt(Stage::kRequested);
    if (wanted && !failed) co_return co_await Create(node, group);
    co_return failed ? Next::After(kReservationPoll) : Next::OnChange();
  }
  if (primary->meta.deleting) {
    if (Result<> read = co_await context_.caches.pods.Fetch(primary->meta.ns, primary->meta.name); !read)
      co_return Fail(read);
    co_return Next::After(kReservationPoll);
  }
  if (primary->finished()) {
    if (gpu->state == GpuState::kEnding && !failed) {
      GiveUp(node, group,
             fmt::format("reservation {} failed on node {}: {}", primary->meta.name, node,
                         primary->reservation->problem));
    }
    co_return co_await Delete(primary->meta);  // It holds no GPU any more.
  }
  // A lost group never goes idle by itself, so a successor that stays silent would hold a second GPU for
  // good.
  const bool silent = primary->reservation->uuid.empty();
  if (silent && failed && gpu->state == GpuState::kLost) co_return co_await Delete(primary->meta);
  if (silent) co_return co_await AwaitUuid(primary);
  if (primary->reservation->closed) co_return co_await Open(primary);
  co_return Next::OnChange();
}

Task<Reconciled> Reservations::Create(std::string node, std::string group) {
  if (Result<> leading = co_await context_.elector.Confirm(); !leading) co_return Fail(leading);
  const NodePtr host = context_.caches.nodes.Find(node);
  const Gpu* gpu = context_.ledger.FindGpu(node, group);
  // An earlier leader's may have come meanwhile.
  if (!host || gpu == nullptr || std::ranges::any_of(gpu->reservations, &Pod::alive))
    co_return Next::OnChange();
  const std::string name = FreeName(node, group);
  const Written reply = co_await Submit(host->meta, group);
  if (!reply.refused() && !reply.not_found())
    co_return reply.Outcome("creating reservation").map(Next::OnChange);
  GiveUp(node, group, fmt::format("reservation {} could not be created: {}", name, reply.Message()));
  co_return Next::After(kReservationPoll);
}

Task<Written> Reservations::Submit(Meta node, std::string group) {
  // On a node that is too full for its memory, a reservation that asks for none is better than no
  // reservation.
  Settings settings = context_.settings;
  if (settings.reservation.memory_mib * kMebibyte > MemoryFor(*context_.ledger.FindNode(node.name), group))
    settings.reservation.memory_mib = 0;
  const std::string& ns = context_.settings.reservation.ns;
  const std::string name = FreeName(node.name, group);
  // The GPU counts as taken while the request is under way, even if the group's last tenant leaves meanwhile.
  const auto in_flight = std::make_shared<const Pod>(
      Pod{.meta = {ns, name, "creating/" + name},
          .node = node.name,
          .requests = {.memory = settings.reservation.memory_mib * kMebibyte},
          .reservation = std::make_shared<const Reservation>(Reservation{.group = group, .closed = true})});
  context_.ledger.Observe(in_flight);
  submitting_[KeyOf(node.name, group)] = in_flight;
  Written reply = co_await context_.caches.pods.Create(
      ns, name, ReservationJson(name, node, group, settings, context_.injection()));
  if (reply.ok()) context_.metrics.Count(kReservationsCreated);
  if (submitting_.extract(KeyOf(node.name, group)).mapped()) context_.ledger.Forget(*in_flight);
  co_return reply;
}

// The watch may show a reservation long before its creation is answered, and its GPU must not count twice.
void Reservations::DropStandIn(const Pod& reservation) {
  const auto stand_in = submitting_.find(KeyOf(reservation.node, reservation.reservation->group));
  if (stand_in != submitting_.end() && stand_in->second &&
      stand_in->second->meta.name == reservation.meta.name)
    context_.ledger.Forget(*std::exchange(stand_in->second, nullptr));
}

Task<Reconciled> Reservations::AwaitUuid(PodPtr reservation) {
  if (!reservation->reservation->uuid.empty()) co_return Next::After(kReservationPoll);
  const std::string& group = reservation->reservation->group;
  Birth& birth = births_[KeyOf(reservation->node, group)];
  if (birth.uid != reservation->meta.uid) birth = {reservation->meta.uid, context_.loop.Now()};
  const Duration waited = context_.loop.Now() - birth.began;
  if (waited >= context_.settings.reservation.timeout && birth.failure.empty()) {
    const std::string& problem = reservation->reservation->problem;
    GiveUp(reservation->node, group,
           fmt::format("reservation {} on node {} reported no GPU within {} s{}", reservation->meta.name,
                       reservation->node, context_.settings.reservation.timeout / 1s,
                       problem.empty() ? "" : ": " + problem));
  } else if (waited >= kReservationPoll) {
    co_await context_.caches.pods.Fetch(reservation->meta.ns, reservation->meta.name);
  }
  co_return Next::After(kReservationPoll);
}

// An earlier reservation of this group may have been lost with a Binding in flight, and that Binding names
// another GPU.
Task<Reconciled> Reservations::Open(PodPtr reservation) {
  const std::string& group = reservation->reservation->group;
  const std::string& uuid = reservation->reservation->uuid;
  if (Result<> seen = co_await SeePodsAsOf(reservation->meta.version, reservation->node, group); !seen)
    co_return Fail(seen);
  if (Result<> fenced = co_await FenceMembers(group); !fenced) co_return Fail(fenced);

  const Gpu* gpu = context_.ledger.FindGpu(reservation->node, group);
  if (gpu == nullptr || gpu->state == GpuState::kBlocker ||
      context_.ledger.FindNode(reservation->node)->UsedOutside(*gpu, uuid)) {
    co_return Next::After(kReservationPoll);
  }
  const auto on_another_gpu = [&uuid](const PodPtr& pod) {
    return BoundAndLive(pod) && !pod->sharing->uuids.empty() &&
           std::ranges::count(pod->sharing->uuids, uuid) == 0;
  };
  if (std::ranges::any_of(members_.Find(group), on_another_gpu)) {
    // Unless they run here, no other reservation on this node could do better.
    if (gpu->state != GpuState::kLost)
      births_[KeyOf(reservation->node, group)].failure =
          fmt::format("GPU group {} is on another node", group);
    co_return co_await Delete(reservation->meta);
  }

  // Another leader may have given it to a lost group since, and these checks were not made for that one.
  // A condition on the version would often lose to the kubelet, which writes the status at about this time.
  const Written reply = co_await context_.caches.pods.Patch(reservation->meta, OpeningPatch(*reservation));
  if (!reply.ok()) {
    const PodPtr current = context_.Current(reservation->meta);
    if (!Reserves(current, group)) co_return Next::OnChange();
    if (current->reservation->closed) co_return Fail(reply.Outcome("opening reservation"));
  }
  births_.erase(KeyOf(reservation->node, group));
  backoff_.Succeed(reservation->node);
  co_return Next::OnChange();
}

Task<Reconciled> Reservations::Retire(PodPtr reservation) {
  const std::string& group = reservation->reservation->group;
  if (InUse(*reservation)) co_return Next::After(kReservationPoll);

  Meta marked = reservation->meta;
  const Written reply = co_await context_.caches.pods.Patch(
      MetadataPatch::For(marked).Annotate(keys::kDraining, FreshToken(context_.loop)));
  if (!reply.ok()) co_return Fail(reply.Outcome("marking reservation"));
  marked.version = reply.version;

  Result<> proof = co_await OfferList(context_.api, context_.caches.requests, FurtherGroupQuery(group));
  if (proof) proof = co_await SeePodsAsOf(marked.version, reservation->node, group);
  if (proof && !InUse(*reservation)) proof = co_await FenceMembers(group);
  if (!proof) co_return Fail(proof);
  if (InUse(*reservation)) {
    context_.metrics.Count(kDeletionsAverted);
    co_return co_await ClearMark(marked);
  }
  co_return co_await Delete(marked);
}

Task<Reconciled> Reservations::Delete(Meta reservation) {
  const Written reply = co_await context_.caches.pods.Delete(reservation);
  if (reply.ok()) context_.metrics.Count(kReservationsDeleted);
  if (!reply.ok() && !reply.not_found()) co_return Fail(reply.Outcome("deleting reservation"));
  co_return Next::After(kReservationPoll);
}

Task<Reconciled> Reservations::ClearMark(Meta reservation) {
  const Written reply = co_await context_.caches.pods.Patch(
      MetadataPatch::For(reservation).Annotate(keys::kDraining, std::nullopt));
  co_return reply.Outcome("unmarking reservation").map([] { return Next::After(kReservationPoll); });
}

// Reservations are pods, so the watch that shows our write has shown all that came before it. LISTs by label
// read every pod in the cluster at the server, and are only for when the watch is late.
Task<Result<>> Reservations::SeePodsAsOf(Version version, std::string node, std::string group) {
  Cache<Pod>& pods = context_.caches.pods;
  if (co_await pods.CatchUp(version, pods.Patience())) co_return Result<>();
  const std::vector<std::string> queries{
      "labelSelector=" + UrlEscape(fmt::format("{}={}", keys::kGroup, group)), FurtherGroupQuery(group),
      "fieldSelector=" + UrlEscape("spec.nodeName=" + node)};
  for (const std::string& query : queries) {
    if (Result<> listed = co_await OfferList(context_.api, pods, query); !listed) co_return listed;
  }
  co_return Result<>();
}

Task<Result<>> Reservations::FenceMembers(std::string group) {
  for (const PodPtr& member : members_.Find(group)) {
    if (Result<> fenced = co_await Fence(context_.caches.pods, member->meta); !fenced) co_return fenced;
  }
  co_return Result<>();
}

// A reservation that went to a lost group keeps the name that it was made with.
std::string Reservations::FreeName(const std::string& node, const std::string& group) const {
  for (std::string seed = group;; seed += '+') {
    std::string name = ReservationName(node, seed);
    const PodPtr taken = context_.caches.pods.Find(KeyOf(context_.settings.reservation.ns, name));
    if (!taken || Reserves(taken, group)) return name;
  }
}

bool Reservations::Kept(const Pod& reservation) const {
  const Reservation& state = *reservation.reservation;
  const auto birth = births_.find(KeyOf(reservation.node, state.group));
  return keeping_probes_.contains(reservation.node) && reservation.alive() && state.closed &&
         !state.draining && !state.vacate && (birth == births_.end() || birth->second.failure.empty());
}

bool Reservations::InUse(const Pod& reservation) const {
  const std::string& group = reservation.reservation->group;
  if (const PodPtr current = context_.Current(reservation.meta); current && !Reserves(current, group))
    return true;  // By the lost group that it went to.
  const Gpu* gpu = context_.ledger.FindGpu(reservation.node, group);
  const auto here = [&reservation](const BindRequestPtr& request) {
    return request->node == reservation.node;
  };
  return (gpu != nullptr && !gpu->Idle()) ||
         std::ranges::any_of(context_.requests_by_group.Find(group), here);
}

// New groups go elsewhere for a while. The node's open groups, and its other new ones, are not held up.
void Reservations::GiveUp(const std::string& node, const std::string& group, std::string why) {
  births_[KeyOf(node, group)].failure = std::move(why);
  backoff_.Fail(node);
}

// A hold that lapses changes no object, so no event tells of it.
Task<> Reservations::SweepIdle() {
  for (;;) {
    co_await Sleep(context_.loop, kReservationPoll);
    for (const auto& book : context_.ledger.nodes()) {
      if (!book || book->idle_reservations == 0) continue;
      for (const Gpu& gpu : book->gpus) {
        if (gpu.Idle()) Review(book->name, gpu.id);
      }
    }
  }
}

}  // namespace allot
