#include "operator/backends/reservation/rules.h"

#include <algorithm>
#include "operator/backends/reservation/instances.h"
#include "operator/base/text.h"

namespace allot {
namespace {

std::vector<std::string> ReadGroupLabels(JsonView labels) {
  std::vector<std::string> groups;
  if (const JsonView first = labels[keys::kGroup]) groups.push_back(first.Str());
  for (const auto& [key, value] : labels.Fields()) {
    if (!key.starts_with(keys::kGroupPrefix)) continue;
    const std::string_view group = key.substr(keys::kGroupPrefix.size());
    if (std::ranges::count(groups, group) == 0) groups.emplace_back(group);
  }
  return groups;
}

class ReservedGpuRules final : public BackendRules {
 public:
  ReservedGpuRules() : BackendRules(kReservationBackend) {}

  Result<std::vector<Ask>> ParseAsks(const PodView& pod, const Settings&, bool) const override {
    return ParseFractionAsks(pod);
  }

  Result<> Check(const PodView& pod, const Settings& settings, ParsedRequest& parsed) const override {
    const GpuRequest& request = parsed.request;
    if (!request.uuids.empty())
      return Fail(
          "UUID filters (use-gpuuuid, nouse-gpuuuid) cannot be honoured on the reservation backend, where "
          "the "
          "kubelet picks the GPU");
    if (request.one_numa_node)
      return Fail(
          "nvidia.com/numa-bind cannot be honoured on the reservation backend, where the kubelet picks the "
          "GPU");
    if (request.isolated() && (pod.annotations[keys::kSpread].View() == "true" ||
                               pod.annotations[keys::kVolcanoSpread].View() == "spread"))
      return Fail(
          "device spread cannot be honoured for static MIG instances, where the kubelet picks the GPU");
    if (request.asks.size() > 1)
      return Fail("{} containers ask for GPU shares: the reservation backend serves one container a pod",
                  request.asks.size());
    const Ask& ask = request.asks.front();
    if (settings.scheduler == Settings::Scheduler::kKai && ask.memory.millionths == kMillion)
      return Fail(
          "the share is a whole GPU: with scheduler kai it must be less than 1, or ask for nvidia.com/gpu");
    // Another class may give the GPU without the toolkit's hook, as nvidia-legacy does.
    if (const JsonView runtime = pod.spec["runtimeClassName"];
        request.enforced && runtime && runtime.View() != settings.runtime_class_name)
      return Fail("runtimeClassName is {}: a pod whose share is enforced must leave that to Allot",
                  Quote(runtime.View()));
    if (!request.isolated()) WarnOfLostLimits(parsed);
    return {};
  }

  Result<Wiring> Wire(const PodView& pod, const ParsedRequest& parsed, const Settings& settings,
                      Injection injection) const override {
    const int position = parsed.request.asks.front().position;
    Wiring wiring;
    RestateRequest(pod, parsed, settings, wiring);
    if (parsed.instance) return WireInstance(parsed, std::move(wiring));
    // The name becomes part of an annotation's key.
    constexpr std::size_t kLongest = 63 - std::string_view("container.").size();
    if (const std::string_view name = pod.containers[position].name();
        injection == Injection::kNri && name.size() > kLongest) {
      return Fail("container {} has too long a name to be given a GPU through NRI: the most is {} characters",
                  Quote(name), kLongest);
    }
    auto& variables = wiring.containers[position].variables;
    variables["NVIDIA_VISIBLE_DEVICES"].annotation = keys::kVisibleDevices;
    if (settings.memory_limit_variable) variables["CUDA_DEVICE_MEMORY_LIMIT"].annotation = keys::kMemoryLimit;
    for (const std::string_view name : kCapVariables) {
      if (parsed.request.enforced) variables[name].annotation = keys::kShareMib;
    }
    return wiring;
  }

  bool Stamps(std::string_view annotation) const override {
    return annotation == keys::kVisibleDevices || annotation == keys::kPortion ||
           annotation == keys::kMemoryLimit || annotation == keys::kInstance ||
           annotation == keys::kKaiConfigMap ||
           (annotation.starts_with(keys::kPerContainerPrefix) && annotation.ends_with(".gpus.devices"));
  }

  void ReadGrants(const PodView& pod, const Settings&, Sharing& sharing) const override {
    const Ask& ask = sharing.request.asks.front();
    sharing.groups = ReadGroupLabels(pod.labels);
    sharing.grants = GrantGroups(ask, sharing.groups);
    const bool wired = pod.annotations[keys::kWiredFor].View() == backend()->name;
    if (wired && pod.annotations[keys::kShareWith])
      sharing.request.pinned_group = pod.labels[keys::kGroup].Str();
    if (!sharing.error.empty()) return;
    const ContainerView& container = pod.containers[ask.position];
    sharing.container = container.name();
    // An earlier release admitted the annotation and did nothing for it.
    sharing.capped = wired && sharing.request.enforced && container.Variable(kCapVariables.back());
    if (const JsonView prefix = pod.annotations[keys::kKaiConfigMap]) {
      sharing.config_map = fmt::format("{}-{}{}", prefix.View(),
                                       container.kind == ContainerKind::kApp ? "" : "i", container.index);
    } else if (!wired) {
      sharing.error = "no admission webhook has wired the pod's container to a GPU";
    }
  }
};

}  // namespace

// The user's own spelling stays where it can, or applying the same file again would look like a change.
// KAI's scheduler reads only the plainest one.
void RestateRequest(const PodView& pod, const ParsedRequest& parsed, const Settings& settings,
                    Wiring& wiring) {
  const Ask& ask = parsed.request.asks.front();
  auto& variables = wiring.containers[ask.position].variables;
  variables["GPU_PORTION"].annotation = variables["RUNAI_NUM_OF_GPUS"].annotation = keys::kPortion;
  const bool translated = parsed.syntax != kReservationBackend;
  if (!translated && settings.scheduler != Settings::Scheduler::kKai) return;
  const std::string_view given = pod.annotations[keys::kFraction].View();
  if (ask.memory.mib > 0) {
    wiring.annotations[keys::kMemory] = std::to_string(ask.memory.mib);
  } else if (translated || given.find_first_not_of("0123456789.") != std::string_view::npos) {
    wiring.annotations[keys::kFraction] = FormatDecimal(ask.memory.millionths, Scale::kMillionths);
  }
  if (ask.count > 1 || pod.annotations[keys::kDeviceCount])
    wiring.annotations[keys::kDeviceCount] = std::to_string(ask.count);
  if (!translated) return;
  wiring.annotations[keys::kContainerName] = pod.containers[ask.position].name();
  wiring.annotations[keys::kCountsWhole] = "true";  // The API server no longer sees the number.
}

void WarnOfLostLimits(ParsedRequest& parsed) {
  const std::string_view backend = parsed.request.backend->name;
  const bool has_cores = parsed.request.asks.front().cores > 0;
  if (parsed.syntax != kReservationBackend && !parsed.request.enforced) {
    parsed.warnings.push_back(fmt::format("the {} backend books GPU memory but does not enforce it{}",
                                          backend, has_cores ? ", and neither books nor limits cores" : ""));
  } else if (has_cores) {
    parsed.warnings.push_back(fmt::format("the {} backend neither books nor limits cores", backend));
  }
}

const BackendRules& ReservationRules() {
  static const ReservedGpuRules rules;
  return rules;
}

}  // namespace allot
