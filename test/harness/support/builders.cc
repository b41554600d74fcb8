#include "test/harness/support/builders.h"

#include <fmt/core.h>

#include "operator/base/documents.h"
#include "operator/base/json_writer.h"
#include "operator/base/text.h"
#include "test/harness/support/json_tree.h"
#include "test/harness/support/slices.h"

namespace allot::test {

using Fields = JsonTree::Fields;

namespace {

// As HAMi's device plugin registers them from 2.10.
std::string MigProfilesJson() {
  JsonTree profiles = JsonTree::Items();
  for (const auto& [name, id, mib, slices, size, starts] : A100Profiles()) {
    JsonTree& profile = profiles.items().emplace_back(
        Fields{{"name", name}, {"memoryMB", mib}, {"core", 100 * slices / 7}, {"sliceCount", slices}});
    for (const int start : starts)
      profile["placements"].items().emplace_back(Fields{{"start", start}, {"size", size}});
  }
  return profiles.Dump();
}

}  // namespace

std::string JsonString(std::string_view text) { return JsonWriter(text.size() + 2).Text(text).Done(); }

std::string MergeJson(std::string_view text, std::string_view merge_patch) {
  return JsonTree(MustParse(text).root()).Merge(MustParse(merge_patch).root()).Dump();
}

std::string PatchJson(std::string_view text, std::string_view json_patch) {
  return JsonTree(MustParse(text).root()).Patch(MustParse(json_patch).root()).Dump();
}

std::string JsonOf(std::string_view yaml) { return ParseDocuments(yaml).value().at(0).json; }

std::string AnnotationPatch(std::string_view key, std::string_view value) {
  return fmt::format(R"({{"metadata":{{"annotations":{{{}:{}}}}}}})", JsonString(key), JsonString(value));
}

MakePod::MakePod(std::string_view name)
    : name_(name),
      json_(
          fmt::format(R"({{"apiVersion":"v1","kind":"Pod","metadata":{{"name":{},"namespace":"default"}}}})",
                      JsonString(name))) {
  Container("main");
}

MakePod& MakePod::In(std::string_view ns) {
  ns_ = ns;
  return Merge(fmt::format(R"({{"metadata":{{"namespace":"{}"}}}})", ns));
}

MakePod& MakePod::Annotate(std::string_view key, std::string_view value) {
  return Merge(AnnotationPatch(key, value));
}

MakePod& MakePod::Label(std::string_view key, std::string_view value) {
  return Merge(fmt::format(R"({{"metadata":{{"labels":{{"{}":"{}"}}}}}})", key, value));
}

MakePod& MakePod::Scheduler(std::string_view name) {
  return Merge(fmt::format(R"({{"spec":{{"schedulerName":"{}"}}}})", name));
}

MakePod& MakePod::Priority(int value) {
  return Merge(fmt::format(R"({{"spec":{{"priority":{0},"priorityClassName":"priority-{0}"}}}})", value));
}

MakePod& MakePod::Deadline(int seconds) {
  return Merge(fmt::format(R"({{"spec":{{"activeDeadlineSeconds":{}}}}})", seconds));
}

MakePod& MakePod::ReplicaOf(std::string_view owner, std::string_view kind) {
  return Merge(fmt::format(
      R"({{"metadata":{{"ownerReferences":[{{"apiVersion":"apps/v1","kind":"{}","name":"{}","uid":"uid-{}","controller":true}}]}}}})",
      kind, owner, owner));
}

MakePod& MakePod::OnNode(std::string_view node) {
  return Merge(fmt::format(R"({{"spec":{{"nodeName":"{}"}}}})", node));
}
MakePod& MakePod::Phase(std::string_view phase) {
  return Merge(fmt::format(R"({{"status":{{"phase":"{}"}}}})", phase));
}
MakePod& MakePod::Claim(std::string_view name) {
  Merge(fmt::format(R"({{"spec":{{"resourceClaims":[{{"name":"gpu","resourceClaimName":"{}"}}]}}}})", name));
  return MergeContainer(R"({"resources":{"claims":[{"name":"gpu"}]}})");
}

MakePod& MakePod::WiredByKai() {
  const std::string prefix = name_ + "-x7k2p9q-shared-gpu";
  Annotate("runai/shared-gpu-configmap", prefix);
  return MergeContainer(fmt::format(
      R"({{"envFrom":[{{"configMapRef":{{"name":"{0}-0-evar"}}}}],"env":[)"
      R"({{"name":"NVIDIA_VISIBLE_DEVICES","valueFrom":{{"configMapKeyRef":{{"name":"{0}-0","key":"NVIDIA_VISIBLE_DEVICES"}}}}}},)"
      R"({{"name":"GPU_PORTION","valueFrom":{{"configMapKeyRef":{{"name":"{0}-0","key":"GPU_PORTION"}}}}}}]}})",
      prefix));
}

MakePod& MakePod::Container(std::string_view name) { return Append("containers", name); }
MakePod& MakePod::InitContainer(std::string_view name) { return Append("initContainers", name); }

MakePod& MakePod::Limit(std::string_view resource, std::string_view amount) {
  return MergeContainer(fmt::format(
      R"({{"resources":{{"limits":{{"{0}":"{1}"}},"requests":{{"{0}":"{1}"}}}}}})", resource, amount));
}

MakePod& MakePod::MergeContainer(std::string_view merge_patch) {
  const JsonDocument before(json_);
  const JsonDocument patch = MustParse(merge_patch);
  JsonTree pod(before.root());
  pod.At(container_).Merge(patch.root());
  json_ = pod.Dump();
  return *this;
}

MakePod& MakePod::Merge(std::string_view merge_patch) {
  json_ = MergeJson(json_, merge_patch);
  return *this;
}

MakePod& MakePod::Append(const std::string& list, std::string_view name) {
  const JsonDocument before(json_);
  JsonTree pod(before.root());
  JsonTree::Items& containers = pod["spec"][list].items();
  container_ = fmt::format("/spec/{}/{}", list, containers.size());
  containers.emplace_back(Fields{{"name", name}, {"image", "registry.example.com/job"}});
  json_ = pod.Dump();
  return *this;
}

std::string NodeSpec::Json() const {
  JsonTree node = Fields{{"apiVersion", "v1"}, {"kind", "Node"}};
  node["metadata"]["name"] = name;
  JsonTree& labels = node["metadata"]["labels"];
  labels = Fields{{"kubernetes.io/hostname", name}, {"kubernetes.io/os", "linux"}};
  Fields allocatable{
      {"cpu", fmt::format("{}m", cpu_milli)}, {"memory", fmt::format("{}Mi", memory_mib)}, {"pods", "110"}};
  if (gpus > 0) {
    labels["nvidia.com/gpu.count"] = std::to_string(gpus);
    labels["nvidia.com/gpu.memory"] = std::to_string(gpu_mib);
    labels["nvidia.com/gpu.product"] = model;
  }
  if (mode == "single") {
    labels["nvidia.com/gpu.count"] = allocatable["nvidia.com/gpu"] = std::to_string(7 * gpus);
    labels["nvidia.com/gpu.memory"] = "4864";
    labels["nvidia.com/gpu.product"] = model + "-MIG-1g.5gb";
  } else if (mode == "mixed") {
    for (const auto& [profile, mib, count] :
         {std::tuple("1g.5gb", 4864, 2), {"2g.10gb", 9856, 1}, {"3g.20gb", 19968, 1}}) {
      allocatable[fmt::format("nvidia.com/mig-{}", profile)] = std::to_string(count * gpus);
      labels[fmt::format("nvidia.com/mig-{}.memory", profile)] = std::to_string(mib);
    }
  } else if (backend == "reservation") {
    allocatable["nvidia.com/gpu"] = std::to_string(gpus);
  } else if (backend == "hami") {
    std::vector<std::string> devices;
    devices.reserve(gpus);
    for (int i = 0; i < gpus; ++i) {
      devices.push_back(fmt::format(
          R"({{"count":{},"devcore":100,"devmem":{},"health":true,"id":{},"index":{},"mode":{},"type":{}}})",
          slots, gpu_mib, JsonString(Uuid(i)), i,
          mode == "mig" ? R"("mig","migProfiles":)" + MigProfilesJson() : R"("hami-core")",
          JsonString(model)));
    }
    node["metadata"]["annotations"]["hami.io/node-nvidia-register"] = "[" + Join(devices, ",") + "]";
    allocatable["nvidia.com/gpu"] = std::to_string(gpus * slots);
  } else if (backend == "volcano") {
    std::string devices;
    for (int i = 0; i < gpus; ++i)
      devices += fmt::format("{},{},{},NVIDIA-{},true,hami-core:", Uuid(i), slots, gpu_mib, model);
    node["metadata"]["annotations"]["volcano.sh/node-vgpu-register"] = devices;
    allocatable["volcano.sh/vgpu-number"] = std::to_string(gpus * slots);
    allocatable["volcano.sh/vgpu-memory"] = std::to_string(gpus * gpu_mib);
    allocatable["volcano.sh/vgpu-cores"] = std::to_string(gpus * 100);
  }
  node["status"] = Fields{{"allocatable", allocatable}, {"capacity", allocatable}};
  node["status"]["conditions"].items().emplace_back(
      Fields{{"type", "Ready"}, {"status", "True"}, {"reason", "Simulated"}});
  return node.Dump();
}

std::string QueueJson(std::string_view name, std::string_view spec) {
  return fmt::format(
      R"({{"apiVersion":"allot.gpu/v1alpha1","kind":"Queue","metadata":{{"name":"{}"}},"spec":{}}})", name,
      spec);
}

std::string BindRequestFor(std::string_view pod, std::string_view uid, std::string_view node,
                           const std::vector<std::string>& groups, std::string_view portion) {
  JsonTree request = Fields{{"apiVersion", "scheduling.run.ai/v1alpha2"}, {"kind", "BindRequest"}};
  request["metadata"] =
      Fields{{"name", pod}, {"namespace", "default"}, {"labels", Fields{{"selected-node", node}}}};
  if (!uid.empty())
    request["metadata"]["ownerReferences"].items().emplace_back(
        Fields{{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod}, {"uid", uid}});
  request["spec"] = Fields{{"podName", pod},
                           {"selectedNode", node},
                           {"receivedResourceType", groups.empty() ? "Regular" : "Fraction"}};
  request["spec"]["receivedGPU"] =
      Fields{{"count", std::ssize(groups)}, {"portion", groups.empty() ? "0.00" : portion}};
  if (!groups.empty()) request["spec"]["selectedGPUGroups"] = JsonTree::Items(groups.begin(), groups.end());
  return request.Dump();
}

std::string QuotaJson(std::string_view resource, std::string_view hard) {
  return fmt::format(
      R"({{"metadata":{{"name":"gpus","namespace":"default"}},"spec":{{"hard":{{"{}":"{}"}}}}}})", resource,
      hard);
}

std::string PartOfAGpu(std::int64_t mib) {
  return fmt::format(
      R"("exactly":{{"deviceClassName":"gpu.nvidia.com","capacity":{{"requests":{{"memory":"{}Mi"}}}}}})",
      mib);
}

std::string ClaimJson(std::string_view name, std::string_view request) {
  return fmt::format(
      R"({{"apiVersion":"resource.k8s.io/v1","kind":"ResourceClaim","metadata":{{"name":"{}","namespace":"default"}},)"
      R"("spec":{{"devices":{{"requests":[{{"name":"gpu",{}}}]}}}}}})",
      name, request);
}

std::string AllocationJson(std::string_view node, std::string_view device) {
  return fmt::format(
      R"({{"devices":{{"results":[{{"request":"gpu","driver":"gpu.nvidia.com","pool":"{0}","device":"{1}"}}]}},)"
      R"("nodeSelector":{{"nodeSelectorTerms":[{{"matchFields":[{{"key":"metadata.name","operator":"In","values":["{0}"]}}]}}]}}}})",
      node, device);
}

std::string ClaimAllocationSpec(std::string_view node, std::string_view device) {
  return fmt::format(R"({{"resourceClaimAllocations":[{{"name":"gpu","allocation":{}}}]}})",
                     AllocationJson(node, device));
}

std::string ExtendedAllocationSpec(std::string_view node, std::string_view device) {
  return fmt::format(
      R"({{"extendedResourceClaimAllocation":{{"allocation":{},"deviceRequests":[{{"name":"gpu","exactly":{{"deviceClassName":"gpu.nvidia.com"}}}}],)"
      R"("containerMappings":[{{"containerName":"main","resourceName":"nvidia.com/gpu","requestName":"gpu"}}]}}}})",
      AllocationJson(node, device));
}

}  // namespace allot::test
