#include "reconcilers/eviction/executor.h"

#include <algorithm>

#include "operator/codec/writes.h"
#include "reconcilers/eviction/causes.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

constexpr Metric kEvictions{"allot_evictions_total", "Pods evicted, by cause."};
constexpr Duration kRefusalMemory = 15s;

Task<Result<>> Evict(Context& context, Eviction eviction) {
  const Meta& pod = eviction.pod;
  const PodPtr before = context.Current(pod);
  // Not retried on 429, which here means that a disruption budget is used up.
  const ApiResponse reply = co_await context.api.CallOnce({.method = "POST",
                                                           .path = kPods.Path(pod.ns, pod.name) + "/eviction",
                                                           .body = EvictionJson(pod, eviction.grace)});
  co_await context.caches.pods.Fetch(pod.ns, pod.name);
  const PodPtr after = context.Current(pod);
  const bool reply_lost = reply.status == 0 || reply.status >= 500;
  if (!reply.ok() && !(reply_lost && (!after || after->meta.deleting)))
    co_return Fail("evicting pod {}: {}", pod.Key(), reply.Message());
  context.metrics.Count(kEvictions, {{"cause", std::string(eviction.cause)}});
  if (before && before->scheduling) {
    context.metrics.Count(kQueueEvictions,
                          {{"queue", before->scheduling->queue}, {"cause", std::string(eviction.cause)}});
  }
  context.events.Normal("Pod", pod, "Evicted", eviction.message);
  co_return Result<>();
}

bool HaveDraGpus(const Ledger& ledger, const std::set<std::string>& nodes) {
  return std::ranges::any_of(nodes, [&ledger](const std::string& node) {
    const NodeBook* book = ledger.FindNode(node);
    return book != nullptr && !book->dra_gpus.empty();
  });
}

}  // namespace

Task<Result<>> ExecutePlan(Context& context, Task<Result<>> catch_up, VictimsNow victims, Recheck recheck) {
  Result<> outcome = co_await catch_up;
  if (outcome) outcome = co_await context.elector.Confirm();
  if (!outcome) co_return outcome;
  const std::vector<Eviction> planned = victims();
  for (const Eviction& eviction : planned) {
    const auto same = [&eviction](const Eviction& other) { return other.pod.uid == eviction.pod.uid; };
    if (recheck == Recheck::kBeforeEach && &eviction != planned.data() &&
        std::ranges::none_of(victims(), same))
      continue;
    if (Result<> evicted = co_await Evict(context, eviction); !evicted) outcome = evicted;
  }
  co_return outcome;
}

Task<Result<>> RehearseEvictions(Context& context, Scope& scope, std::vector<PodPtr> pods) {
  for (const PodPtr& victim : pods) {
    const Meta& pod = victim->meta;
    const ApiResponse reply =
        co_await context.api.CallOnce({.method = "POST",
                                       .path = kPods.Path(pod.ns, pod.name) + "/eviction?dryRun=All",
                                       .body = EvictionJson(pod)});
    if (reply.ok() || reply.not_found() || reply.conflict())
      continue;  // The last, if its name is another's now.
    if (reply.status != 0) {
      context.cluster.immovable.insert(pod.uid);
      scope.Post([&context, uid = pod.uid] { context.cluster.immovable.erase(uid); }, kRefusalMemory);
    }
    co_return Fail("pod {} cannot be evicted: {}", pod.Key(), reply.Message());
  }
  co_return Result<>();
}

Task<Result<>> CatchUpWith(Context& context, std::set<std::string> nodes, std::set<std::string> namespaces,
                           MetadataPatch write) {
  Caches& caches = context.caches;
  if (Result<> read = co_await caches.RefreshQueues(); !read) co_return read;
  if (Result<> read = co_await caches.budgets.Refresh(); !read) co_return read;
  for (const std::string& node : nodes) {
    if (Result<> read = co_await caches.nodes.Fetch("", node); !read) co_return read;
  }
  for (const std::string& ns : namespaces) {
    if (Result<> read = co_await caches.quotas.FetchAllIn(ns); !read) co_return read;
  }
  if (Result<> synced = co_await SyncThrough(context, std::move(write)); !synced) co_return synced;
  // Any claim may have been given one of their devices, and no pod need show it yet.
  if (HaveDraGpus(context.ledger, nodes)) co_return co_await caches.claims.Refresh();
  co_return Result<>();
}

std::vector<Eviction> EvictionsOf(const std::vector<PodPtr>& pods, std::string_view cause,
                                  const std::string& message) {
  std::vector<Eviction> evictions;
  evictions.reserve(pods.size());
  for (const PodPtr& pod : pods) evictions.push_back({pod->meta, cause, message});
  return evictions;
}

void DeclareEvictionMetrics(Metrics& metrics) {
  for (const char* cause : kEvictionCauses) metrics.Declare(kEvictions, {{"cause", cause}});
}

}  // namespace allot
