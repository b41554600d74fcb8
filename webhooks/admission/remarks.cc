#include "webhooks/admission/remarks.h"

#include <algorithm>
#include <array>
#include <deque>

#include "operator/base/text.h"
#include "operator/codec/pod_templates.h"
#include "operator/codec/reads.h"
#include "operator/explain/amount_text.h"
#include "operator/model/gang_spec.h"
#include "webhooks/admission/key_slips.h"
#include "webhooks/admission/known_queues.h"
#include "webhooks/admission/wiring.h"

namespace allot {
namespace {

using RemarkKind = ManifestRemark::Kind;

bool HasKeyOfOurs(JsonView metadata) {
  for (const JsonView map : {metadata["annotations"], metadata["labels"]}) {
    for (const auto& [key, value] : map.Fields()) {
      if (key.starts_with("allot.gpu/")) return true;
    }
  }
  return false;
}

// The match conditions of the chart's webhooks for new pods.
bool ComesToAdmission(const PodView& pod, std::string_view ns, const Surroundings& surroundings,
                      const Settings& settings) {
  if (HasKeyOfOurs(pod.metadata)) return true;
  const std::string_view scheduler = pod.spec["schedulerName"].View();
  if (settings.IsOurs(scheduler) || settings.Replaced(scheduler) != nullptr) return true;
  if (MayUseGpus(pod) && (surroundings.queue.labelled || MustComeThroughAllot(pod, ns, settings)))
    return true;
  const Backend backend =
      ParseBackend(surroundings.defaults.backend).value_or(settings.backend.value_or(Backend()));
  const Result<ParsedRequest> parsed = ParseRequest(pod, settings, backend);
  return !parsed || !parsed->request.asks.empty();
}

// In the first form that would do, or with the first refusal. Room is no part of it.
Result<Admitted> AdmitInAnyForm(const PodView& pod, std::string_view ns, const Surroundings& surroundings,
                                const Settings& settings) {
  const Result<std::vector<Backend>> backends = BackendsFor(pod, surroundings.defaults, settings);
  if (!backends) return Fail(backends);
  std::string refusal;
  for (const Backend backend : *backends) {
    Result<Admitted> form = AdmitPod(pod, ns, backend, surroundings, settings);
    // Which MIG instance it gets depends on the nodes.
    if (form && !(form->parsed.request.isolated() && backend->uses_groups)) {
      const Result<JsonPatch> wired =
          WirePod(pod, ns, *form, settings, surroundings.injection, form->UsesClaim() ? "share" : "");
      if (!wired) form = Fail(wired);
    }
    if (form) return form;
    if (refusal.empty()) refusal = form.error();
  }
  return Fail("{}", refusal);
}

class WorkloadReview {
 public:
  WorkloadReview(JsonView object, std::string_view ns, const GroupSizes& sizes,
                 const Surroundings& surroundings, const Settings& settings)
      : object_(object), ns_(ns), sizes_(sizes), surroundings_(surroundings), settings_(settings) {}

  std::vector<ManifestRemark> Run() && {
    const std::vector<PodTemplate> templates = ReadPodTemplates(object_);
    std::deque<JsonDocument> documents;
    std::vector<PodView> pods;
    for (const PodTemplate& made : templates) {
      pods.emplace_back(documents.emplace_back(made.pod(0)).root());
      Review(made, pods.back());
    }
    if (templates.empty() || templates.back().path.empty()) return std::move(remarks_);
    std::vector<std::string> warnings;
    for (const JsonView outer : {object_, object_["spec"]["jobTemplate"]})
      WarnOfOuterKeys(outer["metadata"], object_["kind"].View(), pods, templates.back().path, warnings);
    for (std::string& warning : warnings) Add({RemarkKind::kSlip, std::move(warning)});
    return std::move(remarks_);
  }

 private:
  void Add(ManifestRemark remark) {
    if (std::ranges::count(remarks_, remark) == 0) remarks_.push_back(std::move(remark));
  }

  void Review(const PodTemplate& made, const PodView& pod) {
    std::vector<std::string> warnings;
    WarnOfNearMisses(pod, warnings);
    for (std::string& warning : warnings) Add({RemarkKind::kSlip, std::move(warning), made.path});
    const Result<Admitted> admitted = CheckQuotes(pod).and_then([&] { return Admit(pod); });
    if (!admitted) return Add({RemarkKind::kRefusal, admitted.error(), made.path});
    for (const std::string& warning : admitted->warnings) {
      const bool of_backend = std::ranges::count(admitted->parsed.warnings, warning) > 0;
      Add({of_backend ? RemarkKind::kCaveat : RemarkKind::kSlip, warning, made.path});
    }
    CheckMinimum(made, pod, admitted->membership);
  }

  // The API server sees to this for its own kinds, but not in a file, nor for every CRD.
  [[nodiscard]] static Result<> CheckQuotes(const PodView& pod) {
    for (const JsonView map : {pod.annotations, pod.labels}) {
      for (const auto& [key, value] : map.Fields()) {
        if (value && !value.IsString())
          return Fail("the value of {} is not a string: write it in quotes, as {}", Quote(key),
                      Quote(value.Dump()));
      }
    }
    return {};
  }

  [[nodiscard]] Result<Admitted> Admit(const PodView& pod) const {
    if (ComesToAdmission(pod, ns_, surroundings_, settings_))
      return AdmitInAnyForm(pod, ns_, surroundings_, settings_);
    if (surroundings_.queue.name.empty() || !MayUseGpus(pod)) return Admitted{.untouched = true};
    // The policy allot-teams says the same.
    return Fail(
        "GPU pods of this namespace are in queue {}, so Allot must schedule them: set spec.schedulerName to "
        "allot, or have the namespace labelled {}={}",
        surroundings_.queue.name, keys::kQueue, surroundings_.queue.name);
  }

