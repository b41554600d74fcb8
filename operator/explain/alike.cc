#include "operator/explain/alike.h"

#include <fmt/core.h>

#include "operator/explain/amount_text.h"

namespace allot::inspect {

// Pods of one controller and revision come from one template. Without a controller, nothing says so.
std::string LikenessOf(const SeenPod& seen) {
  const Pod& pod = *seen.pod;
  const auto label = [&pod](std::string_view key) { return pod.labels.Find(key).value_or(""); };
  const std::string revision =
      fmt::format("{}{}{}", label("pod-template-hash"), label("controller-revision-hash"),
                  label("batch.kubernetes.io/controller-uid"));
  if (revision.empty() || !pod.bindable() || !pod.scheduling || !pod.claims.empty() ||
      pod.has_volume_claims || !pod.scheduling->plan.empty())
    return pod.meta.uid;
  return fmt::format("{} {} {} {} {} {} {} {}", pod.meta.ns, revision, pod.group_key, pod.role(),
                     pod.scheduling->queue, pod.priority, pod.scheduling->wishes.digest, RequestText(pod));
}

std::string AlikeExplainer::KeyFor(const SeenPod& seen) const {
  return snapshot_.requests.contains(seen.meta.Key()) ? seen.meta.uid : LikenessOf(seen);
}

Explanation AlikeExplainer::Explain(const SeenPod& seen) {
  const auto [known, first] = known_.try_emplace(KeyFor(seen));
  if (first) return known->second = inspect::Explain(snapshot_, seen, depth_);
  return AsOfAnother(known->second, seen.meta.Key());
}

Explanation AsOfAnother(Explanation explanation, std::string pod) {
  explanation.notes = {fmt::format("This was worked out for {}, which is like it.", explanation.pod)};
  explanation.pod = std::move(pod);
  return explanation;
}

}  // namespace allot::inspect
