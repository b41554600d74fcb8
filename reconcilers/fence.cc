#include "reconcilers/fence.h"

#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {

Task<Result<>> Fence(Api& api, Cache<Pod>& pods, Meta pod) {
  for (int conflicts = 0; conflicts < 4; ++conflicts) {
    const PodPtr seen = pods.Find(pod.Key());
    if (!seen || seen->meta.uid != pod.uid || seen->bound() || !seen->has_attempt) co_return Result<>();
    MetadataPatch patch = MetadataPatch::IfUnchanged(seen->meta).Annotate(keys::kAttempt, std::nullopt);
    SetBinderLabels(patch, *seen, "", {});
    const ApiResponse reply = co_await api.Patch(kPods.Path(pod.ns, pod.name), patch.Json());
    if (pods.Offer(reply) != 0) co_return Result<>();
    // The pod has moved on, or the reply was lost. Only a read can tell whether it is bound.
    if (Result<> read = co_await pods.Fetch(pod.ns, pod.name); !read) co_return read;
    if (pods.Find(pod.Key()) == seen) co_return Fail("fencing pod {}: {}", pod.Key(), reply.Message());
  }
  co_return Fail("fencing pod {}: it keeps changing", pod.Key());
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

Task<Result<>> SyncThrough(Api& api, Cache<Pod>& pods, Meta pod, MetadataPatch patch) {
  patch.Annotate(keys::kWake, FreshToken(api.loop()));
  const ApiResponse reply = co_await api.Patch(kPods.Path(pod.ns, pod.name), patch.Json());
  const Version written = pods.Offer(reply);
  if (written == 0) co_return Fail("writing to pod {}: {}", pod.Key(), reply.Message());
  if (!co_await pods.CatchUp(written, 1min)) co_return Fail("the pod watch is over a minute late");
  co_return Result<>();
}

}  // namespace allot
