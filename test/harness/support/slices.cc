#include "test/harness/support/slices.h"

#include <fmt/format.h>

#include <array>

#include "test/harness/support/json_tree.h"

namespace allot::test {
namespace {

using Fields = JsonTree::Fields;
using Items = JsonTree::Items;

JsonTree Amount(std::int64_t amount, std::string_view unit = "") {
  return Fields{{"value", fmt::format("{}{}", amount, unit)}};
}

JsonView True() {
  static const JsonDocument kTrue("true");
  return kTrue.root();
}

std::string_view DriverOf(const NodeSpec& node) {
  return node.mode.starts_with("amd") ? "gpu.amd.com"
         : node.mode == "intel"       ? "gpu.intel.com"
                                      : "gpu.nvidia.com";
}

JsonTree Device(std::string_view name, int card, const std::map<std::string, std::string>& attributes) {
  JsonTree device = Fields{{"name", name}};
  for (const auto& [key, value] : attributes) device["attributes"][key]["string"] = value;
  device["attributes"]["resource.kubernetes.io/pciBusID"]["string"] =
      fmt::format("0000:{:02x}:00.0", card + 4);
  return device;
}

JsonTree MigCounters(int mib, int slices, int start, int size) {
  JsonTree counters = Fields{{"memory", Amount(mib, "Mi")}, {"multiprocessors", Amount(14L * slices)}};
  for (int slice = start; slice < start + size; ++slice)
    counters[fmt::format("memory-slice-{}", slice)] = Amount(1);
  return counters;
}

// kubernetes-sigs/dra-driver-nvidia-gpu: deviceinfo.go, partitions.go, mig.go and consumable_shares.go.
void AddNvidia(const NodeSpec& node, int card, JsonTree& spec) {
  const bool dynamic = node.mode == "dynamic-mig";
  const std::string set = fmt::format("gpu-{}-counter-set", card);
  const auto draws = [&set](JsonTree counters) {
    return Items{Fields{{"counterSet", set}, {"counters", std::move(counters)}}};
  };
  if (node.mode != "static-mig") {
    JsonTree gpu = Device(fmt::format("gpu-{}", card), card,
                          {{"type", "gpu"}, {"uuid", node.Uuid(card)}, {"productName", node.model}});
    JsonTree& memory = gpu["capacity"]["memory"] = Amount(node.gpu_mib, "Mi");
    if (!node.mode.empty()) {
      const std::string all = fmt::format("{}Mi", node.gpu_mib);
      memory["requestPolicy"] =
          Fields{{"default", all}, {"validRange", Fields{{"min", "1Mi"}, {"max", all}, {"step", "1Mi"}}}};
      gpu["allowMultipleAllocations"] = True();
    }
    if (dynamic) {
      gpu["capacity"]["multiprocessors"] = Amount(98);
      gpu["consumesCounters"] = draws(MigCounters(40192, 7, 0, 8));
      spec["sharedCounters"].items().emplace_back(
          Fields{{"name", set}, {"counters", MigCounters(40192, 7, 0, 8)}});
    }
    spec["devices"].items().push_back(std::move(gpu));
  }
  if (!node.mode.ends_with("-mig")) return;
  for (const auto& [profile, id, mib, slices, size, starts] : A100Profiles()) {
    for (const int start : starts) {
      // Two of 1g, one of 2g and one of 3g: the layout that NVIDIA calls balanced.
      if (!dynamic && !(slices == 1 ? start < 2 && size == 1 : slices < 4 && start == size)) continue;
      std::string compact(profile);
      std::erase(compact, '.');
      JsonTree mig = Device(fmt::format("gpu-{}-mig-{}-{}-{}", card, compact, id, start), card,
                            {{"type", "mig"},
                             {"parentUUID", node.Uuid(card)},
                             {"profile", std::string(profile)},
                             {"productName", node.model}});
      mig["capacity"] = Fields{{"memory", Amount(mib, "Mi")}, {"multiprocessors", Amount(14L * slices)}};
      if (dynamic) mig["consumesCounters"] = draws(MigCounters(mib, slices, start, size));
      if (!dynamic) mig["attributes"]["uuid"]["string"] = fmt::format("MIG-{}-{}-{}", node.name, card, start);
      spec["devices"].items().push_back(std::move(mig));
    }
  }
}

// ROCm/k8s-gpu-dra-driver: deviceinfo.go. Either four partitions that exist, or the gate AutoPartition.
void AddAmd(const NodeSpec& node, int card, JsonTree& spec) {
  for (int part = 0; node.mode == "amd-qpx" && part < 4; ++part) {
    JsonTree device =
        Device(fmt::format("gpu-{}-{}", 4 * card + part, 128 + 4 * card + part), card,
               {{"type", "amdgpu-partition"}, {"productName", node.model}, {"partitionProfile", "qpx_nps1"}});
    device["capacity"] = Fields{{"memory", Amount(node.gpu_mib / 4, "Mi")}, {"computeUnits", Amount(76)}};
    spec["devices"].items().push_back(std::move(device));
  }
  if (node.mode != "amd-auto") return;
  const std::string set = fmt::format("gpu-{}-mutex", card);
  const JsonTree counters = Fields{{"partition-mode", Amount(1)}};
  spec["sharedCounters"].items().emplace_back(Fields{{"name", set}, {"counters", counters}});
  for (const auto& [mode, count] : {std::pair("spx", 1), std::pair("dpx", 2), std::pair("cpx", 8)}) {
    JsonTree device = Device(fmt::format("gpu-{}-{}-nps1", card, mode), card,
                             {{"type", count > 1 ? "amdgpu-partition" : "amdgpu"},
                              {"productName", node.model},
                              {"computePartition", mode}});
    device["capacity"] = Fields{{"memory", Amount(node.gpu_mib, "Mi")}, {"partitions", Amount(count)}};
    device["consumesCounters"] = Items{Fields{{"counterSet", set}, {"counters", counters}}};
    if (count > 1) {
      device["allowMultipleAllocations"] = True();
      device["capacity"]["partitions"]["requestPolicy"]["default"] = "1";
      device["capacity"]["memory"]["requestPolicy"]["default"] = fmt::format("{}Mi", node.gpu_mib / count);
    }
    spec["devices"].items().push_back(std::move(device));
  }
}

// intel/intel-resource-drivers-for-kubernetes: node_state.go.
void AddIntel(const NodeSpec& node, int card, JsonTree& spec) {
  JsonTree device = Device(fmt::format("0000-{:02x}-00-0-0xe211", card + 4), card,
                           {{"type", "gpu"}, {"model", node.model}, {"driver", "xe"}, {"health", "Healthy"}});
  device["capacity"] = Fields{{"memory", Amount(node.gpu_mib, "Mi")}, {"millicores", Amount(1000)}};
  spec["devices"].items().push_back(std::move(device));
}

}  // namespace

std::span<const MigProfile> A100Profiles() {
  static const std::array<MigProfile, 6> kProfiles{{{"1g.5gb", 19, 4864, 1, 1, {0, 1, 2, 3, 4, 5, 6}},
                                                    {"1g.10gb", 15, 9856, 1, 2, {0, 2, 4, 6}},
                                                    {"2g.10gb", 14, 9856, 2, 2, {0, 2, 4}},
                                                    {"3g.20gb", 9, 19968, 3, 4, {0, 4}},
                                                    {"4g.20gb", 5, 19968, 4, 4, {0}},
                                                    {"7g.40gb", 0, 40192, 7, 8, {0}}}};
  return kProfiles;
}

NodeSpec A100Node(std::string name, int gpus, std::string backend, std::string mode) {
  return {.name = std::move(name),
          .gpus = gpus,
          .backend = std::move(backend),
          .gpu_mib = 40960,
          .model = "NVIDIA-A100-SXM4-40GB",
          .mode = std::move(mode)};
}

std::string SliceJson(const NodeSpec& node) {
  JsonTree slice = Fields{{"apiVersion", "resource.k8s.io/v1"}, {"kind", "ResourceSlice"}};
  slice["metadata"]["name"] = node.name + "-gpus";
  JsonTree& spec = slice["spec"] =
      Fields{{"driver", DriverOf(node)}, {"nodeName", node.name}, {"devices", Items()}};
  spec["pool"] = Fields{{"name", node.name}, {"generation", 1}, {"resourceSliceCount", 1}};
  const auto add = node.mode.starts_with("amd") ? AddAmd : node.mode == "intel" ? AddIntel : AddNvidia;
  for (int card = 0; card < node.gpus; ++card) add(node, card, spec);
  return slice.Dump();
}

std::vector<std::string> DeviceClassJsons(const NodeSpec& node) {
  const auto made = [&node](std::string_view name, std::string_view type) {
    std::string expression = fmt::format("device.driver == '{}'", DriverOf(node));
    if (!type.empty())
      expression += fmt::format(" && device.attributes['gpu.nvidia.com'].type == '{}'", type);
    JsonTree object = Fields{{"apiVersion", "resource.k8s.io/v1"}, {"kind", "DeviceClass"}};
    object["metadata"]["name"] = name;
    object["spec"]["selectors"] = Items{Fields{{"cel", Fields{{"expression", expression}}}}};
    if (type == "gpu" && !node.mode.empty()) object["spec"]["extendedResourceName"] = "nvidia.com/gpu";
    return object.Dump();
  };
  if (DriverOf(node) != "gpu.nvidia.com") return {made(DriverOf(node), "")};
  return {made("gpu.nvidia.com", "gpu"), made("mig.nvidia.com", "mig")};
}

}  // namespace allot::test
