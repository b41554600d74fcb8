#include "webhooks/admission/wiring.h"

#include <algorithm>
#include <map>

#include "operator/base/text.h"

namespace allot {
namespace {

constexpr std::string_view kVisibleDevicesVariable = "NVIDIA_VISIBLE_DEVICES";

using StringMap = std::map<std::string_view, std::string>;

std::string FromAnnotation(keys::Key key) {
  return fmt::format(
      R"("valueFrom":{{"fieldRef":{{"apiVersion":"v1","fieldPath":"metadata.annotations['{}']"}}}})", key);
}

class PodWiring {
 public:
  PodWiring(const PodView& pod, const Admitted& admitted, const Settings& settings, Injection injection)
      : pod_(pod),
        admitted_(admitted),
        request_(admitted.parsed.request),
        settings_(settings),
        injection_(injection),
        kai_prefix_(pod.annotations[keys::kKaiConfigMap].View()) {}

  Result<JsonPatch> Run(std::string_view ns) && {
    WireMetadata(ns);
    if (admitted_.untouched) return std::move(patch_);
    if (admitted_.moves) patch_.Add("/spec/schedulerName", JsonString(settings_.SchedulerName()));
    if (admitted_.shares()) {
      if (Result<> wired = WireRuntime(); !wired) return Fail(wired);
      if (settings_.tolerate_gpu_taint) TolerateGpuTaint(pod_.spec, patch_);
    }
    for (const ContainerView& container : pod_.containers) {
      const auto found = std::ranges::find(request_.asks, container.position, &Ask::position);
      const Ask* ask = found == request_.asks.end() ? nullptr : &*found;
      const std::string path =
          fmt::format("/spec/{}/{}", container.kind == ContainerKind::kApp ? "containers" : "initContainers",
                      container.index);
      if (admitted_.shares()) WireResources(container, path, ask);
      if (Result<> wired = WireEnvironment(container, path, ask); !wired) return Fail(wired);
      DropKaiReferences(path + "/envFrom", container.json["envFrom"], "configMapRef");
    }
    DropKaiReferences("/spec/volumes", pod_.spec["volumes"], "configMap");
    return std::move(patch_);
  }

 private:
  Result<> WireRuntime() {
    if (injection_ != Injection::kNri) {
      if (!settings_.runtime_class_name.empty() && pod_.spec["runtimeClassName"].View().empty())
        patch_.Add("/spec/runtimeClassName", JsonString(settings_.runtime_class_name));
      return {};
    }
    // The name becomes part of an annotation's key.
    const std::string_view name = pod_.containers[request_.asks.front().position].name();
    constexpr std::size_t kLongest = 63 - std::string_view("container.").size();
    if (request_.backend != Backend::kReservation || name.size() <= kLongest) return {};
    return Fail("container {} has too long a name to be given a GPU through NRI: the most is {} characters",
                Quote(name), kLongest);
  }

  void WireMetadata(std::string_view ns) {
    StringMap stamps = admitted_.shares() ? RequestAnnotations() : StringMap();
    if (admitted_.shares()) stamps[keys::kWiredFor] = NameOf(request_.backend);
    // "The first container" would change its meaning if a later webhook put one in front.
    if (admitted_.shares() && admitted_.parsed.syntax == Backend::kReservation &&
        !pod_.annotations[keys::kContainerName]) {
      stamps[keys::kContainerName] = pod_.containers[request_.asks.front().position].name();
    }
    if (!admitted_.membership.name.empty()) stamps[keys::kPodGroupKey] = KeyOf(ns, admitted_.membership.name);
    MapEditor annotations(patch_, "/metadata/annotations", pod_.annotations);
    for (const auto& [key, value] : pod_.annotations.Fields()) {
      const bool others = admitted_.untouched && !key.starts_with("allot.gpu/");
      const bool names_gpus =
          key.starts_with(keys::kNriDomain) && (admitted_.shares() || settings_.block_visible_devices);
      if ((IsStampedAnnotation(key) || names_gpus) && !others && !stamps.contains(key))
        annotations.Remove(key);
    }
    for (const auto& [key, value] : stamps) annotations.Set(key, value);

    MapEditor labels(patch_, "/metadata/labels", pod_.labels);
    for (const auto& [key, value] : pod_.labels.Fields()) {
      const bool pinned = key == keys::kGroup && !request_.pinned_group.empty();
      if ((IsGroupLabel(key) && !pinned) || (key == keys::kHami.node && !admitted_.untouched))
        labels.Remove(key);
    }
    if (!request_.pinned_group.empty()) labels.Set(keys::kGroup, request_.pinned_group);
  }

