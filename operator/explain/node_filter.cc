#include "operator/explain/node_filter.h"

#include <fmt/core.h>

namespace allot::inspect {
namespace {

Exclusion ExclusionBy(const Taint& taint, bool with_value) {
  if (taint.key == kCordonTaint) return {"the node is cordoned", "kubectl uncordon"};
  const std::string text = fmt::format(
      "{}{}:{}", taint.key, with_value && !taint.value.empty() ? "=" + taint.value : "", taint.effect);
  return {fmt::format("taint {} is not tolerated", text),
          fmt::format("tolerate the taint {}, to run on", text)};
}

}  // namespace

std::vector<Exclusion> Exclusions(const NodeWishes& pod, const NodeTraits& node, bool with_taint_values) {
  std::vector<Exclusion> found;
  for (const Selector::Requirement& wanted : pod.selector.requirements) {
    if (node.labels.Find(wanted.key) == wanted.values.front()) continue;
    const std::string label = wanted.key + "=" + wanted.values.front();
    found.push_back({fmt::format("nodeSelector {} does not match", label),
                     fmt::format("drop {} from the nodeSelector, to run on", label)});
  }
  if (!pod.MatchesAffinity(node)) {
    found.push_back(
        {"the required node affinity does not match", "widen the required node affinity to take in"});
  }
  for (const Taint& taint : node.taints) {
    if (!pod.Tolerates(taint)) found.push_back(ExclusionBy(taint, with_taint_values));
  }
  return found;
}

}  // namespace allot::inspect
