#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/meta.h"
#include "operator/model/topology.h"

namespace allot {

inline constexpr int kLargestGang = 5000;

// One kind of pod in a workload or a PodGroup.
struct Role {
  std::string name;
  int least = 0;  // That the gang cannot do without.
  int most = 0;   // That the workload's controller makes at once.
  // What that controller waits for before it makes them, in any words. Roles that wait for the same are a
  // wave.
  std::string wave;
  std::string parent;  // KAI's sub-groups form a tree, with pods in its leaves.
  std::optional<int> least_children;
  bool operator==(const Role&) const = default;
};

// What a PodGroup or a workload says about a gang.
struct GangShape {
  int min_member = 0;  // Over all roles, which may add up to more.
  std::vector<Role> roles;
  std::optional<int> least_children;  // Of the roles that have no parent.
  Topology topology;
  bool operator==(const GangShape&) const = default;

  [[nodiscard]] const Role* Find(std::string_view role) const {
    const auto found = std::ranges::find(roles, role, &Role::name);
    return found == roles.end() ? nullptr : &*found;
  }
};

struct GangSpec {
  Meta meta;
  std::string key;  // "<kind>/<namespace>/<name>"
  GangShape shape;
};

using GangSpecPtr = std::shared_ptr<const GangSpec>;

}  // namespace allot
