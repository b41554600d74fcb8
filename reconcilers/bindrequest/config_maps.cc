#include "reconcilers/bindrequest/config_maps.h"

#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

Task<Step> WriteOwnedConfigMap(Context& context, Meta pod, std::string name, Json data) {
  Api& api = context.api;
  const Json owner{{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.name}, {"uid", pod.uid}};
  Json map{{"metadata", {{"name", name}, {"ownerReferences", Json::array({owner})}}}, {"data", data}};
  const ApiResponse created = co_await api.Create(kConfigMaps.Path(pod.ns), Dump(map));
  if (!created.conflict()) co_return Step::From(created, "creating the pod's ConfigMap");

  const ApiResponse read = co_await api.Get(kConfigMaps.Path(pod.ns, name));
  if (!read.ok()) co_return Step::From(read, "reading the pod's ConfigMap");
  const JsonDocument existing(read.body);
  if (existing["metadata"]["ownerReferences"].First()["uid"].View() != pod.uid) {
    co_return Step::Refused(fmt::format("ConfigMap {} exists and does not belong to the pod", Quote(name)));
  }
  // A later attempt writes to the pod first, and then changes the map. So either this read or the map's
  // version shows it.
  if (Result<> fetched = co_await context.caches.pods.Fetch(pod.ns, pod.name); !fetched)
    co_return Step::Retry(fetched.error());
  if (const PodPtr now = context.Current(pod); !now || now->meta.version != pod.version)
    co_return Step::Retry("the pod has changed");
  map["metadata"] = {{"resourceVersion", std::to_string(ReadVersion(existing.root()))},
                     {"annotations", {{keys::kAttempt, std::to_string(pod.version)}}}};
  co_return Step::From(co_await api.Patch(kConfigMaps.Path(pod.ns, name), Dump(map)),
                       "filling the pod's ConfigMap");
}

}  // namespace

Task<Step> FillConfigMaps(Context& context, Meta flagged, std::string name, Annotations binding) {
  const Json devices{{"NVIDIA_VISIBLE_DEVICES", binding[std::string(keys::kVisibleDevices)]}};
  Json all = devices;
  all["GPU_PORTION"] = all["RUNAI_NUM_OF_GPUS"] = binding[std::string(keys::kPortion)];
  if (binding.contains(std::string(keys::kMemoryLimit)))
    all["CUDA_DEVICE_MEMORY_LIMIT"] = binding[std::string(keys::kMemoryLimit)];

  const Step first = co_await WriteOwnedConfigMap(context, flagged, name, all);
  if (!first.done()) co_return first;
  // Older pods get the devices through envFrom alone.
  co_return co_await WriteOwnedConfigMap(context, flagged, name + "-evar", devices);
}

}  // namespace allot
