#include "reconcilers/autoscaling/placeholders.h"

#include "operator/base/text.h"
#include "operator/codec/writes.h"
#include "operator/model/keys.h"
#include "operator/placement/decide.h"

namespace allot {
namespace {

constexpr Duration kPlaceholderAfter = 5s;  // Most pods have their place long before.

// Shares are added up only if the node that is bought for one would serve the other.
std::string KindOfDemand(const Pod& pod) {
  const GpuFilter& models = pod.scheduling->models;
  return fmt::format("{} {} {} {} {}", pod.group_key.empty() ? pod.meta.ns : pod.group_key,
                     Join(models.allowed, ","), Join(models.denied, ","),
                     pod.sharing->request.asks.front().memory.mib, pod.scheduling->wishes.digest);
}

std::set<std::string> ProductsAmong(const Cache<Node>& nodes) {
  std::set<std::string> products;
  nodes.ForEach([&products](const NodePtr& node) {
    if (const auto product = node->traits.labels.Find(keys::kGpuProduct)) products.emplace(*product);
  });
  return products;
}

}  // namespace

Placeholders::Placeholders(Context& context)
    : context_(context),
      existing_(context.caches.pods,
                [&ns = context.settings.autoscaling.ns](const Pod& pod) {
                  return pod.meta.ns == ns && pod.labels.Find("app") == "scaling-pod" &&
                                 pod.meta.name.starts_with("placeholder-")
                             ? std::vector{ns}
                             : std::vector<std::string>();
                }),
      scope_(context.loop) {
  scope_.Spawn(Run());
}

Task<> Placeholders::Run() {
  const std::string& ns = context_.settings.autoscaling.ns;
  for (;;) {
    co_await Sleep(context_.loop, 1s);
    std::map<std::string, PodPtr> missing = Wanted();
    for (const PodPtr& placeholder : existing_.Find(ns)) {
      if (missing.erase(placeholder->meta.name) > 0 || placeholder->meta.deleting) continue;
      co_await context_.caches.pods.Delete({ns, placeholder->meta.name, placeholder->meta.uid});
    }
    for (const auto& [name, pod] : missing) co_await Create(name, pod);
  }
}

// The shares of one workload are added up, so that ten tenths ask for one GPU and not ten.
std::map<std::string, PodPtr> Placeholders::Wanted() const {
  std::map<std::string, PodPtr> wanted;
  std::map<std::string, std::int64_t> spare;  // On the last GPU asked for, by workload.
  for (const auto& [uid, pod] : context_.cluster.pending()) {
    if (!pod->UsesGroups() || context_.ledger.Find(uid) != nullptr) continue;
    if (context_.loop.WallNow() - pod->meta.created < kPlaceholderAfter ||
        QueueObstacle(context_.cluster, *pod) != Reason::kFits)
      continue;
    const std::int64_t share = LeastPrice(context_.cluster, *pod).Of("gpu");
    if (const std::optional<Gang> gang = context_.cluster.GangOf(*pod);
        gang && std::ssize(*gang->members) + gang->succeeded < gang->min_member)
      continue;

    const Ask& ask = pod->sharing->request.asks.front();
    std::int64_t& room = spare[KindOfDemand(*pod)];
    if (ask.count == 1 && !pod->spread && share <= room) {
      room -= share;
    } else {
      wanted["placeholder-" + uid] = pod;
      room = kMillion - share / ask.count;
    }
  }
  return wanted;
}

Task<> Placeholders::Create(std::string name, PodPtr pod) {
  ApiResponse reply = co_await context_.api.Get(kPods.Path(pod->meta.ns, pod->meta.name));
  if (reply.ok()) {
    std::string body = PlaceholderJson(name, JsonDocument(reply.body).root(), *pod,
                                       ProductsAmong(context_.caches.nodes), context_.settings);
    reply = co_await context_.caches.pods.Create(context_.settings.autoscaling.ns, name, std::move(body));
  }
  if (reply.refused()) context_.events.Warning("Pod", pod->meta, "PlaceholderFailed", reply.Message());
}

}  // namespace allot
