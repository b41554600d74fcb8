#include "reconcilers/leader.h"

#include "operator/base/log.h"
#include "operator/codec/plan_codec.h"
#include "operator/model/keys.h"
#include "reconcilers/fence.h"
#include "reconcilers/queue/queue_statuses.h"

namespace allot {
namespace {

constexpr std::size_t kFencers = 16;
// Beyond those that the workers have in hand.
constexpr std::size_t kMostBacklog = 48;

// Adds the pod's room to `unfenced` if it can be read but not written.
Task<Result<>> FenceOrNote(Services services, Meta pod, std::vector<Booking>& unfenced) {
  Cache<Pod>& pods = services.caches.pods;
  const Result<> fenced = co_await Fence(pods, pod);
  if (fenced) co_return fenced;
  const ApiResponse read = co_await services.api.Get(kPods.Path(pod.ns, pod.name));
  if (pods.Offer(read) == 0) co_return fenced;
  log::Warning("keeping the room of a pod that cannot be fenced", {{"error", fenced.error()}});
  const JsonDocument object(read.body);
  const PodPtr current = pods.Find(pod.Key());
  if (!current || current->meta.uid != pod.uid) co_return Result<>();
  if (auto booking = ReadAttempt(object["metadata"]["annotations"][keys::kAttempt].View(), current))
    unfenced.push_back(*std::move(booking));
  co_return Result<>();
}

// Several of these share `pods`.
Task<> FenceEach(Services services, std::vector<Meta>& pods, std::vector<Booking>& unfenced,
                 std::function<void(bool)> done) {
  Loop& loop = services.api.loop();
  while (!pods.empty()) {
    const Meta pod = std::move(pods.back());
    pods.pop_back();
    for (int failures = 1;; ++failures) {
      const Result<> fenced = co_await FenceOrNote(services, pod, unfenced);
      if (fenced) break;
      log::Warning("cannot take over yet", {{"error", fenced.error()}});
      co_await Sleep(loop, Backoff(loop, failures, 50ms, 2s));
    }
  }
  loop.Post([done = std::move(done)] { done(true); });
}

}  // namespace

Task<std::vector<Booking>> TakeOver(Services services) {
  Caches& caches = services.caches;
  Loop& loop = services.api.loop();
  while (!co_await caches.pods.Refresh()) co_await Sleep(loop, 100ms);
  // What the last leader booked or bound is to count in full, however late these watches are.
  while (!co_await caches.requests.Refresh()) co_await Sleep(loop, 100ms);
  std::ignore = co_await caches.claims.Refresh();
  std::vector<Meta> attempted;
  caches.pods.ForEach([&attempted](const PodPtr& pod) {
    if (pod->NeedsFence()) attempted.push_back(pod->meta);
  });
  std::vector<Booking> unfenced;
  std::vector<Future<bool>> fencers(std::min(attempted.size(), kFencers));
  Scope scope(loop);
  for (const Future<bool>& done : fencers)
    scope.Spawn(FenceEach(services, attempted, unfenced, done.Resolver()));
  for (Future<bool>& done : fencers) co_await done;
  while (!caches.Synced()) co_await Sleep(loop, 20ms);
  co_return unfenced;
}

Leader::Leader(const Services& services, const std::vector<Booking>& unfenced)
    : context(services), binder(context, reservations, unfenced) {
  if (services.settings.autoscaling.enabled) placeholders.emplace(context);
  if (services.settings.Reads(Origin::kVolcano)) volcano_groups.emplace(context);
  scope.Spawn(KeepQueueStatuses(context));
}

bool Leader::IsBehind() const {
  return bind_calls.backlog() + binder.backlog() + reservations.backlog() > kMostBacklog;
}

}  // namespace allot
