#include "operator/explain/node_filter.h"

#include <algorithm>

#include "operator/model/pod_view.h"

namespace allot::inspect {
namespace {

constexpr std::string_view kCordonTaint = "node.kubernetes.io/unschedulable";

Taint ReadTaint(JsonView taint) { return {taint["key"].Str(), taint["value"].Str(), taint["effect"].Str()}; }

NodeWishes::Term ReadTerm(JsonView term) {
  NodeWishes::Term read{.labels = ReadSelector(term)};
  for (const JsonView field : term["matchFields"].Items()) {
    const auto op =
        field["operator"].View() == "NotIn" ? Selector::Operator::kNotIn : Selector::Operator::kIn;
    read.fields.requirements.push_back({field["key"].Str(), op, field["values"].Strings()});
  }
  return read;
}

bool Tolerates(const NodeWishes& pod, const Taint& taint) {
  return std::ranges::any_of(pod.tolerations, [&taint](const NodeWishes::Toleration& toleration) {
    const Taint& named = toleration.taint;
    return (named.key.empty() || named.key == taint.key) &&
           (toleration.any_value || named.value == taint.value) &&
           (named.effect.empty() || named.effect == taint.effect);
  });
}

bool MatchesAffinity(const NodeWishes& pod, const NodeTraits& node) {
  return pod.affinity.empty() || std::ranges::any_of(pod.affinity, [&node](const NodeWishes::Term& term) {
           const bool empty = term.labels.requirements.empty() && term.fields.requirements.empty();
           return !empty && term.labels.Matches(node.labels) && term.fields.Matches(node.fields);
         });
}

Exclusion ExclusionBy(const Taint& taint) {
  if (taint.key == kCordonTaint) return {"the node is cordoned", "kubectl uncordon"};
  const std::string text =
      fmt::format("{}{}{}:{}", taint.key, taint.value.empty() ? "" : "=", taint.value, taint.effect);
  return {fmt::format("taint {} is not tolerated", text),
          fmt::format("tolerate the taint {}, to run on", text)};
}

}  // namespace

NodeTraits ReadNodeTraits(JsonView node) {
  NodeTraits traits{.labels = ReadLabels(node["metadata"]["labels"])};
  traits.fields.Add("metadata.name", node["metadata"]["name"].View());
  for (const JsonView taint : node["spec"]["taints"].Items()) {
    if (taint["effect"].View() != "PreferNoSchedule") traits.taints.push_back(ReadTaint(taint));
  }
  if (node["spec"]["unschedulable"].IsTrue() &&
      std::ranges::count(traits.taints, kCordonTaint, &Taint::key) == 0) {
    traits.taints.push_back({std::string(kCordonTaint), "", "NoSchedule"});
  }
  return traits;
}

NodeWishes ReadNodeWishes(JsonView pod_spec) {
  NodeWishes wishes;
  for (const auto& [key, value] : pod_spec["nodeSelector"].Fields()) {
    wishes.selector.requirements.push_back(
        {std::string(key), Selector::Operator::kIn, {value.IsString() ? value.Str() : value.Dump()}});
  }
  const JsonView required =
      pod_spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  for (const JsonView term : required["nodeSelectorTerms"].Items()) wishes.affinity.push_back(ReadTerm(term));
  for (const JsonView toleration : pod_spec["tolerations"].Items()) {
    wishes.tolerations.push_back({ReadTaint(toleration), toleration["operator"].View() == "Exists"});
  }
  return wishes;
}

std::vector<Exclusion> Exclusions(const NodeWishes& pod, const NodeTraits& node) {
  std::vector<Exclusion> found;
  for (const Selector::Requirement& wanted : pod.selector.requirements) {
    if (node.labels.Find(wanted.key) == wanted.values.front()) continue;
    const std::string label = wanted.key + "=" + wanted.values.front();
    found.push_back({fmt::format("nodeSelector {} does not match", label),
                     fmt::format("drop {} from the nodeSelector, to run on", label)});
  }
  if (!MatchesAffinity(pod, node)) {
    found.push_back(
        {"the required node affinity does not match", "widen the required node affinity to take in"});
  }
  for (const Taint& taint : node.taints) {
    if (!Tolerates(pod, taint)) found.push_back(ExclusionBy(taint));
  }
  return found;
}

}  // namespace allot::inspect