  // The user's own spelling stays where it can, or applying the same file again would look like a change.
  // KAI's scheduler reads only the plainest one.
  [[nodiscard]] StringMap RequestAnnotations() const {
    const bool translated = admitted_.parsed.syntax != Backend::kReservation;
    if (request_.backend != Backend::kReservation ||
        (!translated && settings_.scheduler != Settings::Scheduler::kKai))
      return {};
    const Ask& ask = request_.asks.front();
    StringMap annotations;
    const std::string_view given = pod_.annotations[keys::kFraction].View();
    if (ask.memory.mib > 0) {
      annotations[keys::kMemory] = std::to_string(ask.memory.mib);
    } else if (translated || given.find_first_not_of("0123456789.") != std::string_view::npos) {
      annotations[keys::kFraction] = FormatDecimal(ask.memory.millionths, Scale::kMillionths);
    }
    if (ask.count > 1 || pod_.annotations[keys::kDeviceCount])
      annotations[keys::kDeviceCount] = std::to_string(ask.count);
    if (translated) annotations[keys::kContainerName] = pod_.containers[ask.position].name();
    return annotations;
  }

  [[nodiscard]] StringMap PluginResources(const Ask& ask) const {
    const keys::VgpuDialect& names = DialectOf(request_.backend);
    StringMap resources{{names.count, std::to_string(ask.count)}};
    // KAI's annotations stay as the record of the size: a percentage could not say 0.004.
    if (admitted_.parsed.syntax == request_.backend || admitted_.parsed.syntax == Backend::kReservation)
      return resources;
    const int factor = MemoryFactorOf(request_.backend, settings_);
    if (ask.memory.mib > 0) {
      resources[names.memory] = std::to_string((ask.memory.mib + factor - 1) / factor);
    } else {
      resources[names.percentage] = std::to_string(ask.memory.millionths * 100 / kMillion);
    }
    resources[names.cores] = std::to_string(ask.cores);
    return resources;
  }

  void WireResources(const ContainerView& container, const std::string& path, const Ask* ask) {
    const StringMap wanted = ask != nullptr && IsVgpu(request_.backend) ? PluginResources(*ask) : StringMap();
    const JsonView resources = container.json["resources"];
    if (!resources && !wanted.empty()) patch_.Add(path + "/resources", "{}");
    for (const std::string_view list : {"limits", "requests"}) {
      if (!resources[list] && wanted.empty()) continue;
      MapEditor editor(patch_, fmt::format("{}/resources/{}", path, list), resources[list]);
      for (const keys::VgpuDialect* names : {&keys::kHami, &keys::kVolcano}) {
        if (IsVgpu(request_.backend) && admitted_.parsed.syntax == request_.backend) break;
        for (const keys::Key name : {names->count, names->memory, names->percentage, names->cores}) {
          if (!wanted.contains(name)) editor.Remove(name);
        }
      }
      for (const auto& [name, amount] : wanted) editor.Set(name, amount);
    }
  }

