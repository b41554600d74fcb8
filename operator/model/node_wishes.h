#pragma once

#include <string>
#include <vector>

#include "operator/base/json.h"
#include "operator/model/labels.h"

// Those of kube-scheduler's own filters that depend on nothing but one pod and one node.
namespace allot {

inline constexpr std::string_view kCordonTaint = "node.kubernetes.io/unschedulable";

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
  bool operator==(const Taint&) const = default;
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
    bool operator==(const Term&) const = default;
  };
  struct Toleration {
    Taint taint;  // An empty key or effect stands for any.
    bool any_value = false;
    bool operator==(const Toleration&) const = default;
  };
  Selector selector;
  std::vector<Term> affinity;  // Required. One must match, if there are any.
  std::vector<Toleration> tolerations;
  std::size_t digest = 0;  // Of all three.

  [[nodiscard]] bool MatchesAffinity(const NodeTraits& node) const;
  // By the selector and the affinity.
  [[nodiscard]] bool Selects(const NodeTraits& node) const {
    return selector.Matches(node.labels) && MatchesAffinity(node);
  }
  [[nodiscard]] bool Tolerates(const Taint& taint) const;
  [[nodiscard]] bool Tolerates(const NodeTraits& node) const;
  bool operator==(const NodeWishes&) const = default;
};

[[nodiscard]] NodeTraits ReadNodeTraits(JsonView node);
[[nodiscard]] NodeWishes ReadNodeWishes(JsonView pod_spec);

}  // namespace allot
