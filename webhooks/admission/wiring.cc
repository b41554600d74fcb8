#include "webhooks/admission/wiring.h"

#include <algorithm>

#include "operator/backends/share_values.h"
#include "operator/base/json_writer.h"
#include "operator/base/text.h"
#include "operator/codec/terms.h"
#include "operator/model/queue.h"
#include "webhooks/admission/reapply.h"

namespace allot {
namespace {

constexpr std::string_view kVisibleDevicesVariable = "NVIDIA_VISIBLE_DEVICES";

void WriteVariable(JsonWriter& json, std::string_view name, const Wiring::Variable& variable) {
  json.Object().Field("name", name);
  if (variable.annotation.empty()) {
    json.Field("value", variable.value);
  } else {
    json.Text("valueFrom").Object().Text("fieldRef").Object().Field("apiVersion", "v1");
    json.Field("fieldPath", fmt::format("metadata.annotations['{}']", variable.annotation));
    json.EndObject().EndObject();
  }
  json.EndObject();
}

bool ReadsOurAnnotation(JsonView variable) {
  const std::string_view field = variable["valueFrom"]["fieldRef"]["fieldPath"].View();
  const auto reads = [field](keys::Key key) { return field.find(key) != std::string_view::npos; };
  return reads(keys::kVisibleDevices) || reads(keys::kPortion) || reads(keys::kMemoryLimit) ||
         reads(keys::kShareMib) || reads(keys::kFrameworkFraction);
}

class PodWiring {
 public:
  PodWiring(const PodView& pod, const Admitted& admitted, const Settings& settings, Wiring wiring)
      : pod_(pod),
        admitted_(admitted),
        request_(admitted.parsed.request),
        settings_(settings),
        wiring_(std::move(wiring)),
        kai_prefix_(pod.annotations[keys::kKaiConfigMap].View()),
        overwritten_(pod.annotations[keys::kAsWritten].View()) {}

  Result<JsonPatch> Run(std::string_view ns, Injection injection, std::string_view claim) && {
    if (Result<> wired = admitted_.untouched ? Result<>() : WireSpec(injection, claim); !wired)
      return Fail(wired);
    WireMetadata(ns);
    return std::move(patch_);
  }

 private:
  Result<> WireSpec(Injection injection, std::string_view claim) {
    if (!admitted_.moves_to.empty()) patch_.Add("/spec/schedulerName", admitted_.moves_to);
    if (admitted_.replaced != nullptr) AddGate(admitted_.replaced->gate);
    if (admitted_.paced) AddGate(keys::kPaceGate);
    if (admitted_.shares()) {
      if (injection != Injection::kNri && claim.empty() && !settings_.runtime_class_name.empty() &&
          pod_.spec["runtimeClassName"].View().empty())
        patch_.Add("/spec/runtimeClassName", settings_.runtime_class_name);
      if (settings_.tolerate_gpu_taint) TolerateGpuTaint(pod_.spec, patch_);
    }
    MapEditor selector(patch_, "/spec/nodeSelector", pod_.spec["nodeSelector"]);
    for (const auto& [key, value] : wiring_.node_selector) selector.Set(key, value);
    WireClaim("/spec/resourceClaims", pod_.spec["resourceClaims"], !claim.empty(), claim);
    for (const ContainerView& container : pod_.containers) {
      const std::string path = container.Pointer();
      const bool claims = !claim.empty() && container.position == request_.asks.front().position;
      if (admitted_.shares()) WireResources(container, path, claims);
      WireClaim(path + "/resources/claims", container.json["resources"]["claims"], claims);
      if (Result<> wired = WireEnvironment(container, path); !wired) return Fail(wired);
      DropKaiReferences(path + "/envFrom", container.json["envFrom"], "configMapRef");
    }
    DropKaiReferences("/spec/volumes", pod_.spec["volumes"], "configMap");
    return {};
  }

