#include "operator/model/node_wishes.h"

#include <algorithm>

#include "operator/model/pod_view.h"

namespace allot {
namespace {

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

}  // namespace

bool NodeWishes::MatchesAffinity(const NodeTraits& node) const {
  return affinity.empty() || std::ranges::any_of(affinity, [&node](const Term& term) {
           const bool empty = term.labels.requirements.empty() && term.fields.requirements.empty();
           return !empty && term.labels.Matches(node.labels) && term.fields.Matches(node.fields);
         });
}

bool NodeWishes::Tolerates(const Taint& taint) const {
  return std::ranges::any_of(tolerations, [&taint](const Toleration& toleration) {
    const Taint& named = toleration.taint;
    return (named.key.empty() || named.key == taint.key) &&
           (toleration.any_value || named.value == taint.value) &&
           (named.effect.empty() || named.effect == taint.effect);
  });
}

bool NodeWishes::Tolerates(const NodeTraits& node) const {
  return std::ranges::all_of(node.taints, [this](const Taint& taint) { return Tolerates(taint); });
}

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
  wishes.digest = std::hash<std::string>{}(pod_spec["nodeSelector"].Dump() + required.Dump() +
                                           pod_spec["tolerations"].Dump());
  return wishes;
}

}  // namespace allot
