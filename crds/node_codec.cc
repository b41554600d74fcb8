#include <algorithm>

#include "crds/codecs.h"
#include "crds/request_syntax.h"
#include "crds/resource_list.h"
#include "crds/vgpu_wire.h"
#include "operator/model/text.h"

namespace allot {
namespace {

// From the labels of NVIDIA's GPU feature discovery.
Device ReadTypicalGpu(JsonView labels, const Settings& settings) {
  Device gpu{.model = CanonicalModel(labels["nvidia.com/gpu.product"].View())};
  gpu.mib = ParseInt(labels["nvidia.com/gpu.memory"].View()).value_or(0);
  if (gpu.mib >= kMebibyte) gpu.mib /= kMebibyte;  // Some versions give bytes.
  gpu.mib = std::clamp<std::int64_t>(gpu.mib, 0, kMaxGpuMib);
  if (settings.scheduler == Settings::Scheduler::kKai) {
    gpu.mib -= gpu.mib % 100;
    gpu.rounding = Device::Rounding::kKai;
  }
  return gpu;
}

std::int64_t Allocatable(JsonView node, std::string_view resource) {
  return ParseQuantity(node["status"]["allocatable"][resource].Scalar()).value_or(0);
}

// A registration outlives its plugin, so the kubelet's count says whether it is alive.
std::optional<Backend> FindPlugin(JsonView node) {
  const auto registered = [node](const keys::VgpuDialect& names) {
    return static_cast<bool>(node["metadata"]["annotations"][names.registration]);
  };
  if (registered(keys::kVolcano) && Allocatable(node, keys::kVolcano.count) > 0) return Backend::kVolcano;
  if (registered(keys::kHami)) return Backend::kHami;
  if (registered(keys::kVolcano) && Allocatable(node, keys::kWholeGpu) == 0) return Backend::kVolcano;
  return std::nullopt;
}

}  // namespace

Node ReadNode(JsonView object, const Settings& settings) {
  const JsonView labels = object["metadata"]["labels"];
  const JsonView annotations = object["metadata"]["annotations"];
  Node node{.meta = ReadMeta(object),
            .allocatable = ReadResourceList(object["status"]["allocatable"]),
            .pod_slots = Allocatable(object, "pods"),
            .constraints = std::hash<std::string>{}(labels.Dump() + object["spec"].Dump()),
            .unschedulable = object["spec"]["unschedulable"].IsTrue(),
            .typical = ReadTypicalGpu(labels, settings),
            .cordoned = SplitList(annotations[keys::kCordon].Str() + "," +
                                  annotations["hami.io/device-cordon"].Str())};
  std::ranges::sort(node.cordoned);
  // From the back, so that a whole UUID is kept and its short form dropped.
  const auto repeats = [](const std::string& kept, const std::string& next) { return NamesGpu(next, kept); };
  node.cordoned.erase(node.cordoned.begin(),
                      std::unique(node.cordoned.rbegin(), node.cordoned.rend(), repeats).base());
  node.shareable = node.typical.model.find("-mig-") == std::string::npos &&
                   ParseInt(labels["nvidia.com/gpu.replicas"].View()).value_or(1) <= 1;

  const std::optional<Backend> plugin = FindPlugin(object);
  if (!plugin) return node;
  const keys::VgpuDialect& names = DialectOf(*plugin);
  Registration registration = ParseRegistration(annotations[names.registration].View(), *plugin, settings);
  // HAMi has been replaced by NVIDIA's plugin, which offers each GPU once, and has left its annotation
  // behind.
  const bool split = !registration.devices.empty() && registration.devices.front().slots > 1;
  const auto offered = ParseQuantity(object["status"]["capacity"][keys::kWholeGpu].Scalar());
  if (*plugin == Backend::kHami && split && offered == std::ssize(registration.devices)) return node;
  node.backend = *plugin;
  node.allocatable.gpus = 0;
  node.devices = std::move(registration.devices);
  node.problems = std::move(registration.problems);
  for (Device& device : node.devices) {
    device.healthy = device.healthy && Allocatable(object, names.count) > 0;
    device.cordoned = IsCordoned(node, device.uuid);
  }
  if (const JsonView lock = annotations[keys::kHamiLock]) node.lock = ParseLock(lock.View());
  return node;
}

}  // namespace allot
