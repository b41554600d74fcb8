#include "operator/model/pod_view.h"

#include <algorithm>

namespace allot {

Selector::Operator ReadOperator(std::string_view name) {
  if (name == "NotIn") return Selector::Operator::kNotIn;
  if (name == "Exists") return Selector::Operator::kExists;
  if (name == "DoesNotExist") return Selector::Operator::kDoesNotExist;
  if (name == "Gt") return Selector::Operator::kGreater;
  return name == "Lt" ? Selector::Operator::kLess : Selector::Operator::kIn;
}

std::string ContainerView::Pointer() const {
  return fmt::format("/spec/{}/{}", kind == ContainerKind::kApp ? "containers" : "initContainers", index);
}

JsonView ContainerView::Variable(std::string_view name) const {
  for (const JsonView variable : json["env"].Items()) {
    if (variable["name"].View() == name) return variable;
  }
  return {};
}

JsonView ContainerView::Resource(std::string_view name) const {
  const JsonView resources = json["resources"];
  const JsonView limit = resources["limits"][name];
  return limit ? limit : resources["requests"][name];
}

PodView::PodView(JsonView pod)
    : metadata(pod["metadata"]),
      labels(metadata["labels"]),
      annotations(metadata["annotations"]),
      spec(pod["spec"]),
      status(pod["status"]) {
  for (const JsonView container : spec["initContainers"].Items()) {
    const bool sidecar = container["restartPolicy"].View() == "Always";
    containers.push_back({container, init_containers, init_containers,
                          sidecar ? ContainerKind::kSidecar : ContainerKind::kInit});
    ++init_containers;
  }
  for (const JsonView container : spec["containers"].Items()) {
    const int position = static_cast<int>(containers.size());
    containers.push_back({container, position, position - init_containers});
  }
}

bool PodView::HasResource(std::string_view name) const {
  return std::ranges::any_of(containers,
                             [name](const ContainerView& c) { return static_cast<bool>(c.Resource(name)); });
}

JsonView ControllerOf(JsonView metadata) {
  for (const JsonView owner : metadata["ownerReferences"].Items()) {
    if (owner["controller"].IsTrue()) return owner;
  }
  return {};
}

std::int64_t Allocatable(JsonView node, std::string_view resource) {
  return ParseQuantity(node["status"]["allocatable"][resource].Scalar()).value_or(0);
}

Labels ReadLabels(JsonView labels) {
  Labels packed;
  for (const auto& [key, value] : labels.Fields()) packed.Add(key, value.View());
  packed.ShrinkToFit();
  return packed;
}

Selector ReadSelector(JsonView selector) {
  Selector read;
  for (const auto& [key, value] : selector["matchLabels"].Fields()) {
    read.requirements.push_back({std::string(key), Selector::Operator::kIn, {value.Str()}});
  }
  for (const JsonView expression : selector["matchExpressions"].Items()) {
    read.requirements.push_back({expression["key"].Str(), ReadOperator(expression["operator"].View()),
                                 expression["values"].Strings()});
  }
  return read;
}

}  // namespace allot
