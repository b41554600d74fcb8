#pragma once

#include <memory>
#include <span>

#include "operator/base/json.h"
#include "operator/model/agent_report.h"

// What an agent writes on its node and serves on its port. An empty text is an empty list.
namespace allot {

inline constexpr std::string_view kReadingsPath = "/readings";

// `labelled` says that the node's label for `enforces` is the agent's, and no administrator's.
[[nodiscard]] std::string InventoryJson(std::span<const GpuFacts> gpus, std::optional<bool> enforces,
                                        bool labelled);
// The value that the agent gave that label, or empty.
[[nodiscard]] std::string ReadOwnLabel(std::string_view inventory);
[[nodiscard]] std::string FaultsJson(std::span<const GpuFault> faults);
[[nodiscard]] std::string MisusesJson(std::span<const Misuse> misuses);
// From a node's annotations. Null if they have no part of one.
[[nodiscard]] std::shared_ptr<const AgentReport> ReadAgentReport(JsonView annotations);

[[nodiscard]] std::string ReadingsJson(std::span<const Reading> readings);
[[nodiscard]] std::vector<Reading> ReadReadings(std::string_view json);

}  // namespace allot
