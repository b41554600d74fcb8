#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "operator/base/time.h"

namespace allot {

// A resourceVersion. Those of one resource type are ordered; those of different types are not.
using Version = std::int64_t;

// "namespace/name", or the name alone for a cluster-scoped object.
[[nodiscard]] inline std::string KeyOf(std::string_view ns, std::string_view name) {
  return ns.empty() ? std::string(name) : std::string(ns).append("/").append(name);
}

// The part of ObjectMeta that every cached object keeps.
struct Meta {
  std::string ns;
  std::string name;
  std::string uid;
  Version version = 0;
  WallTime created;
  bool deleting = false;

  [[nodiscard]] std::string Key() const { return KeyOf(ns, name); }
};

// Orders pointers to objects, so that a set of them needs no copy of each UID.
struct ByUid {
  using is_transparent = void;
  bool operator()(const auto& a, const auto& b) const { return a->meta.uid < b->meta.uid; }
};

}  // namespace allot
