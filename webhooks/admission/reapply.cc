#include "webhooks/admission/reapply.h"

#include <algorithm>

#include "operator/base/json_value.h"
#include "webhooks/admission/pod_queue.h"
#include "webhooks/admission/wiring.h"

namespace allot {
namespace {

std::string KeyWithin(std::string_view container, std::string_view list, std::string_view name) {
  return fmt::format("{} {} {}", container, list, name);
}

JsonView FindNamed(JsonView list, std::string_view name) {
  for (const JsonView item : list.Items()) {
    if (item["name"].View() == name) return item;
  }
  return {};
}

bool HasGpuToleration(JsonView spec) {
  for (const JsonView toleration : spec["tolerations"].Items()) {
    if (toleration["key"].View() == keys::kWholeGpu) return true;
  }
  return false;
}

}  // namespace

AsWritten::AsWritten(std::string_view record) {
  if (record.empty()) return;
  const JsonDocument json(record);
  for (const auto& [key, value] : json.root().Fields()) values_.emplace(key, value.View());
}

void AsWritten::Resource(std::string_view container, std::string_view list, std::string_view name,
                         std::string_view amount) {
  Note(KeyWithin(container, list, name), amount);
}

void AsWritten::Variable(std::string_view container, JsonView variable) {
  Note(KeyWithin(container, "env", variable["name"].View()), variable["value"].View());
}

std::string AsWritten::Text() const { return Dump(values_); }

bool AsWritten::Has(const std::string& key, std::string_view value) const {
  const auto found = values_.find(key);
  return found != values_.end() && found->second == value;
}

void AsWritten::Redo(const PodView& updated, const PodView& stored, JsonPatch& patch) const {
  MapEditor annotations(patch, "/metadata/annotations", updated.annotations);
  for (const auto& [key, value] : updated.annotations.Fields()) {
    if (stored.annotations[key] && Has(std::string(key), value.View()))
      annotations.Set(key, stored.annotations[key].View());
  }
  for (const ContainerView& container : updated.containers) {
    const auto before = std::ranges::find(stored.containers, container.name(), &ContainerView::name);
    if (before == stored.containers.end()) continue;
    RedoResources(container, before->json["resources"], patch);
    RedoVariables(container, before->json["env"], patch);
  }
}

void AsWritten::RedoResources(const ContainerView& updated, JsonView stored, JsonPatch& patch) const {
  for (const std::string_view list : {"limits", "requests"}) {
    const JsonView amounts = updated.json["resources"][list];
    MapEditor editor(patch, fmt::format("{}/resources/{}", updated.Pointer(), list), amounts);
    for (const auto& [name, amount] : amounts.Fields()) {
      if (!Has(KeyWithin(updated.name(), list, name), amount.Scalar())) continue;
      stored[list][name] ? editor.Set(name, stored[list][name].Scalar()) : editor.Remove(name);
    }
  }
}

// Lists are merged by name, so a variable that admission replaced comes back as a blend of both.
void AsWritten::RedoVariables(const ContainerView& updated, JsonView stored, JsonPatch& patch) const {
  const JsonView variables = updated.json["env"];
  for (const JsonView variable : variables.Items()) {
    const std::string_view name = variable["name"].View();
    if (variable.Dump() != FindNamed(stored, name).Dump() &&
        !Has(KeyWithin(updated.name(), "env", name), variable["value"].View()))
      return;
  }
  for (const JsonView variable : stored.Items()) {
    // A manifest's `env: null` takes ours away too.
    if (!FindNamed(variables, variable["name"].View()) && !(variables.Size() == 0 && IsWired(variable)))
      return;
  }
  if (variables.Dump() == stored.Dump()) return;
  stored ? patch.AddJson(updated.Pointer() + "/env", stored.Dump())
         : patch.Remove(updated.Pointer() + "/env");
}

JsonPatch Reapply(const PodView& updated, const PodView& stored, const Settings& settings) {
  JsonPatch patch;
  const std::string_view named = updated.spec["schedulerName"].View();
  const std::string_view given = stored.spec["schedulerName"].View();
  if (settings.IsOurs(given) && named != given &&
      (settings.all_gpu_pods.enabled || stored.annotations[kDefaultsStamp] || settings.IsOurs(named) ||
       TakesOver(named, settings)))
    patch.Add("/spec/schedulerName", given);
  // A manifest's list of tolerations replaces the whole of the pod's.
  if (HasGpuToleration(stored.spec) && stored.annotations[keys::kWiredFor])
    TolerateGpuTaint(updated.spec, patch);
  AsWritten(stored.annotations[keys::kAsWritten].View()).Redo(updated, stored, patch);
  return patch;
}

}  // namespace allot
