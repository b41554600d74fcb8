#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "operator/base/result.h"
#include "operator/base/time.h"

namespace allot {

using Environment = std::map<std::string, std::string>;

// The fallback if the variable is empty or not set.
[[nodiscard]] std::string GetEnv(const std::string& name, const std::string& fallback = {});
// The environment as it was at the first call.
[[nodiscard]] const Environment& StartupEnvironment();

struct Subprocess {
  std::vector<std::string> argv;  // The program is looked up in PATH.
  Environment environment;
  Duration timeout = 60s;
  bool shares_input = false;
};

// Blocks until the program has succeeded, and returns its standard output. It shares our
// standard error. It is killed on a stop request, at the timeout, or once it has written a megabyte.
[[nodiscard]] Result<std::string> CaptureOutput(Subprocess program, std::stop_token stop);

}  // namespace allot
