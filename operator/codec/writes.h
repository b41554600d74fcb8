#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/base/json.h"
#include "operator/base/json_patch.h"
#include "operator/base/metadata_patch.h"
#include "operator/model/pod.h"
#include "operator/model/settings.h"

// The bodies of the requests that Allot sends.
namespace allot {

using Annotations = std::map<std::string, std::string>;

[[nodiscard]] std::string EvictionJson(const Meta& pod, std::optional<Duration> grace = {});
[[nodiscard]] std::string BindingJson(const Meta& pod, const std::string& node,
                                      const Annotations& annotations);

[[nodiscard]] std::string ReservationJson(const std::string& name, const Meta& node, const std::string& group,
                                          const Settings& settings, Injection injection);
// Takes the mark `closed` off, on condition of the reservation's UID and group.
[[nodiscard]] JsonPatch OpeningPatch(const Pod& reservation);

// A pod that asks for whole GPUs in place of a waiting share, for a node autoscaler to see. `products` are
// the values that nodes have for the label nvidia.com/gpu.product.
[[nodiscard]] std::string PlaceholderJson(const std::string& name, JsonView waiting_pod, const Pod& pod,
                                          const std::set<std::string>& products, const Settings& settings);

}  // namespace allot
