#pragma once

#include <string>
#include <vector>

#include "operator/base/json.h"
#include "operator/model/labels.h"

// Those of kube-scheduler's own filters that depend on nothing but one pod and one node.
namespace allot::inspect {

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
};

struct NodeTraits {
  Labels labels;
  Labels fields;              // metadata.name, for matchFields.
  std::vector<Taint> taints;  // Those that keep pods off. A cordon is one.
};

struct NodeWishes {
  struct Term {
    Selector labels;
    Selector fields;
  };
  struct Toleration {
    Taint taint;  // An empty key or effect stands for any.
    bool any_value = false;
  };
  Selector selector;
  std::vector<Term> affinity;  // Required. One must match, if there are any.
  std::vector<Toleration> tolerations;
};

struct Exclusion {
  std::string reason;  // The same text for all nodes with the same cause.
  std::string remedy;  // Lacks only the node's name at its end.
};

[[nodiscard]] NodeTraits ReadNodeTraits(JsonView node);
[[nodiscard]] NodeWishes ReadNodeWishes(JsonView pod_spec);

// All that keeps the pod off the node.
[[nodiscard]] std::vector<Exclusion> Exclusions(const NodeWishes& pod, const NodeTraits& node);

}  // namespace allot::inspect