  // A gang does not wait for pods that come in turn, or in a later stage.
  void CheckMinimum(const PodTemplate& made, const PodView& pod, const Membership& membership) {
    const JsonView minimum = pod.annotations[keys::kMinMember];
    const auto size = sizes_.find(KeyOf(ns_, membership.name));
    if (made.path.empty() || made.replicas == 0 || size == sizes_.end() || CountIn(minimum) <= size->second ||
        settings_.scheduler != Settings::Scheduler::kAllot)
      return;
    const bool open = membership.marked && (membership.minimum.source.empty() ||
                                            membership.minimum.source != membership.minimum.workload);
    Add({RemarkKind::kSlip,
         fmt::format("{} is {}, but the group has only {} at a time, so none starts{}: lower it, or raise {}",
                     keys::kMinMember, Quote(minimum.View()), inspect::Counted(size->second, "pod"),
                     open ? " until others join " + Quote(membership.name) : "",
                     pod.labels["job-name"] ? "parallelism and completions" : "replicas"),
         made.path});
  }

  const JsonView object_;
  const std::string_view ns_;
  const GroupSizes& sizes_;
  const Surroundings& surroundings_;
  const Settings& settings_;
  std::vector<ManifestRemark> remarks_;
};

// A pod that shares a GPU, and leaves all else to its namespace.
constexpr std::string_view kPlainSharer =
    R"({"metadata": {"annotations": {"gpu-fraction": "0.5"}}, "spec": {"containers": [{"name": "main"}]}})";

void CheckNamespaceKeys(JsonView metadata, std::vector<ManifestRemark>& remarks) {
  constexpr std::array kAnnotations{keys::kEnforce, keys::kIdleTimeout, keys::kIsolation,
                                    keys::kTopologyRequired, keys::kTopologyPreferred};
  for (const bool label : {false, true}) {
    for (const auto& [key, value] : metadata[label ? "labels" : "annotations"].Fields()) {
      if (!key.starts_with("allot.gpu/")) continue;
      const JsonView overriding = metadata["labels"][key];
      std::string cause;
      if (key == keys::kQueue || key == keys::kBackend) {
        if (overriding && overriding.View() != value.View())
          cause = "the label of that name says " + Quote(overriding.View());
      } else if (std::ranges::count(kAnnotations, key) == 0) {
        cause = "Allot reads no such key on a namespace";
      } else if (label && !metadata["annotations"][key]) {
        cause = "it must be an annotation";
      }
      if (cause.empty()) continue;
      remarks.push_back({RemarkKind::kSlip, fmt::format("{} {} has no effect: {}",
                                                        label ? "label" : "annotation", Quote(key), cause)});
    }
  }
}

}  // namespace

std::string ManifestRemark::Text() const {
  if (path.empty()) return message;
  return fmt::format("{}: {}{}", path, kind == Kind::kRefusal ? "its pods will be refused: " : "", message);
}

void CountGroups(JsonView object, std::string_view ns, GroupSizes& sizes) {
  for (const PodTemplate& made : ReadPodTemplates(object)) {
    const JsonDocument pod(made.pod(0));
    const bool countable = made.pace == PodTemplate::Pace::kAtOnce && made.stage == 0;
    sizes[KeyOf(ns, ReadMembership(PodView(pod.root()), ns).name)] +=
        countable ? made.replicas : kLargestGang;
  }
}

std::vector<ManifestRemark> RemarksOnWorkload(JsonView object, std::string_view ns, const GroupSizes& sizes,
                                              const Surroundings& surroundings, const Settings& settings) {
  return WorkloadReview(object, ns, sizes, surroundings, settings).Run();
}

std::vector<ManifestRemark> RemarksOnNamespace(JsonView object, const KnownQueues* queues,
                                               const Settings& settings) {
  std::vector<ManifestRemark> remarks;
  if (!HasKeyOfOurs(object["metadata"])) return remarks;
  CheckNamespaceKeys(object["metadata"], remarks);
  const Namespace ns = ReadNamespace(object);
  const Surroundings surroundings = SurroundingsOf(ns, settings);
  const JsonDocument pod(kPlainSharer);
  if (const auto admitted = AdmitInAnyForm(PodView(pod.root()), ns.meta.name, surroundings, settings);
      !admitted) {
    remarks.push_back({RemarkKind::kRefusal, "its sharing pods will be refused: " + admitted.error()});
    return remarks;
  }
  const auto& [queue, labelled] = ns.queue;
  if (queue.empty()) return remarks;
  if (settings.scheduler != Settings::Scheduler::kAllot) {
    remarks.push_back({RemarkKind::kSlip, fmt::format("{} has no effect with scheduler kai", keys::kQueue)});
    return remarks;
  }
  if (queues != nullptr && queues->empty() && queue != kDefaultQueue) {
    remarks.push_back({RemarkKind::kSlip, fmt::format("queue {} does not exist, and until some Queue does, "
                                                      "nothing is rationed",
                                                      Quote(queue))});
  } else if (const auto objection =
                 queues != nullptr ? queues->Objection(queue, ns.meta.name) : std::nullopt) {
    remarks.push_back({RemarkKind::kSlip, "its pods will wait: " + *objection});
  }
  if (!labelled && !settings.all_gpu_pods.enabled) {
    remarks.push_back(
        {RemarkKind::kCaveat,
         fmt::format("its pods that ask another scheduler for whole GPUs will be refused: label it "
                     "{}={}, and they are moved to Allot instead",
                     keys::kQueue, queue)});
  }
  return remarks;
}

}  // namespace allot
