#pragma once

#include "operator/model/keys.h"
#include "operator/model/layout.h"
#include "operator/model/pod_view.h"
#include "operator/model/settings.h"

namespace allot {

// MIG instances that exist already, and that NVIDIA's device plugin offers as a resource.
struct StaticInstance {
  std::string resource;
  std::string product;  // The label that a node must have, if the resource alone does not do.
  Partition partition;
  bool operator==(const StaticInstance&) const = default;
};

struct ParsedRequest {
  // The backend whose own syntax this is; KAI's annotations count as the reservation backend's.
  Backend syntax;
  GpuRequest request;  // No asks if the pod shares no GPU. Its backend and pinned group are not set.
  GpuFilter models;
  std::optional<Policy> node_policy;
  std::vector<std::string> warnings;
  std::optional<StaticInstance>
      instance;  // Set by admission, for an isolated share on the reservation backend.
};

// A whole number of MiB, or a quantity with a unit. At least 1.
[[nodiscard]] std::optional<std::int64_t> ParseMib(std::string_view text);

// The value of allot.gpu/idle-timeout. An error says what is allowed.
[[nodiscard]] Result<Duration> ParseIdleTimeout(std::string_view text);

// Whether it asks for a share in one of KAI's annotations, rightly or not.
[[nodiscard]] bool AsksByAnnotation(const PodView& pod);

// An error names the key, the value and what is allowed.
[[nodiscard]] Result<std::int64_t> ParseWhole(std::string_view key, JsonView value, std::int64_t most,
                                              std::int64_t least = 0);

// Reads a request in any backend's syntax, with that syntax's defaults. `backend` is the one that will serve
// it.
[[nodiscard]] Result<ParsedRequest> ParseRequest(const PodView& pod, const Settings& settings,
                                                 Backend backend);

}  // namespace allot
