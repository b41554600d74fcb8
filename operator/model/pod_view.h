#pragma once

#include <string_view>
#include <vector>

#include "operator/base/json.h"
#include "operator/model/labels.h"
#include "operator/model/request.h"

namespace allot {

struct ContainerView {
  JsonView json;
  int position = 0;  // Among the init containers, then the app containers.
  int index = 0;     // In its own list.
  ContainerKind kind = ContainerKind::kApp;

  [[nodiscard]] std::string_view name() const { return json["name"].View(); }
  [[nodiscard]] bool privileged() const { return json["securityContext"]["privileged"].IsTrue(); }
  // Where it is in the pod, for a JSON patch.
  [[nodiscard]] std::string Pointer() const;
  // The limit, else the request.
  [[nodiscard]] JsonView Resource(std::string_view name) const;
  // Its entry in `env`.
  [[nodiscard]] JsonView Variable(std::string_view name) const;
};

// The parts of a pod's JSON that every reader starts from. A pod template reads the same way.
struct PodView {
  explicit PodView(JsonView pod);

  [[nodiscard]] bool HasResource(std::string_view name) const;

  JsonView metadata;
  JsonView labels;
  JsonView annotations;
  JsonView spec;
  JsonView status;
  std::vector<ContainerView> containers;
  int init_containers = 0;
};

// The ownerReference of the object's controller, if it has one.
[[nodiscard]] JsonView ControllerOf(JsonView metadata);
// How much of the resource a node offers.
[[nodiscard]] std::int64_t Allocatable(JsonView node, std::string_view resource);
[[nodiscard]] Labels ReadLabels(JsonView labels);
[[nodiscard]] Selector::Operator ReadOperator(std::string_view name);
// A metav1.LabelSelector or a NodeSelectorTerm.
[[nodiscard]] Selector ReadSelector(JsonView selector);

}  // namespace allot
