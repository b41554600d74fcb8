#include "operator/backends/vgpu/rules.h"

#include <algorithm>
#include <array>
#include "operator/backends/grants.h"
#include "operator/backends/vgpu/mig.h"
#include "operator/backends/vgpu/wire.h"
#include "operator/base/text.h"

namespace allot {
namespace {

// A registration outlives its plugin, so the kubelet's count says whether it is alive.
std::optional<Backend> FindPlugin(JsonView node) {
  const auto registered = [node](const keys::VgpuDialect& names) {
    return static_cast<bool>(node["metadata"]["annotations"][names.registration]);
  };
  if (registered(keys::kVolcano) && Allocatable(node, keys::kVolcano.count) > 0) return kVolcanoBackend;
  if (registered(keys::kHami)) return kHamiBackend;
  if (registered(keys::kVolcano) && Allocatable(node, keys::kWholeGpu) == 0) return kVolcanoBackend;
  return std::nullopt;
}

bool EscapesLimits(const ContainerView& container) {
  for (const JsonView variable : container.json["env"].Items()) {
    const std::string_view name = variable["name"].View();
    if (name == "CUDA_DISABLE_CONTROL" || name.starts_with("CUDA_DEVICE_MEMORY_LIMIT_")) return true;
  }
  return container.privileged();
}

class VgpuRules final : public BackendRules {
 public:
  explicit VgpuRules(Backend backend) : BackendRules(backend), names_(DialectOf(backend)) {}

  Result<std::vector<Ask>> ParseAsks(const PodView& pod, const Settings& settings,
                                     bool serves) const override {
    return ParseVgpuAsks(pod, backend(), settings, serves);
  }

  Result<> Check(const PodView& pod, const Settings& settings, ParsedRequest& parsed) const override {
    const GpuRequest& request = parsed.request;
    const bool volcano = request.backend == kVolcanoBackend;
    if (volcano && request.asks.size() > 1 && !settings.volcano.multi_container) {
      return Fail(
          "{} containers ask for vGPUs: Volcano's device plugin starts only pods with one (see the setting "
          "volcano.multiContainer)",
          request.asks.size());
    }
    if (volcano && request.isolated())
      return Fail(
          "MIG cannot be honoured on the volcano backend: Allot does not know its plugin's geometries");
    for (const Ask& ask : request.asks) {
      const ContainerView& container = pod.containers[ask.position];
      if (volcano && ask.kind != ContainerKind::kApp)
        return Fail("init container {} asks for a vGPU: Volcano's device plugin cannot serve init containers",
                    Quote(container.name()));
      if (!EscapesLimits(container)) continue;
      std::string remark = fmt::format(
          "container {} is privileged or sets CUDA_DISABLE_CONTROL or a CUDA_DEVICE_MEMORY_LIMIT_n, so its "
          "GPU limits may not be enforced",
          Quote(container.name()));
      if (request.enforced) return Fail("{}, as {} requires", remark, keys::kEnforce);
      parsed.warnings.push_back(std::move(remark));
    }
    return {};
  }

  Result<Wiring> Wire(const PodView& pod, const ParsedRequest& parsed, const Settings& settings,
                      Injection) const override {
    Wiring wiring{.keeps_resources = parsed.syntax == backend()};
    for (const Ask& ask : parsed.request.asks) {
      auto& [resources, variables] = wiring.containers[ask.position];
      resources[names_.count] = std::to_string(ask.count);
      if (const JsonView priority = pod.containers[ask.position].Resource("nvidia.com/priority");
          priority && backend() == kHamiBackend)
        variables["CUDA_TASK_PRIORITY"].value = priority.Scalar();
      // KAI's annotations stay as the record of the size: a percentage could not say 0.004.
      if (wiring.keeps_resources || parsed.syntax == kReservationBackend) continue;
      const int factor = MemoryFactorOf(backend(), settings);
      if (ask.memory.mib > 0) {
        resources[names_.memory] = std::to_string((ask.memory.mib + factor - 1) / factor);
      } else {
        resources[names_.percentage] = std::to_string(ask.memory.millionths * 100 / kMillion);
      }
      resources[names_.cores] = std::to_string(ask.cores);
    }
    return wiring;
  }

  std::vector<keys::Key> Resources() const override {
    return {names_.count, names_.memory, names_.percentage, names_.cores};
  }

  bool Stamps(std::string_view annotation) const override {
    const std::array stamps{names_.node,      names_.time,  names_.assigned,
                            names_.work_list, names_.phase, names_.bind_time};
    return std::ranges::count(stamps, annotation) > 0 || annotation == keys::kHamiInstances;
  }

  bool ReadDevices(JsonView object, const Settings& settings, Node& node) const override {
    if (FindPlugin(object) != backend()) return false;
    const JsonView annotations = object["metadata"]["annotations"];
    Registration registration =
        ParseRegistration(annotations[names_.registration].View(), backend(), settings);
    // HAMi has been replaced by NVIDIA's plugin, which offers each GPU once, and has left its annotation
    // behind.
    const bool split = !registration.devices.empty() && registration.devices.front().slots > 1;
    const auto offered = ParseQuantity(object["status"]["capacity"][keys::kWholeGpu].Scalar());
    if (backend() == kHamiBackend && split && offered == std::ssize(registration.devices)) return false;
    node.backend = backend();
    node.capping = Capping::kYes;
    node.allocatable.SetExtended(keys::kHami.count, std::exchange(node.allocatable.gpus, 0));
    node.devices = std::move(registration.devices);
    node.problems = std::move(registration.problems);
    for (Device& device : node.devices) {
      device.healthy =
          device.healthy && Allocatable(object, names_.count) > 0 && !IsFaulty(node, device.uuid);
      device.cordoned = IsCordoned(node, device.uuid);
    }
    if (const JsonView lock = annotations[keys::kHamiLock]) node.lock = ParseLock(lock.View());
    return true;
  }

  bool HasPlaced(const PodView& pod) const override {
    return pod.annotations[names_.assigned] &&
           (pod.HasResource(names_.count) || pod.HasResource(names_.memory));
  }

  void ReadGrants(const PodView& pod, const Settings& settings, Sharing& sharing) const override {
    sharing.grants = ParseDeviceList(pod.annotations[names_.assigned].View(), backend(), pod, settings);
    // The plugin adds to its annotation, so that one cannot be guarded against the pod's owner.
    if (const JsonView own = pod.annotations[keys::kGrants]) {
      ParseMigAllocations(FormatMigAllocations(allot::ReadGrants(JsonDocument(own.View()).root())),
                          sharing.grants);
    } else if (const JsonView instances = pod.annotations[keys::kHamiInstances]) {
      ParseMigAllocations(instances.View(), sharing.grants);
    }
    sharing.capped =
        sharing.error.empty() && std::ranges::none_of(sharing.request.asks, [&pod](const Ask& ask) {
          return EscapesLimits(pod.containers[ask.position]);
        });
    sharing.unconsumed = pod.annotations[names_.work_list].View().find("NVIDIA") != std::string_view::npos;
  }

 private:
  const keys::VgpuDialect& names_;
};

}  // namespace

const BackendRules& HamiRules() {
  static const VgpuRules rules(kHamiBackend);
  return rules;
}

const BackendRules& VolcanoRules() {
  static const VgpuRules rules(kVolcanoBackend);
  return rules;
}

}  // namespace allot
