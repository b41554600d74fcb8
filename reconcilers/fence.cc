#include "reconcilers/fence.h"

#include "operator/base/text.h"
#include "operator/codec/plan_codec.h"
#include "operator/model/keys.h"
#include "operator/placement/judge.h"

namespace allot {

Task<Result<>> Fence(Cache<Pod>& pods, Meta pod) {
  for (int conflicts = 0; conflicts < 4; ++conflicts) {
    const PodPtr seen = pods.Find(pod.Key());
    if (!seen || seen->meta.uid != pod.uid || !seen->NeedsFence()) co_return Result<>();
    MetadataPatch patch = MetadataPatch::IfUnchanged(seen->meta).Annotate(keys::kAttempt, std::nullopt);
    SetBinderLabels(patch, *seen, "", {});
    if (seen->untried) patch.Annotate(keys::kWake, "fenced");  // It has nothing to take off.
    const Written reply = co_await pods.Patch(patch);
    // Otherwise the pod has moved on, or the reply was lost, and it may be bound.
    if (reply.ok() || pods.Find(pod.Key()) == seen) co_return reply.Outcome("fencing pod");
  }
  co_return Fail("fencing pod {}: it keeps changing", pod.Key());
}

MetadataPatch FlagPatch(const Pod& pod, const Booking& booking, Loop& loop) {
  MetadataPatch patch = MetadataPatch::IfUnchanged(pod.meta);
  patch.Annotate(keys::kAttempt, AttemptJson(booking, FreshToken(loop)));
  patch.Annotate(keys::kWake, std::nullopt).Annotate(keys::kPlan, std::nullopt);
  SetBinderLabels(patch, pod, booking.node, DevicesOf(booking));
  return patch;
}

void SetBinderLabels(MetadataPatch& patch, const Pod& pod, const std::string& node,
                     std::span<const std::string> groups) {
  if (const std::string_view key = pod.backend()->node_label; !key.empty())
    patch.Label(key, IsLabelName(node) ? std::optional(node) : std::nullopt);
  if (!pod.UsesGroups() || !pod.sharing->request.pinned_group.empty()) return;
  const auto further = [](const std::string& group) { return std::string(keys::kGroupPrefix) + group; };
  for (const std::string& stale : pod.sharing->groups) patch.Label(further(stale), std::nullopt);
  // KAI's scheduler reads the further labels only if the plain one is there too.
  patch.Label(keys::kGroup, groups.empty() ? std::nullopt : std::optional(groups.front()));
  for (std::size_t i = 1; i < groups.size(); ++i) patch.Label(further(groups[i]), groups[i]);
}

Task<Result<>> SyncThrough(Context& context, MetadataPatch patch) {
  const Written reply =
      co_await context.caches.pods.Patch(patch.Annotate(keys::kWake, FreshToken(context.loop)));
  if (!reply.ok()) co_return reply.Outcome("writing to pod");
  if (!co_await context.caches.pods.CatchUp(reply.version, 1min))
    co_return Fail("the pod watch is over a minute late");
  co_return Result<>();
}

}  // namespace allot
