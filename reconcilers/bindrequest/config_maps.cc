#include "reconcilers/bindrequest/config_maps.h"

#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

constexpr Resource kConfigMaps{"v1", "configmaps"};

Task<Step> WriteOwnedConfigMap(Api& api, Meta pod, std::string name, std::string data) {
  const ApiResponse created = co_await api.Create(
      kConfigMaps.Path(pod.ns),
      fmt::format(
          R"({{"metadata":{{"name":{},"ownerReferences":[{{"apiVersion":"v1","kind":"Pod","name":{},"uid":{}}}]}},"data":{}}})",
          JsonString(name), JsonString(pod.name), JsonString(pod.uid), data));
  if (!created.conflict()) co_return Step::From(created, "creating the pod's ConfigMap");

  const ApiResponse read = co_await api.Get(kConfigMaps.Path(pod.ns, name));
  if (!read.ok()) co_return Step::From(read, "reading the pod's ConfigMap");
  const JsonDocument existing(read.body);
  if (existing["metadata"]["ownerReferences"].First()["uid"].View() != pod.uid) {
    co_return Step::Refused(fmt::format("ConfigMap {} exists and does not belong to the pod", Quote(name)));
  }
  const std::string patch = fmt::format(R"({{"metadata":{{"resourceVersion":"{}"}},"data":{}}})",
                                        ReadVersion(existing.root()), data);
  co_return Step::From(co_await api.Patch(kConfigMaps.Path(pod.ns, name), patch),
                       "filling the pod's ConfigMap");
}

}  // namespace

Task<Step> FillConfigMaps(Api& api, PodPtr pod, Annotations binding) {
  const std::string devices =
      R"("NVIDIA_VISIBLE_DEVICES":)" + JsonString(binding[std::string(keys::kVisibleDevices)]);
  std::string all = fmt::format(R"({0},"GPU_PORTION":{1},"RUNAI_NUM_OF_GPUS":{1})", devices,
                                JsonString(binding[std::string(keys::kPortion)]));
  if (binding.contains(std::string(keys::kMemoryLimit)))
    all += R"(,"CUDA_DEVICE_MEMORY_LIMIT":)" + JsonString(binding[std::string(keys::kMemoryLimit)]);

  const Step first = co_await WriteOwnedConfigMap(api, pod->meta, pod->sharing->config_map, "{" + all + "}");
  if (!first.done()) co_return first;
  // Older pods get the devices through envFrom alone.
  co_return co_await WriteOwnedConfigMap(api, pod->meta, pod->sharing->config_map + "-evar",
                                         "{" + devices + "}");
}

}  // namespace allot
