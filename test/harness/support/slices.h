#pragma once

#include <span>
#include <string>
#include <vector>

#include "test/harness/support/builders.h"

// What GPU drivers publish, in the shapes that their source gives it.
namespace allot::test {

// From NVIDIA's tables for an A100 of 40 GB, whose eight memory slices the starts and sizes count.
struct MigProfile {
  std::string_view name;
  int id;
  int mib;
  int slices;  // Of compute.
  int size;
  std::vector<int> starts;
};
[[nodiscard]] std::span<const MigProfile> A100Profiles();
// A node of those.
[[nodiscard]] NodeSpec A100Node(std::string name, int gpus, std::string backend, std::string mode);

[[nodiscard]] std::string SliceJson(const NodeSpec& node);
// Those that the node's driver installs.
[[nodiscard]] std::vector<std::string> DeviceClassJsons(const NodeSpec& node);

}  // namespace allot::test
