#include "operator/preview/revision.h"

#include <algorithm>
#include <array>

#include "operator/codec/reads.h"
#include "operator/model/pod_view.h"
#include "webhooks/admission/pod_rules.h"

namespace allot::inspect {
namespace {

// They differ from pod to pod, or with the cluster's settings.
bool IsNotTheTemplates(std::string_view field) {
  constexpr std::array<std::string_view, 7> kFields{"pod-template-hash",
                                                    "statefulset.kubernetes.io/pod-name",
                                                    "apps.kubernetes.io/pod-index",
                                                    "resourceClaimName",
                                                    "schedulingGates",
                                                    "terminationGracePeriodSeconds",
                                                    "priority"};
  return std::ranges::count(kFields, field) > 0 || IsStampedAnnotation(field);
}

// The server drops what is empty, and spells quantities its own way.
bool IsWithin(JsonView part, JsonView whole, bool of_amounts = false) {
  for (const auto& [field, value] : part.Fields()) {
    if (!IsNotTheTemplates(field) &&
        !IsWithin(value, whole[field], of_amounts || field == "resources" || field == "sizeLimit"))
      return false;
  }
  for (const JsonView item : part.Items()) {
    bool found = false;
    for (const JsonView other : whole.Items()) found = found || IsWithin(item, other, of_amounts);
    if (!found) return false;
  }
  if (!part || part.IsObject() || part.IsArray()) return true;
  const std::string text = part.Dump();
  if (!whole) return text == "false" || text == "0" || text == "\"\"";
  const auto amount = of_amounts ? ParseQuantity(part.Scalar(), Scale::kThousandths) : std::nullopt;
  return text == whole.Dump() || (amount && amount == ParseQuantity(whole.Scalar(), Scale::kThousandths));
}

bool AskForTheSame(const Pod& a, const Pod& b) {
  const auto shares = [](const Pod& pod) {
    std::vector<std::tuple<int, Share, int>> asked;
    for (const Ask& ask : pod.sharing ? pod.sharing->request.asks : std::vector<Ask>())
      asked.emplace_back(ask.count, ask.memory, ask.cores);
    return asked;
  };
  return shares(a) == shares(b) && a.requests.gpus == b.requests.gpus && a.spread == b.spread &&
         a.scheduling->queue == b.scheduling->queue && a.scheduling->models == b.scheduling->models;
}

}  // namespace

bool IsOfSameTemplate(JsonView fresh, JsonView existing, const Settings& settings) {
  const PodView ours(fresh);
  const PodView theirs(existing);
  const NodeWishes wishes = ReadNodeWishes(ours.spec);
  const NodeWishes earlier = ReadNodeWishes(theirs.spec);
  const Pod made = ReadPod(fresh, settings, Schedulers::kAll);
  const Pod found = ReadPod(existing, settings, Schedulers::kAll);
  return IsWithin(ours.labels, theirs.labels) && IsWithin(ours.annotations, theirs.annotations) &&
         IsWithin(ours.spec, theirs.spec) && wishes.selector == earlier.selector &&
         wishes.affinity == earlier.affinity && made.scheduling && found.scheduling &&
         AskForTheSame(made, found);
}

}  // namespace allot::inspect
