#include "operator/codec/terms.h"

#include <algorithm>
#include <map>

#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "operator/codec/pod_group.h"
#include "operator/codec/topology_codec.h"
#include "operator/codec/workloads.h"
#include "operator/model/keys.h"
#include "operator/model/queue.h"

namespace allot {
namespace {

constexpr std::string_view kKaiDefaultQueue = "default-queue";

// The label or annotation of the topmost owner that has it, or else of the pod.
JsonView Inherited(const Lineage& lineage, std::string_view map, std::string_view key) {
  for (const JsonView owner : lineage.owners) {
    if (const JsonView value = owner["metadata"][map][key]) return value;
  }
  return lineage.pod["metadata"][map][key];
}

std::string FirstOf(std::initializer_list<std::string_view> names) {
  return std::string(*std::ranges::find_if_not(names, &std::string_view::empty));
}

Terms VolcanoTerms(const Lineage& lineage) {
  const PodView pod(lineage.pod);
  const std::string_view inherited =
      Inherited(lineage, "annotations", "scheduling.volcano.sh/queue-name").View();
  Terms terms{.queue = lineage.group ? FirstOf({lineage.group["spec"]["queue"].View(), kDefaultQueue})
                                     : FirstOf({ReadQueueName(pod), inherited, lineage.namespace_queue,
                                                kDefaultQueue})};
  if (!lineage.group || IsAutomaticGroup(lineage.group))
    terms.min_member = CountIn(Inherited(lineage, "annotations", "scheduling.volcano.sh/group-min-member"));
  for (const std::string_view map : {"labels", "annotations"}) {
    if (const JsonView mark = lineage.group["metadata"][map]["volcano.sh/preemptable"])
      terms.preemptible = Lower(Trim(mark.View())) == "true";
  }
  return terms;
}

// KAI's chart installs these classes, and may have taken them away again.
std::int32_t KaiPriority(const Lineage& lineage, const PriorityLookup& value_of) {
  static const std::map<std::string, std::int32_t, std::less<>> kShipped{
      {"train", 50}, {"build-preemptible", 75}, {"build", 100}, {"inference", 125}};
  const std::string_view top = lineage.owners.empty() ? "" : lineage.owners.front()["kind"].View();
  std::vector<std::string> classes = ClassesNamedBy(lineage, Origin::kKai);
  classes.emplace_back(top == "Deployment" || top == "Service" ? "inference"
                       : top == "Notebook"                     ? "build"
                                                               : "train");
  const auto first = std::ranges::find_if(
      classes, [&](const std::string& name) { return value_of(name) || kShipped.contains(name); });
  return value_of(*first) ? *value_of(*first) : kShipped.at(*first);
}

std::string_view KaiMark(const Lineage& lineage) {
  const JsonView given = lineage.group["spec"]["preemptibility"];
  return (given ? given : Inherited(lineage, "labels", "kai.scheduler/preemptibility")).View();
}

Terms KaiTerms(const Lineage& lineage, const PriorityLookup& value_of) {
  constexpr std::int32_t kLeastProtected = 100;
  const JsonView spec = lineage.group["spec"];
  const std::int32_t priority = KaiPriority(lineage, value_of);
  const std::string_view mark = KaiMark(lineage);
  Terms terms{
      .queue = FirstOf({spec["queue"].View(), Inherited(lineage, "labels", "kai.scheduler/queue").View(),
                        Inherited(lineage, "labels", "project").View(), kKaiDefaultQueue}),
      .priority = priority,
      .preemptible = mark == "preemptible" || (mark != "non-preemptible" && priority < kLeastProtected)};
  if (!lineage.owners.empty() && lineage.owners.front()["kind"].View() == "Job")
    terms.min_member =
        CountIn(lineage.owners.front()["metadata"]["annotations"]["kai.scheduler/batch-min-member"]);
  return terms;
}

}  // namespace

std::optional<Terms> ReadTerms(const PodView& pod) {
  const JsonView text = pod.annotations[keys::kTerms];
  if (!text) return std::nullopt;
  const JsonDocument json(text.View());
  Terms terms{.queue = json["queue"].Str(),
              .min_member = json["minMember"].IntUpTo(kMillion),
              .topology = {json["topologyRequired"].Str(), json["topologyPreferred"].Str()},
              .under_kueue = json["underKueue"].IsTrue(),
              .regrouped = json["regrouped"].IsTrue()};
  if (const auto priority = json["priority"].Int()) terms.priority = static_cast<std::int32_t>(*priority);
  if (json["preemptible"]) terms.preemptible = json["preemptible"].IsTrue();
  return terms;
}

std::string TermsJson(const Terms& terms) {
  Json json{{"queue", terms.queue}};
  if (terms.priority) json["priority"] = *terms.priority;
  if (terms.preemptible) json["preemptible"] = *terms.preemptible;
  if (terms.min_member > 0) json["minMember"] = terms.min_member;
  if (!terms.topology.required.empty()) json["topologyRequired"] = terms.topology.required;
  if (!terms.topology.preferred.empty()) json["topologyPreferred"] = terms.topology.preferred;
  if (terms.under_kueue) json["underKueue"] = true;
  if (terms.regrouped) json["regrouped"] = true;
  return Dump(json);
}

std::vector<std::string> ClassesNamedBy(const Lineage& lineage, Origin origin) {
  std::vector names{lineage.group["spec"]["priorityClassName"].Str()};
  if (origin == Origin::kKai && !lineage.group) {
    names = {Inherited(lineage, "labels", "ray.io/priority-class-name").Str(),
             Inherited(lineage, "labels", "priorityClassName").Str(),
             lineage.pod["spec"]["priorityClassName"].Str()};
  }
  std::erase(names, "");
  return names;
}

Terms TermsOf(const Lineage& lineage, Origin origin, const PriorityLookup& value_of) {
  Terms terms = origin == Origin::kKai ? KaiTerms(lineage, value_of) : VolcanoTerms(lineage);
  for (const std::string& name : ClassesNamedBy(lineage, origin)) {
    if (!terms.priority) terms.priority = value_of(name);
  }
  const std::optional<Terms> admitted = ReadTerms(PodView(lineage.pod));
  if (admitted && admitted->under_kueue &&
      terms.queue == (origin == Origin::kKai ? kKaiDefaultQueue : kDefaultQueue)) {
    terms.queue = kKueueQueue;
    terms.under_kueue = true;
    // That queue may have no quota, outside which nothing starts that cannot be evicted.
    if (origin == Origin::kKai && KaiMark(lineage).empty()) terms.preemptible = true;
  }
  terms.regrouped = IsAutomaticGroup(lineage.group);
  for (const JsonView owner : lineage.owners) {
    if (terms.topology.empty()) terms.topology = ReadTopology(owner["metadata"]["annotations"]);
  }
  if (const JsonView ours = lineage.pod["metadata"]["labels"][keys::kQueue]; !ours.View().empty())
    terms.queue = ours.Str();
  return terms;
}

std::string AdoptionJson(JsonView pod, const Terms& terms, int started_with) {
  const Meta meta = ReadMeta(pod);
  Json patch{{"metadata", Preconditions(meta.uid, meta.version)}};
  Json& annotations = patch["metadata"]["annotations"] = {{keys::kTerms, TermsJson(terms)}};
  if (started_with > 0) annotations[std::string(keys::kStartedWith)] = std::to_string(started_with);
  if (terms.regrouped) {
    const std::string name = ReadMembership(PodView(pod), meta.ns, terms.regrouped).name;
    annotations[std::string(keys::kPodGroupKey)] = name.empty() ? Json() : Json(KeyOf(meta.ns, name));
  }
  Json& gates = patch["spec"]["schedulingGates"];
  for (const JsonView gate : pod["spec"]["schedulingGates"].Items()) {
    if (std::ranges::count(kPredecessors, gate["name"].View(), &Predecessor::gate) == 0)
      gates.push_back(Copy(gate));
  }
  return Dump(patch);
}

}  // namespace allot
