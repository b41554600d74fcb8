#pragma once

#include <string>

#include "operator/inspect/source.h"

// The work of each command, from its options to its exit code.
namespace allot::inspect {

struct Options {
  SourceOptions source;
  std::string output;  // Empty, "wide", "json" or "yaml"; for some, "name" or "csv".
  std::string ns;
  bool all_namespaces = false;
  std::vector<std::string> names;  // The arguments.
  std::string selector;
  bool watch = false;
  bool no_headers = false;
  int port = 8642;
  bool apply = false;
  bool canary = false;
  int canary_seconds = 180;
  std::string since = "30d";
  std::string until;
  std::vector<std::string> by{"queue"};
};

[[nodiscard]] Result<int> RunGpus(const Options& options);
[[nodiscard]] Result<int> RunTop(const Options& options);
[[nodiscard]] Result<int> RunUsage(const Options& options);
[[nodiscard]] Result<int> RunDefrag(const Options& options);
[[nodiscard]] Result<int> RunCheck(const Options& options);
[[nodiscard]] Result<int> RunQueues(const Options& options);
[[nodiscard]] Result<int> RunWhy(const Options& options);
[[nodiscard]] Result<int> RunDoctor(const Options& options);
[[nodiscard]] Result<int> RunImport(const Options& options);
// Until SIGINT or SIGTERM.
[[nodiscard]] Result<int> RunDashboard(const Options& options);

}  // namespace allot::inspect
