#include "test/harness/support/builders.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "operator/base/json.h"
#include "operator/base/json_value.h"
#include "operator/base/text.h"

namespace allot::test {

using nlohmann::json;

std::string JsonString(std::string_view text) { return Dump(text); }

std::string MergeJson(std::string_view text, std::string_view merge_patch) {
  json object = json::parse(text);
  object.merge_patch(json::parse(merge_patch));
  return object.dump();
}

std::string PatchJson(std::string_view text, std::string_view json_patch) {
  return json::parse(text).patch(json::parse(json_patch)).dump();
}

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
  json pod = json::parse(json_);
  pod[json::json_pointer(container_)].merge_patch(json::parse(merge_patch));
  json_ = pod.dump();
  return *this;
}

MakePod& MakePod::Merge(std::string_view merge_patch) {
  json_ = MergeJson(json_, merge_patch);
  return *this;
}

MakePod& MakePod::Append(const std::string& list, std::string_view name) {
  json pod = json::parse(json_);
  json& containers = pod["spec"][list];
  container_ = fmt::format("/spec/{}/{}", list, containers.size());
  containers.push_back({{"name", name}, {"image", "registry.example.com/job"}});
  json_ = pod.dump();
  return *this;
}

std::string NodeSpec::Json() const {
  json node = {{"apiVersion", "v1"}, {"kind", "Node"}};
  node["metadata"] = {{"name", name},
                      {"labels", {{"kubernetes.io/hostname", name}, {"kubernetes.io/os", "linux"}}}};
  json allocatable = {
      {"cpu", fmt::format("{}m", cpu_milli)}, {"memory", fmt::format("{}Mi", memory_mib)}, {"pods", "110"}};
  if (gpus > 0) {
    node["metadata"]["labels"].update({{"nvidia.com/gpu.count", std::to_string(gpus)},
                                       {"nvidia.com/gpu.memory", std::to_string(gpu_mib)},
                                       {"nvidia.com/gpu.product", model}});
  }
  if (backend == "reservation") {
    allocatable["nvidia.com/gpu"] = std::to_string(gpus);
  } else if (backend == "hami") {
    json devices = json::array();
    for (int i = 0; i < gpus; ++i) {
      devices.push_back({{"id", Uuid(i)},
                         {"index", i},
                         {"count", slots},
                         {"devmem", gpu_mib},
                         {"devcore", 100},
                         {"type", model},
                         {"mode", "hami-core"},
                         {"health", true}});
    }
    node["metadata"]["annotations"]["hami.io/node-nvidia-register"] = devices.dump();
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
  node["status"] = {{"allocatable", allocatable}, {"capacity", allocatable}};
  node["status"]["conditions"].push_back({{"type", "Ready"}, {"status", "True"}, {"reason", "Simulated"}});
  return node.dump();
}

std::string NodeSpec::SliceJson() const {
  std::vector<std::string> devices;
  devices.reserve(gpus);
  for (int i = 0; i < gpus; ++i) {
    devices.push_back(fmt::format(
        R"({{"name":"gpu-{}","capacity":{{"memory":{{"value":"{}Mi"}}}},"attributes":)"
        R"({{"type":{{"string":"gpu"}},"uuid":{{"string":"{}"}},"productName":{{"string":"{}"}}}}}})",
        i, gpu_mib, Uuid(i), model));
  }
  return fmt::format(
      R"({{"apiVersion":"resource.k8s.io/v1","kind":"ResourceSlice","metadata":{{"name":"{0}-gpus"}},"spec":{{)"
      R"("driver":"gpu.nvidia.com","nodeName":"{0}","pool":{{"name":"{0}","generation":1,"resourceSliceCount":1}},"devices":[{1}]}}}})",
      name, Join(devices, ","));
}

std::string QueueJson(std::string_view name, std::string_view spec) {
  return fmt::format(
      R"({{"apiVersion":"allot.gpu/v1alpha1","kind":"Queue","metadata":{{"name":"{}"}},"spec":{}}})", name,
      spec);
}

std::string BindRequestFor(std::string_view pod, std::string_view uid, std::string_view node,
                           const std::vector<std::string>& groups, std::string_view portion) {
  json request = {{"apiVersion", "scheduling.run.ai/v1alpha2"}, {"kind", "BindRequest"}};
  request["metadata"] = {{"name", pod}, {"namespace", "default"}, {"labels", {{"selected-node", node}}}};
  if (!uid.empty())
    request["metadata"]["ownerReferences"].push_back(
        {{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod}, {"uid", uid}});
  request["spec"] = {{"podName", pod},
                     {"selectedNode", node},
                     {"receivedResourceType", groups.empty() ? "Regular" : "Fraction"}};
  request["spec"]["receivedGPU"] = {{"count", groups.size()}, {"portion", groups.empty() ? "0.00" : portion}};
  if (!groups.empty()) request["spec"]["selectedGPUGroups"] = groups;
  return request.dump();
}

std::string ClaimJson(std::string_view name) {
  return fmt::format(
      R"({{"apiVersion":"resource.k8s.io/v1","kind":"ResourceClaim","metadata":{{"name":"{}","namespace":"default"}},)"
      R"("spec":{{"devices":{{"requests":[{{"name":"gpu","exactly":{{"deviceClassName":"gpu.nvidia.com"}}}}]}}}}}})",
      name);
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
