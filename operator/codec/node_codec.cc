#include <algorithm>

#include "operator/backends/registry.h"
#include "operator/base/text.h"
#include "operator/codec/agent_codec.h"
#include "operator/codec/cordon_codec.h"
#include "operator/codec/reads.h"
#include "operator/codec/resource_list.h"
#include "operator/codec/topology_codec.h"

namespace allot {
namespace {

GpuType ReadGpuType(JsonView model, JsonView memory) {
  std::int64_t mib = ParseInt(memory.Scalar()).value_or(0);
  if (mib >= kMebibyte) mib /= kMebibyte;  // Some versions of feature discovery give bytes.
  return {CanonicalModel(model.View()), std::clamp<std::int64_t>(mib, 0, kMaxGpuMib)};
}

// As among reservations' reports, the largest stands for all.
GpuType ReadInventory(std::string_view text) {
  GpuType largest;
  const JsonDocument inventory(text);
  for (const JsonView gpu : inventory["gpus"].Items()) {
    if (GpuType type = ReadGpuType(gpu["model"], gpu["memoryMiB"]); type.mib > largest.mib)
      largest = std::move(type);
  }
  return largest;
}

Capping ReadCapping(JsonView labels, JsonView annotations) {
  const JsonView major = labels["nvidia.com/cuda.driver-version.major"];
  const auto driver = ParseInt((major ? major : labels["nvidia.com/cuda.driver.major"]).View());
  const JsonView said = labels[keys::kEnforcesMemory];
  if (!said) return driver >= kFirstCappingDriver ? Capping::kIfToolkitDoes : Capping::kNo;
  // An agent's word outlasts it, and the driver may have been rolled back since.
  const bool outdated =
      driver && *driver < kFirstCappingDriver && ReadOwnLabel(annotations[keys::kInventory].View()) == "true";
  return said.View() == "true" && !outdated ? Capping::kYes : Capping::kNo;
}

// A faulty GPU is as good as cordoned, unless the device plugin has stopped offering it.
void CordonFaults(JsonView object, Node& node) {
  const std::int64_t withheld =
      ParseQuantity(object["status"]["capacity"][keys::kWholeGpu].Scalar()).value_or(0) -
      node.allocatable.gpus;
  if (withheld >= std::ssize(node.faults())) return;
  for (const GpuFault& fault : node.faults()) node.cordoned.push_back(fault.gpu);
}

// As the node controller does a moment later, or would have in a file written by hand.
void TaintIfNotReady(JsonView object, Node& node) {
  for (const JsonView condition : object["status"]["conditions"].Items()) {
    if (condition["type"].View() != "Ready" || condition["status"].View() == "True") continue;
    const Taint taint{condition["status"].View() == "False" ? "node.kubernetes.io/not-ready"
                                                            : "node.kubernetes.io/unreachable",
                      "", "NoSchedule"};
    if (std::ranges::count(node.traits.taints, taint) > 0) continue;
    node.traits.taints.push_back(taint);
    node.constraints ^= std::hash<std::string>{}(taint.key);
  }
}

// The labels are those of NVIDIA's GPU feature discovery.
void ReadTypicalGpu(JsonView metadata, const Settings& settings, Node& node) {
  const GpuType labelled =
      ReadGpuType(metadata["labels"][keys::kGpuProduct], metadata["labels"]["nvidia.com/gpu.memory"]);
  node.labelled = labelled.mib > 0 && !labelled.model.empty();
  node.learned = ReadReportedGpu(metadata["annotations"]);
  if (const JsonView inventory = metadata["annotations"][keys::kInventory];
      inventory && !node.labelled && node.learned.mib == 0)
    node.learned = ReadInventory(inventory.View());
  if (settings.scheduler == Settings::Scheduler::kKai) node.typical.rounding = Device::Rounding::kKai;
  node.typical = node.GpuOf({labelled.model.empty() ? node.learned.model : labelled.model,
                             labelled.mib > 0 ? labelled.mib : node.learned.mib});
}

}  // namespace

GpuType ReadReportedGpu(JsonView annotations) {
  return ReadGpuType(annotations[keys::kGpuModel], annotations[keys::kGpuMemory]);
}

Node ReadNode(JsonView object, const Settings& settings) {
  const JsonView labels = object["metadata"]["labels"];
  const JsonView annotations = object["metadata"]["annotations"];
  Node node{.meta = ReadMeta(object),
            .allocatable = ReadResourceList(object["status"]["allocatable"]),
            .pod_slots = Allocatable(object, "pods"),
            .constraints = std::hash<std::string>{}(labels.Dump() + object["spec"].Dump()),
            .traits = ReadNodeTraits(object),
            .unschedulable = object["spec"]["unschedulable"].IsTrue(),
            .capping = ReadCapping(labels, annotations),
            .headroom_mib = settings.reservation.headroom_mib,
            // KAI does not know of that memory, and would choose the node again if it were refused for it.
            .reservation_memory = settings.scheduler == Settings::Scheduler::kKai
                                      ? 0
                                      : settings.reservation.memory_mib * kMebibyte,
            .cordoned = ReadCordonedGpus(annotations),
            .report = ReadAgentReport(annotations),
            .links = ReadLinks(annotations),
            .moves = annotations[keys::kMoves].Str()};
  if (node.allocatable.memory == 0) node.reservation_memory = 0;  // A node written by hand may leave it out.
  TaintIfNotReady(object, node);
  node.closed = std::ranges::any_of(
      node.traits.taints, [](const Taint& taint) { return taint.key.starts_with("node.kubernetes.io/"); });
  ReadTypicalGpu(object["metadata"], settings, node);
  for (const auto& [name, amount] : object["status"]["allocatable"].Fields()) {
    if (keys::IsVgpuResource(name) && Allocatable(object, name) == 0) node.withdrawn.emplace_back(name);
  }
  CordonFaults(object, node);
  std::ranges::sort(node.cordoned);
  // From the back, so that a whole UUID is kept and its short form dropped.
  const auto repeats = [](const std::string& kept, const std::string& next) { return NamesGpu(next, kept); };
  node.cordoned.erase(node.cordoned.begin(),
                      std::unique(node.cordoned.rbegin(), node.cordoned.rend(), repeats).base());
  const std::string_view profile = MigProfileIn(node.typical.model);
  if (!profile.empty()) node.typical.sevenths = static_cast<std::uint8_t>(SlicesOf(profile));
  node.shareable = profile.empty() && ParseInt(labels["nvidia.com/gpu.replicas"].View()).value_or(1) <= 1;

  for (const BackendRules* rules : AllRules()) {
    if (rules->ReadDevices(object, settings, node)) break;
  }
  return node;
}

}  // namespace allot