  // The entry of a pod that this one was copied from goes.
  void WireClaim(const std::string& path, JsonView list, bool wanted, std::string_view object = {}) {
    JsonWriter entries;
    entries.Array();
    bool had = false;
    for (const JsonView entry : list.Items()) {
      entry["name"].View() == kShareClaimEntry ? void(had = true) : void(entries.Raw(entry.Dump()));
    }
    if (wanted) {
      entries.Object().Field("name", kShareClaimEntry);
      if (!object.empty()) entries.Field("resourceClaimName", object);
      entries.EndObject();
    }
    if (!had && !wanted) return;
    std::string text = entries.EndArray().Done();
    if (text == "[]") return patch_.Remove(path);
    if (text != list.Dump()) patch_.AddJson(path, std::move(text));
  }

  void AddGate(std::string_view name) {
    for (const JsonView gate : pod_.spec["schedulingGates"].Items()) {
      if (gate["name"].View() == name) return;
    }
    if (!pod_.spec["schedulingGates"].IsArray()) patch_.AddJson("/spec/schedulingGates", "[]");
    patch_.AddJson("/spec/schedulingGates/-", JsonWriter().Object().Field("name", name).EndObject().Done());
  }

  void WireMetadata(std::string_view ns) {
    auto& stamps = wiring_.annotations;
    if (admitted_.shares()) stamps[keys::kWiredFor] = request_.backend->name;
    if (admitted_.shares() && request_.enforced) stamps[keys::kEnforce] = "true";
    if (request_.isolated() && !pod_.annotations[keys::kIsolation]) stamps[keys::kIsolation] = "mig";
    for (const auto& [key, value] : admitted_.inherited) stamps[key] = value;
    // "The first container" would change its meaning if a later webhook put one in front.
    if (admitted_.shares() && AsksByAnnotation(pod_) && !pod_.annotations[keys::kContainerName]) {
      stamps[keys::kContainerName] = pod_.containers[request_.asks.front().position].name();
    }
    if (!admitted_.membership.name.empty()) stamps[keys::kPodGroupKey] = KeyOf(ns, admitted_.membership.name);
    if (admitted_.under_kueue)
      stamps[keys::kTerms] = TermsJson({.queue = std::string(kKueueQueue), .under_kueue = true});
    for (const auto& [key, value] : stamps) {
      if (!key.starts_with("allot.gpu/") && pod_.annotations[key] && pod_.annotations[key].View() != value)
        overwritten_.Annotation(key, pod_.annotations[key].View());
    }
    if (!overwritten_.empty()) stamps[keys::kAsWritten] = overwritten_.Text();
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
      const auto names_node = [key](const BackendRules* rules) {
        return key == rules->backend()->node_label;
      };
      if ((IsGroupLabel(key) && !pinned) ||
          (!admitted_.untouched && std::ranges::any_of(AllRules(), names_node)))
        labels.Remove(key);
    }
    if (!request_.pinned_group.empty()) labels.Set(keys::kGroup, request_.pinned_group);
    if (!admitted_.queue.empty()) labels.Set(keys::kQueue, admitted_.queue);
  }

  void WireResources(const ContainerView& container, const std::string& path, bool claims) {
    const auto& wanted = wiring_.containers[container.position].resources;
    const JsonView resources = container.json["resources"];
    if (!resources && (!wanted.empty() || claims)) patch_.AddJson(path + "/resources", "{}");
    for (const std::string_view list : {"limits", "requests"}) {
      if (!resources[list] && wanted.empty()) continue;
      MapEditor editor(patch_, fmt::format("{}/resources/{}", path, list), resources[list]);
      for (const BackendRules* rules : AllRules()) {
        for (const keys::Key name : rules->Resources()) {
          const bool dropped = !wanted.contains(name) && !wiring_.keeps_resources;
          if (dropped) editor.Remove(name);
          const JsonView given = resources[list][name];
          if (given && (dropped || (wanted.contains(name) && wanted.at(name) != given.Scalar())))
            overwritten_.Resource(container.name(), list, name, given.Scalar());
        }
      }
      if (const std::string_view earlier = pod_.annotations[keys::kInstance].View();
          earlier.starts_with(keys::kMigPrefix) && !wanted.contains(earlier))
        editor.Remove(earlier);
      for (const auto& [name, amount] : wanted) editor.Set(name, amount);
    }
  }

