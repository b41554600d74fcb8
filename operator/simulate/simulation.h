#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/result.h"

namespace allot {

// Either the two CSV files, or `files`.
struct SimulateOptions {
  std::string nodes_csv;
  std::string pods_csv;
  std::vector<std::string> files;
  std::vector<std::string> overrides;  // Of the settings.
  std::vector<std::string> policies = {"fragmentation"};
  std::optional<double> load;
  bool timed = false;
  std::optional<std::int64_t> gpus;  // To which a timed run cuts the cluster.
  std::string queues;                // A file of Queue objects, for a timed run.
  std::int64_t seed = 1;
  int seeds = 1;
  std::string svg;
  std::string output = "text";
};

// Does the work of `allot simulate`, and returns what it prints.
[[nodiscard]] Result<std::string> RunSimulation(const SimulateOptions& options);

}  // namespace allot
