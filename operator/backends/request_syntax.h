#pragma once

#include "operator/model/keys.h"
#include "operator/model/pod_view.h"
#include "operator/model/settings.h"

namespace allot {

struct ParsedRequest {
  // The backend whose own syntax this is; KAI's annotations count as the reservation backend's.
  Backend syntax = Backend::kReservation;
  GpuRequest request;  // No asks if the pod shares no GPU. Its backend and pinned group are not set.
  GpuFilter models;
  std::optional<Policy> node_policy;
  std::vector<std::string> warnings;
};

// A whole number of MiB, or a quantity with a unit. At least 1.
[[nodiscard]] std::optional<std::int64_t> ParseMib(std::string_view text);

// Reads KAI's, Volcano's or HAMi's way of asking, with that dialect's defaults. A plain nvidia.com/gpu is a
// whole GPU, unless `hami_cluster`. An error names the key, the value and what is allowed.
[[nodiscard]] Result<ParsedRequest> ParseRequest(const PodView& pod, const Settings& settings,
                                                 bool hami_cluster);

[[nodiscard]] inline const keys::VgpuDialect& DialectOf(Backend backend) {
  return backend == Backend::kHami ? keys::kHami : keys::kVolcano;
}

// The MiB in one unit of the dialect's memory resource.
[[nodiscard]] inline int MemoryFactorOf(Backend backend, const Settings& settings) {
  return backend == Backend::kHami ? settings.hami.memory_factor : settings.volcano.memory_factor;
}

}  // namespace allot