  Result<> WireEnvironment(const ContainerView& container, const std::string& path) {
    auto& ours = wiring_.containers[container.position].variables;
    const bool asks = std::ranges::count(request_.asks, container.position, &Ask::position) > 0;
    // Beside a capped container, another could take the same GPU with no cap.
    const bool enforced = admitted_.shares() && request_.enforced;
    const bool has_claims = container.json["resources"]["claims"].Size() > 0;
    const bool blocked = !asks && !HasWholeDevices(container) &&
                         (enforced || (settings_.block_visible_devices && !has_claims));
    if (blocked) ours[kVisibleDevicesVariable].value = "void";

    std::vector<JsonView> kept;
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
      const bool reserved = name == kVisibleDevicesVariable || std::ranges::count(kCapVariables, name) > 0;
      const bool dropped = stale || ours.contains(name) || ((asks || enforced) && reserved);
      const bool stays = blocked && value == "void" && kept.empty();
      if (dropped && !stale && !stays) overwritten_.Variable(container.name(), variable);
      if (!dropped) kept.push_back(variable);
    }
    if (ours.empty() && kept.size() == container.json["env"].Size()) return {};
    // Ours come first, so that the pod's own variables can refer to them.
    JsonWriter variables;
    variables.Array();
    for (const auto& [name, variable] : ours) WriteVariable(variables, name, variable);
    for (const JsonView variable : kept) variables.Raw(variable.Dump());
    patch_.AddJson(path + "/env", variables.EndArray().Done());
    return {};
  }

  [[nodiscard]] static bool HasWholeDevices(const ContainerView& container) {
    for (const auto& [name, amount] : container.json["resources"]["limits"].Fields()) {
      if ((name == keys::kWholeGpu || name.starts_with(keys::kMigPrefix)) && amount.Scalar() != "0")
        return true;
    }
    return false;
  }

  [[nodiscard]] bool IsKaiConfigMap(JsonView reference) const {
    return !kai_prefix_.empty() && reference["name"].View().starts_with(kai_prefix_);
  }

  [[nodiscard]] bool IsEarlierWiring(JsonView variable) const {
    return ReadsOurAnnotation(variable) || IsKaiConfigMap(variable["valueFrom"]["configMapKeyRef"]);
  }

  // Those ConfigMaps belong to the pod that this one was copied from.
  void DropKaiReferences(const std::string& path, JsonView list, std::string_view member) {
    if (kai_prefix_.empty()) return;
    for (std::size_t kept = 0; const JsonView item : list.Items()) {
      if (IsKaiConfigMap(item[member])) {
        patch_.Remove(fmt::format("{}/{}", path, kept));
      } else {
        ++kept;
      }
    }
  }

  const PodView& pod_;
  const Admitted& admitted_;
  const GpuRequest& request_;
  const Settings& settings_;
  Wiring wiring_;
  const std::string_view kai_prefix_;
  AsWritten overwritten_;
  JsonPatch patch_;
};

}  // namespace

Result<JsonPatch> WirePod(const PodView& pod, std::string_view ns, const Admitted& admitted,
                          const Settings& settings, Injection injection, std::string_view claim) {
  Result<Wiring> wiring =
      admitted.shares()
          ? RulesOf(admitted.parsed.request.backend).Wire(pod, admitted.parsed, settings, injection)
          : Wiring();
  if (!wiring) return Fail(wiring);
  WireShareValues(admitted.parsed.request, *wiring);
  return PodWiring(pod, admitted, settings, *std::move(wiring)).Run(ns, injection, claim);
}

bool IsWired(JsonView variable) {
  return ReadsOurAnnotation(variable) ||
         (variable["name"].View() == kVisibleDevicesVariable && variable["value"].View() == "void");
}

void TolerateGpuTaint(JsonView spec, JsonPatch& patch) {
  for (const JsonView toleration : spec["tolerations"].Items()) {
    const std::string_view key = toleration["key"].View();
    const std::string_view effect = toleration["effect"].View();
    if ((key.empty() || key == keys::kWholeGpu) && (effect.empty() || effect == "NoSchedule")) return;
  }
  if (!spec["tolerations"].IsArray()) patch.AddJson("/spec/tolerations", "[]");
  JsonWriter toleration;
  toleration.Object().Field("key", keys::kWholeGpu).Field("operator", "Exists").Field("effect", "NoSchedule");
  patch.AddJson("/spec/tolerations/-", toleration.EndObject().Done());
}

}  // namespace allot
