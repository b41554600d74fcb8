#pragma once

#include <string>

#include "operator/cli/inspect/source.h"

// The work of each command, from its options to its exit code.
namespace allot::inspect {

struct Options {
  SourceOptions source;
  std::string output;  // Empty, "wide", "json" or "yaml".
  std::string ns;
  bool all_namespaces = false;
  std::string pod;
  int port = 8642;
};

[[nodiscard]] Result<int> RunGpus(const Options& options);
[[nodiscard]] Result<int> RunCheck(const Options& options);

}  // namespace allot::inspect
