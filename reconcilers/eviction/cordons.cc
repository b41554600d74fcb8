#include "reconcilers/eviction/cordons.h"

#include <algorithm>
#include <set>

#include "operator/codec/cordon_codec.h"
#include "reconcilers/eviction/executor.h"

namespace allot {
namespace {

constexpr Duration kDrainPoll = 2s;  // For a share that was still being bound.

bool IsOnGpu(const NodeBook& book, const Booking& booking, std::string_view name) {
  const auto named = [name](const std::string& uuid) { return NamesGpu(name, uuid); };
  if (!booking.Uuids().empty()) return std::ranges::any_of(booking.Uuids(), named);
  return std::ranges::any_of(
      book.gpus, [&](const Gpu& gpu) { return booking.HasGrantOn(gpu.id) && named(gpu.device.uuid); });
}

}  // namespace

Cordons::Cordons(Context& context)
    : context_(context),
      queue_(context.loop, "cordons", 4, [this](std::string node) { return Reconcile(std::move(node)); }),
      subscription_(context.caches.nodes.Subscribe([this](const NodePtr& before, const NodePtr& after) {
        if (!after) return;
        Announce(before.get(), *after);
        if (!after->cordoned.empty()) queue_.Add(after->meta.name);
      })) {}

// A fault closes a GPU too, and has an event of its own. The time is in each message because the recorder
// drops a repeat, and a GPU may be cordoned again soon after it was opened.
void Cordons::Announce(const Node* before, const Node& after) {
  const auto now = [this] { return FormatTime(context_.loop.WallNow()); };
  for (const std::string& gpu : after.cordoned) {
    if (IsFaulty(after, gpu) || (before != nullptr && IsCordoned(*before, gpu))) continue;
    const std::string message = fmt::format("GPU {} on node {} is cordoned as of {}, and takes no new shares",
                                            Quote(gpu), after.meta.name, now());
    context_.events.Normal("Node", after.meta, "GPUCordoned", message);
    for (const Booking* share : SharesOn(after.meta.name, {gpu}))
      context_.events.Normal("Pod", share->pod->meta, "GPUCordoned", message);
  }
  if (before == nullptr) return;
  for (const std::string& gpu : before->cordoned) {
    const auto same = [&gpu](const std::string& name) { return NamesGpu(name, gpu) || NamesGpu(gpu, name); };
    if (IsFaulty(*before, gpu) || std::ranges::any_of(after.cordoned, same)) continue;
    context_.events.Normal(
        "Node", after.meta, "GPUUncordoned",
        fmt::format("GPU {} on node {} is open again as of {}", Quote(gpu), after.meta.name, now()));
  }
}

Task<Reconciled> Cordons::Reconcile(std::string node) {
  const NodePtr seen = context_.caches.nodes.Find(node);
  if (!seen) co_return Next::OnChange();
  const std::vector<const Booking*> cordoned = SharesOn(node, seen->cordoned);
  if (cordoned.empty()) co_return Next::OnChange();

  // The read says nothing of a pod that is bound after it.
  std::set<std::string> bound;
  for (const Booking* share : cordoned) {
    if (share->stage == Stage::kBound) bound.insert(share->pod->meta.uid);
  }
  std::vector<std::string> drained;
  const Result<> outcome = co_await ExecutePlan(context_, ReadDrains(node, drained), [&] {
    std::vector<PodPtr> victims;
    for (const Booking* share : SharesOn(node, drained)) {
      if (bound.contains(share->pod->meta.uid)) victims.push_back(share->pod);
    }
    return EvictionsOf(victims, "gpu-drain",
                       fmt::format("Evicted because its GPU is named in the annotation {} of node {}",
                                   kDrainAnnotation, node));
  });
  const std::vector<const Booking*> left = SharesOn(node, drained);
  if (outcome) co_return left.empty() ? Next::OnChange() : Next::After(kDrainPoll);
  const std::string message = fmt::format(
      "A drained GPU of node {} is not empty yet: an eviction was refused, as by a disruption budget", node);
  if (!left.empty()) context_.events.Warning("Node", seen->meta, "GPUDrainBlocked", message);
  for (const Booking* share : left)
    context_.events.Warning("Pod", share->pod->meta, "GPUDrainBlocked", message);
  co_return Fail(outcome);
}

Task<Result<>> Cordons::ReadDrains(std::string node, std::vector<std::string>& drained) {
  const ApiResponse reply = co_await context_.api.Get(kNodes.Path("", node));
  if (!reply.ok() && !reply.absent()) co_return Fail("reading node {}: {}", node, reply.Message());
  context_.caches.nodes.Offer(reply);
  const JsonDocument object(reply.body);
  drained = ReadDrainedGpus(object["metadata"]["annotations"]);
  co_return Result<>();
}

// Another binder's shares, like a pod's own claims, are placed with no regard for a cordon. Evicting those
// would only have them come back.
std::vector<const Booking*> Cordons::SharesOn(const std::string& node,
                                              const std::vector<std::string>& gpus) const {
  std::vector<const Booking*> shares;
  const NodeBook* book = context_.ledger.FindNode(node);
  if (book == nullptr || !book->node) return shares;
  for (const Booking* booking : book->bookings) {
    const Pod& pod = *booking->pod;
    if (!pod.sharing || !pod.alive() || booking->stage < Stage::kRequested) continue;
    const bool ours = pod.sharing->wired || context_.settings.scheduler == Settings::Scheduler::kKai;
    const auto holds = [&](const std::string& gpu) {
      return IsOnGpu(*book, *booking, gpu) &&
             std::ranges::any_of(book->node->cordoned, [&](const auto& name) { return NamesGpu(gpu, name); });
    };
    if (ours && std::ranges::any_of(gpus, holds)) shares.push_back(booking);
  }
  return shares;
}

}  // namespace allot
