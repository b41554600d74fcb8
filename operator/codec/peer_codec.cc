#include "operator/codec/peer_codec.h"

namespace allot {
namespace {

// The API server has merged an affinity term's matchLabelKeys into its selector already.
PeerTerm ReadPeerTerm(JsonView term, const std::string& ns, const std::string& also = {}) {
  PeerTerm read{.namespaces = term["namespaces"].Strings(),
                .topology_key = term["topologyKey"].Str(),
                .digest = std::hash<std::string>{}(ns + term.Dump() + also)};
  if (const JsonView selector = term["labelSelector"]) read.labels = ReadSelector(selector);
  if (const JsonView selector = term["namespaceSelector"]) read.namespace_labels = ReadSelector(selector);
  if (read.namespaces.empty() && !read.namespace_labels) read.namespaces = {ns};
  return read;
}

std::vector<PeerTerm> ReadRequired(JsonView affinity, const std::string& ns) {
  std::vector<PeerTerm> terms;
  for (const JsonView term : affinity["requiredDuringSchedulingIgnoredDuringExecution"].Items())
    terms.push_back(ReadPeerTerm(term, ns));
  return terms;
}

SpreadRule ReadSpreadRule(JsonView constraint, const PodView& view, const std::string& ns) {
  Selector own;
  std::string values;
  for (const JsonView key : constraint["matchLabelKeys"].Items()) {
    const JsonView value = view.labels[key.View()];
    if (value) own.requirements.push_back({key.Str(), Selector::Operator::kIn, {value.Str()}});
    values += value.Dump();
  }
  SpreadRule rule{.term = ReadPeerTerm(constraint, ns, values),
                  .max_skew = constraint["maxSkew"].IntUpTo(kMillion),
                  .min_domains = constraint["minDomains"].IntUpTo(kMillion),
                  .honors_affinity = constraint["nodeAffinityPolicy"].View() != "Ignore",
                  .honors_taints = constraint["nodeTaintsPolicy"].View() == "Honor"};
  if (!rule.term.labels) return rule;
  std::vector<Selector::Requirement>& requirements = rule.term.labels->requirements;
  requirements.insert(requirements.end(), own.requirements.begin(), own.requirements.end());
  if (requirements.empty()) rule.term.labels.reset();  // Here, unlike elsewhere, that counts no pod.
  return rule;
}

}  // namespace

std::shared_ptr<const PeerRules> ReadPeerRules(const PodView& view, const Pod& pod) {
  const JsonView affinity = view.spec["affinity"];
  PeerRules rules{.anti_affinity = ReadRequired(affinity["podAntiAffinity"], pod.meta.ns)};
  for (const ContainerView& container : view.containers) {
    for (const JsonView port : container.json["ports"].Items()) {
      const int number = port["hostPort"].IntUpTo(kMillion);
      if (number == 0 || container.kind == ContainerKind::kInit) continue;
      rules.ports.push_back({port["hostIP"].View() == "0.0.0.0" ? "" : port["hostIP"].Str(),
                             port["protocol"] ? port["protocol"].Str() : "TCP", number});
    }
  }
  if (!pod.bound()) {
    rules.affinity = ReadRequired(affinity["podAffinity"], pod.meta.ns);
    for (const JsonView constraint : view.spec["topologySpreadConstraints"].Items()) {
      if (constraint["whenUnsatisfiable"].View() != "ScheduleAnyway")
        rules.spread.push_back(ReadSpreadRule(constraint, view, pod.meta.ns));
    }
  }
  if (rules == PeerRules()) return nullptr;
  // A workload's pods are created and listed in a row, and can share one copy.
  thread_local std::shared_ptr<const PeerRules> last;
  if (!last || *last != rules) last = std::make_shared<const PeerRules>(std::move(rules));
  return last;
}

}  // namespace allot
