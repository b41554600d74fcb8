#include "webhooks/admission/pod_rules.h"

#include <algorithm>
#include <array>

#include "operator/backends/share_values.h"
#include "operator/base/digest.h"
#include "operator/base/text.h"
#include "operator/placement/fit.h"
#include "webhooks/admission/key_slips.h"
#include "webhooks/admission/pod_limits.h"
#include "webhooks/admission/pod_queue.h"

namespace allot {
namespace {

constexpr std::array kOperatorAnnotations{
    keys::kPodGroupKey,   keys::kWiredFor,         keys::kAttempt,       keys::kWake,
    keys::kPlan,          keys::kDevices,          keys::kGangFinishing, keys::kReceivedType,
    keys::kPredictedNuma, keys::kBoundPreemptible, keys::kTerms,         keys::kStartedWith,
    keys::kSpare,         keys::kAsWritten,        keys::kLentBy,        keys::kMoved,
    kDefaultsStamp};

bool UnderKai(const Settings& settings) { return settings.scheduler == Settings::Scheduler::kKai; }

// Nothing for `auto`.
Result<std::optional<Backend>> NamedBackend(const PodView& pod, std::string_view namespace_backend,
                                            const Settings& settings) {
  const JsonView own = pod.annotations[keys::kBackend];
  if (!own && namespace_backend.empty()) return settings.backend;
  const std::string_view name = own ? Trim(own.View()) : namespace_backend;
  const std::optional<Backend> backend = ParseBackend(name);
  if (UnderKai(settings) ? backend == Backend() : backend || name == "auto") return backend;
  std::vector<std::string> names;
  for (const Backend known : Backends()) names.emplace_back(known->name);
  return Fail("{} on the {} is {}: it must be {}", keys::kBackend, own ? "pod" : "namespace", Quote(name),
              UnderKai(settings) ? "reservation, with scheduler kai" : Join(names, ", ") + " or auto");
}

// kube-scheduler's DRA plugin would wait for ever for a share's claim. And where a DeviceClass stands for
// nvidia.com/gpu, it turns a pod that has HAMi's other resources beside that away from every node.
std::string_view SchedulerFor(const PodView& pod, const Admitted& admitted, const Surroundings& surroundings,
                              const Settings& settings) {
  const bool misread = admitted.shares() && surroundings.whole_gpus_by_dra &&
                       admitted.parsed.request.backend->count_resource == keys::kWholeGpu &&
                       pod.spec["resourceClaims"].Size() == 0;
  return admitted.UsesClaim() || misread ? kShareProfile : settings.SchedulerName();
}

// A pod that has been moved no longer names it, but may name one of its PodGroups.
const Predecessor* ReplacedFor(const PodView& pod, const Settings& settings) {
  if (const Predecessor* named = settings.Replaced(pod.spec["schedulerName"].View())) return named;
  for (const Predecessor* other : kPredecessors) {
    if (settings.Reads(other->origin) && pod.annotations[other->marker]) return other;
  }
  return nullptr;
}

bool ManagedByKueue(const PodView& pod) {
  return std::ranges::any_of(
      std::array{"queue-name", "managed", "podset", "workload", "local-queue-name", "pod-suspending-parent"},
      [&pod](std::string_view name) {
        const std::string key = fmt::format("kueue.x-k8s.io/{}", name);
        return pod.labels[key] || pod.annotations[key];
      });
}

bool AsksForSpread(const PodView& pod) {
  return pod.annotations[keys::kSpread].View() == "true" ||
         pod.annotations[keys::kVolcanoSpread].View() == "spread";
}

Result<> CheckGroupKeys(const PodView& pod, const Settings& settings, Admitted& admitted) {
  for (const keys::Key key : {keys::kSpread, keys::kPreemptible}) {
    const JsonView value = pod.annotations[key];
    if (value && value.View() != "true" && value.View() != "false")
      return Fail(R"({} is {}: it must be "true" or "false")", key, Quote(value.View()));
  }
  if (const JsonView minimum = pod.annotations[keys::kMinMember]) {
    if (const auto count = ParseInt(Trim(minimum.View())); !(count >= 1 && count <= kLargestGang)) {
      return Fail("{} is {}: it must be a whole number from 1 to {}", keys::kMinMember, Quote(minimum.View()),
                  kLargestGang);
    }
    if (admitted.membership.name.empty())
      return Fail("{} is {}, but the pod is in no group: add the label {}", keys::kMinMember,
                  Quote(minimum.View()), keys::kPodGroup);
    if (UnderKai(settings))
      admitted.warnings.push_back(fmt::format("{} has no effect with scheduler kai", keys::kMinMember));
  }
  if (!AsksForSpread(pod)) return {};
  if (UnderKai(settings))
    return Fail("device spread cannot be honoured with scheduler kai, which chooses the GPUs itself");
  if (admitted.membership.name.empty())
    admitted.warnings.push_back(
        fmt::format("device spread has no effect on a pod in no group: add the label {}", keys::kPodGroup));
  return {};
}

Result<> PinGroup(const PodView& pod, std::string_view ns, const Settings& settings, GpuRequest& request) {
  const JsonView name = pod.annotations[keys::kShareWith];
  if (!name) return {};
  const std::string_view obstacle =
      !IsLabelName(name.View())                  ? "it must be up to 63 letters, digits and inner \"-_.\""
      : request.asks.empty()                     ? "the pod must also ask for a share of a GPU"
      : UnderKai(settings)                       ? "it cannot be used with scheduler kai"
      : AsksForSpread(pod)                       ? "it cannot be combined with device spread"
      : request.asks.front().count > 1           ? "it cannot be used with several GPUs"
      : !request.backend->count_resource.empty() ? "it needs the reservation backend, or dra"
      : request.isolated()                       ? "it cannot be used with a MIG instance"
                                                 : "";
  if (!obstacle.empty()) return Fail("{} is {}: {}", keys::kShareWith, Quote(name.View()), obstacle);
  request.pinned_group = std::string(kPinnedGroupPrefix) + Sha256Hex(KeyOf(ns, name.View())).substr(0, 16);
  return {};
}

}  // namespace

bool MayUseGpus(const PodView& pod) {
  const auto has_gpus = [](const ContainerView& container) {
    for (const auto& [name, amount] : container.json["resources"]["limits"].Fields()) {
      const bool gpu = name.starts_with(keys::kWholeGpu) || name.starts_with(keys::kMigPrefix) ||
                       name.starts_with("volcano.sh/vgpu-") ||
                       name.starts_with("deviceclass.resource.kubernetes.io/");
      if (gpu && amount.Scalar() != "0") return true;
    }
    return false;
  };
  return pod.spec["resourceClaims"].Size() > 0 || AsksByAnnotation(pod) ||
         std::ranges::any_of(pod.containers, has_gpus);
}

bool MustComeThroughAllot(const PodView& pod, std::string_view ns, const Settings& settings) {
  const auto& [enabled, except] = settings.all_gpu_pods;
  return enabled && std::ranges::count(except, ns) == 0 && MayUseGpus(pod);
}

Surroundings SurroundingsOf(const Namespace& ns, const Settings& settings) {
  return {.defaults = ns.defaults, .queue = UnderKai(settings) ? NamespaceQueue() : ns.queue};
}

bool TakesOver(std::string_view scheduler, const Settings& settings) {
  return std::ranges::count(settings.take_over_schedulers, scheduler) > 0 ||
         settings.Replaced(scheduler) != nullptr;
}

Result<std::vector<Backend>> BackendsFor(const PodView& pod, const PodDefaults& defaults,
                                         const Settings& settings) {
  const Result<std::optional<Backend>> named = NamedBackend(pod, defaults.backend, settings);
  if (!named) return Fail(named);
  // An earlier pass may have put the request into its backend's words.
  if (const auto fixed = *named ? *named : ParseBackend(pod.annotations[keys::kWiredFor].View()))
    return std::vector{*fixed};
  const Result<ParsedRequest> parsed = ParseRequest(pod, settings, Backend());
  return parsed && !parsed->request.asks.empty() ? Backends() : std::vector{Backend()};
}

Result<Admitted> AdmitPod(const PodView& pod, std::string_view ns, Backend backend,
                          const Surroundings& surroundings, const Settings& settings) {
  const std::string_view named = pod.spec["schedulerName"].View();
  const std::string_view scheduler = named.empty() ? "default-scheduler" : named;
  const bool of_team = !surroundings.queue.name.empty();
  const bool compelled = MustComeThroughAllot(pod, ns, settings) || (of_team && MayUseGpus(pod));
  const bool ours = compelled || settings.IsOurs(scheduler) || TakesOver(scheduler, settings);
  const bool placed = !pod.spec["nodeName"].View().empty();
  if (compelled && placed) {
    return Fail(
        "spec.nodeName is {}: in this {} a pod that may use a GPU gets it from Allot's scheduler; remove "
        "nodeName, or use a nodeSelector",
        Quote(pod.spec["nodeName"].View()), of_team ? "namespace" : "cluster");
  }
  const bool fractional = AsksByAnnotation(pod);
  // A vGPU pod of another scheduler is that scheduler's to judge, and one that it has placed is only counted.
  const bool placed_by_other = placed && !settings.IsOurs(scheduler) && scheduler != "default-scheduler";
  if ((!ours || placed_by_other) && !fractional) return Admitted{.untouched = true};

  Result<ParsedRequest> parsed = ParseRequest(pod, settings, backend);
  if (!parsed) return Fail(parsed);
  Admitted admitted{.parsed = std::move(*parsed), .membership = ReadMembership(pod, ns)};
  admitted.warnings = std::exchange(admitted.parsed.warnings, {});
  GpuRequest& request = admitted.parsed.request;
  request.backend = backend;
  if (const std::string_view right = SchedulerFor(pod, admitted, surroundings, settings);
      ours && scheduler != right && !placed && (admitted.shares() || !UnderKai(settings)))
    admitted.moves_to = right;
  if (ours && !placed && !UnderKai(settings)) {
    admitted.under_kueue =
        !of_team && surroundings.has_local_queue && ManagedByKueue(pod) && ReadQueueName(pod).empty();
    admitted.replaced = ReplacedFor(pod, settings);
    const GangMinimum& minimum = admitted.membership.minimum;
    admitted.paced = surroundings.crowded && admitted.replaced == nullptr && minimum.count <= 1 &&
                     minimum.source.empty() && pod.spec["schedulingGates"].Size() == 0;
    if (Result<> valid = ApplyQueue(pod, ns, surroundings, admitted); !valid) return Fail(valid);
  }
  WarnOfTinyMemory(pod, request, admitted.warnings);
  WarnOfUnknownKeys(pod, admitted.warnings);
  if (Result<> valid = CheckGroupKeys(pod, settings, admitted); !valid) return Fail(valid);
  if (Result<> valid = ApplyLimits(pod, surroundings.defaults, settings, admitted); !valid)
    return Fail(valid);
  if (Result<> valid = PinGroup(pod, ns, settings, request); !valid) return Fail(valid);
  if (!admitted.shares()) return admitted;

  if (placed) {
    return Fail(
        "spec.nodeName is {}: a pod that shares a GPU gets it when it is scheduled; remove nodeName, or use "
        "a nodeSelector",
        Quote(pod.spec["nodeName"].View()));
  }
  if (!ours)
    admitted.warnings.push_back(fmt::format(
        "the pod gets no GPU unless scheduler {} binds it through a BindRequest", Quote(scheduler)));
  if (Result<> servable = RulesOf(backend).Check(pod, settings, admitted.parsed); !servable)
    return Fail(servable);
  std::ranges::copy(admitted.parsed.warnings, std::back_inserter(admitted.warnings));
  return admitted;
}

bool IsStampedAnnotation(std::string_view key) {
  return std::ranges::count(kOperatorAnnotations, key) > 0 || IsShareValue(key) ||
         std::ranges::any_of(AllRules(), [key](const BackendRules* rules) { return rules->Stamps(key); });
}

bool IsGroupLabel(std::string_view key) { return key == keys::kGroup || key.starts_with(keys::kGroupPrefix); }

}  // namespace allot
