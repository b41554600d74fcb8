#pragma once

#include <memory>
#include <string>

#include "operator/base/json.h"

namespace allot::test {

// A whole API object. The simulated nodes and the oracle read these, and none of the operator's codecs.
struct Object {
  explicit Object(std::string_view json)
      : document(std::make_shared<JsonDocument>(json)), meta(ReadMeta(document->root())) {}
  static Object From(JsonView json) { return Object(json.Dump()); }

  JsonView operator[](std::string_view key) const { return (*document)[key]; }
  [[nodiscard]] JsonView Annotation(std::string_view key) const {
    return (*this)["metadata"]["annotations"][key];
  }
  [[nodiscard]] JsonView Label(std::string_view key) const { return (*this)["metadata"]["labels"][key]; }

  // For pods.
  [[nodiscard]] std::string_view node() const { return (*this)["spec"]["nodeName"].View(); }
  [[nodiscard]] std::string_view phase() const { return (*this)["status"]["phase"].View(); }
  [[nodiscard]] bool finished() const { return phase() == "Succeeded" || phase() == "Failed"; }
  [[nodiscard]] bool live() const { return !node().empty() && !finished(); }
  [[nodiscard]] bool evicted() const {
    for (const JsonView condition : (*this)["status"]["conditions"].Items()) {
      if (condition["reason"].View() == "EvictionByEvictionAPI") return true;
    }
    return false;
  }
  // The name of the first ResourceClaim that it names, or of the one for its extended resources.
  [[nodiscard]] std::string_view any_claim() const {
    const JsonView named = (*this)["spec"]["resourceClaims"].First();
    return (named ? named : (*this)["status"]["extendedResourceClaimStatus"])["resourceClaimName"].View();
  }
  [[nodiscard]] bool shares_by_claim() const { return Annotation("allot.gpu/wired-for").View() == "dra"; }
  // The same, unless that is its share's.
  [[nodiscard]] std::string_view claim() const { return shares_by_claim() ? "" : any_claim(); }

  // For claims.
  [[nodiscard]] JsonView device() const {
    return (*this)["status"]["allocation"]["devices"]["results"].First();
  }
  [[nodiscard]] bool reserved_for(const Object& pod) const {
    for (const JsonView consumer : (*this)["status"]["reservedFor"].Items()) {
      if (consumer["uid"].View() == pod.meta.uid) return true;
    }
    return false;
  }

  std::shared_ptr<const JsonDocument> document;
  Meta meta;
};

using ObjectPtr = std::shared_ptr<const Object>;

inline constexpr std::string_view kReservationNamespace = "kai-resource-reservation";

// On a pod: what its simulated process does, as "MIB PERCENT", on its own GPUs or on the one whose UUID
// follows. Without this it is busy, and holds one MiB.
inline constexpr std::string_view kGpuUse = "simulated-node/gpu-use";

// Where a simulated node records, for each container, its environment and the GPUs that it really got:
// {"main": {"gpus": ["GPU-..."], "env": {"NAME": "value"}}}
inline constexpr std::string_view kNodeRecord = "simulated-node/containers";

}  // namespace allot::test