  Result<> WireEnvironment(const ContainerView& container, const std::string& path, const Ask* ask) {
    StringMap ours;
    const bool blocked = ask == nullptr && settings_.block_visible_devices && !HasWholeDevices(container);
    if (blocked) ours[kVisibleDevicesVariable] = R"("value":"void")";
    if (ask != nullptr && request_.backend == Backend::kReservation) {
      ours[kVisibleDevicesVariable] = FromAnnotation(keys::kVisibleDevices);
      ours["GPU_PORTION"] = ours["RUNAI_NUM_OF_GPUS"] = FromAnnotation(keys::kPortion);
      if (settings_.memory_limit_variable)
        ours["CUDA_DEVICE_MEMORY_LIMIT"] = FromAnnotation(keys::kMemoryLimit);
    }
    if (const JsonView priority = container.Resource("nvidia.com/priority");
        priority && ask != nullptr && request_.backend == Backend::kHami) {
      ours["CUDA_TASK_PRIORITY"] = R"("value":)" + JsonString(priority.Scalar());
    }

    // Ours come first, so that the pod's own variables can refer to them.
    std::vector<std::string> variables;
    for (const auto& [name, source] : ours)
      variables.push_back(fmt::format(R"({{"name":"{}",{}}})", name, source));
    bool changed = !ours.empty();
    for (const JsonView variable : container.json["env"].Items()) {
      const std::string_view name = variable["name"].View();
      const std::string_view value = variable["value"].View();
      const bool stale = IsEarlierWiring(variable);
      if (blocked && name == kVisibleDevicesVariable && !stale &&
          (variable["valueFrom"] || (!value.empty() && value != "void" && value != "none"))) {
        return Fail(
            "container {} sets {} to {} but asks for no GPU: it may only be empty, \"void\" or \"none\"",
            Quote(container.name()), name, variable["valueFrom"] ? "a reference" : Quote(value));
      }
      // A container's own variable would override the one that a vGPU plugin gives it.
      const bool dropped =
          stale || ours.contains(name) || (ask != nullptr && name == kVisibleDevicesVariable);
      if (!dropped) variables.push_back(variable.Dump());
      changed = changed || dropped;
    }
    if (changed) patch_.Add(path + "/env", "[" + Join(variables, ",") + "]");
    return {};
  }

  [[nodiscard]] static bool HasWholeDevices(const ContainerView& container) {
    for (const auto& [name, amount] : container.json["resources"]["limits"].Fields()) {
      if ((name == keys::kWholeGpu || name.starts_with("nvidia.com/mig-")) && amount.Scalar() != "0")
        return true;
    }
    return container.json["resources"]["claims"].Size() > 0;
  }

  [[nodiscard]] bool IsKaiConfigMap(JsonView reference) const {
    return !kai_prefix_.empty() && reference["name"].View().starts_with(kai_prefix_);
  }

  [[nodiscard]] bool IsEarlierWiring(JsonView variable) const {
    const JsonView source = variable["valueFrom"];
    const std::string_view field = source["fieldRef"]["fieldPath"].View();
    const auto reads = [field](keys::Key key) { return field.find(key) != std::string_view::npos; };
    return reads(keys::kVisibleDevices) || reads(keys::kPortion) || reads(keys::kMemoryLimit) ||
           IsKaiConfigMap(source["configMapKeyRef"]);
  }

  // Those ConfigMaps belong to the pod that this one was copied from.
  void DropKaiReferences(const std::string& path, JsonView list, std::string_view member) {
    if (kai_prefix_.empty()) return;
    std::vector<std::string> kept;
    for (const JsonView item : list.Items()) {
      if (!IsKaiConfigMap(item[member])) kept.push_back(item.Dump());
    }
    if (kept.size() < list.Size()) patch_.Add(path, "[" + Join(kept, ",") + "]");
  }

  const PodView& pod_;
  const Admitted& admitted_;
  const GpuRequest& request_;
  const Settings& settings_;
  const Injection injection_;
  const std::string_view kai_prefix_;
  JsonPatch patch_;
};

}  // namespace

Result<JsonPatch> WirePod(const PodView& pod, std::string_view ns, const Admitted& admitted,
                          const Settings& settings, Injection injection) {
  return PodWiring(pod, admitted, settings, injection).Run(ns);
}

void TolerateGpuTaint(JsonView spec, JsonPatch& patch) {
  for (const JsonView toleration : spec["tolerations"].Items()) {
    const std::string_view key = toleration["key"].View();
    const std::string_view effect = toleration["effect"].View();
    if ((key.empty() || key == keys::kWholeGpu) && (effect.empty() || effect == "NoSchedule")) return;
  }
  if (!spec["tolerations"].IsArray()) patch.Add("/spec/tolerations", "[]");
  patch.Add("/spec/tolerations/-", R"({"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"})");
}

}  // namespace allot
