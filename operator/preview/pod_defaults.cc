#include "operator/preview/pod_defaults.h"

#include "operator/base/quantity.h"
#include "operator/base/text.h"
#include "operator/model/pod_view.h"

namespace allot::inspect {
namespace {

constexpr std::string_view kPriorityClassType = "scheduling.k8s.io PriorityClass";

Result<> CheckTexts(JsonView map, std::string_view field) {
  if (map && !map.IsObject()) return Fail("{} must be a map", field);
  for (const auto& [key, value] : map.Fields()) {
    if (value && !value.IsString())
      return Fail("{}[{}] is {}: it must be a string, so put it in quotes", field, Quote(key),
                  Quote(value.Dump()));
  }
  return {};
}

Result<> CheckAmounts(const ContainerView& container) {
  const JsonView resources = container.json["resources"];
  for (const std::string_view list : {"limits", "requests"}) {
    if ((resources && !resources.IsObject()) || (resources[list] && !resources[list].IsObject()))
      return Fail("the resources of container {} must be maps of limits and requests",
                  Quote(container.name()));
    for (const auto& [name, amount] : resources[list].Fields()) {
      if (ParseQuantity(amount.Scalar(), name == "cpu" ? Scale::kThousandths : Scale::kUnits).value_or(-1) >=
          0)
        continue;
      return Fail("resources.{}[{}] of container {} is {}: it must be a quantity, such as 500m or 8Gi", list,
                  Quote(name), Quote(container.name()), Quote(amount.Scalar()));
    }
  }
  return {};
}

void FillInAmounts(Json& container, const char* list, JsonView defaults) {
  for (const auto& [name, amount] : defaults.Fields())
    container["resources"][list].emplace(std::string(name), Copy(amount));
}

void FillInResources(Json& container, const std::vector<const SavedObjects::Object*>& ranges) {
  const JsonDocument written(Dump(container));
  FillInAmounts(container, "requests", written["resources"]["limits"]);
  for (const SavedObjects::Object* range : ranges) {
    for (const JsonView limit : range->json["spec"]["limits"].Items()) {
      if (limit["type"].View() != "Container") continue;
      // The server gives a LimitRange these defaults, but one from a file has not been there.
      for (const char* field : {"default", "max"}) FillInAmounts(container, "limits", limit[field]);
      for (const char* field : {"defaultRequest", "default", "max", "min"})
        FillInAmounts(container, "requests", limit[field]);
    }
  }
}

// The object that has `field` as the class's value, and its preemptionPolicy.
std::pair<JsonView, std::string_view> FindPriority(std::string_view name, const SavedObjects& cluster) {
  if (name.empty()) {
    for (const SavedObjects::Object* known : cluster.AllOf(kPriorityClassType)) {
      if (known->json["globalDefault"].IsTrue()) return {known->json, "value"};
    }
    return {};
  }
  if (const SavedObjects::Object* named = cluster.Find(kPriorityClassType, name))
    return {named->json, "value"};
  // A snapshot may lack the classes, but its pods show theirs.
  for (const SavedObjects::Object* pod : cluster.AllOf("v1 Pod")) {
    const JsonView spec = pod->json["spec"];
    if (spec["priorityClassName"].View() == name && spec["priority"].Int()) return {spec, "priority"};
  }
  return {};
}

Result<> FillInPriority(Json& spec, const SavedObjects& cluster) {
  if (spec.contains("priority")) return {};
  const std::string name =
      spec["priorityClassName"].is_string() ? spec["priorityClassName"].get<std::string>() : "";
  const auto [source, field] = FindPriority(name, cluster);
  if (!source && name.empty()) return {};
  if (!source) {
    return Fail("there is no PriorityClass {}; if the cluster has it, add priorityclasses to what is read",
                Quote(name));
  }
  spec["priority"] = source[field].Int().value_or(0);
  if (name.empty()) spec["priorityClassName"] = source["metadata"]["name"].View();
  if (source["preemptionPolicy"]) spec.emplace("preemptionPolicy", source["preemptionPolicy"].View());
  return {};
}

}  // namespace

Result<> CheckPodShape(JsonView pod) {
  const PodView view(pod);
  if (!view.spec["containers"].IsArray() || view.spec["containers"].Size() == 0)
    return Fail("it has no spec.containers");
  for (const ContainerView& container : view.containers) {
    if (container.name().empty()) return Fail("one of its containers has no name");
    if (Result<> valid = CheckAmounts(container); !valid) return valid;
  }
  return CheckTexts(view.labels, "metadata.labels")
      .and_then([&] { return CheckTexts(view.annotations, "metadata.annotations"); })
      .and_then([&] { return CheckTexts(view.spec["nodeSelector"], "spec.nodeSelector"); });
}

Result<> FillInDefaults(Json& pod, const SavedObjects& cluster) {
  const auto ranges = cluster.AllOf("v1 LimitRange", pod["metadata"]["namespace"].get<std::string>());
  Json& spec = pod["spec"];
  for (const char* list : {"initContainers", "containers"}) {
    if (!spec.contains(list)) continue;
    for (Json& container : spec[list]) FillInResources(container, ranges);
  }
  spec.emplace("terminationGracePeriodSeconds", 30);
  return FillInPriority(spec, cluster);
}

void ApplyRuntimeClass(Json& pod, const SavedObjects& cluster) {
  Json& spec = pod["spec"];
  if (!spec["runtimeClassName"].is_string()) return;
  const auto* named = cluster.Find("node.k8s.io RuntimeClass", spec["runtimeClassName"].get<std::string>());
  if (named == nullptr) return;
  if (const JsonView overhead = named->json["overhead"]["podFixed"]) spec["overhead"] = Copy(overhead);
  for (const auto& [key, value] : named->json["scheduling"]["nodeSelector"].Fields())
    spec["nodeSelector"][std::string(key)] = value.View();
  for (const JsonView toleration : named->json["scheduling"]["tolerations"].Items())
    spec["tolerations"].push_back(Copy(toleration));
}

void PinToNode(Json& pod, const std::string& node) {
  const Json field{{"key", "metadata.name"}, {"operator", "In"}, {"values", Json::array({node})}};
  pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
     ["nodeSelectorTerms"] = Json::array({Json{{"matchFields", Json::array({field})}}});
}

}  // namespace allot::inspect
