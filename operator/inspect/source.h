#pragma once

#include <string>
#include <vector>

#include "operator/explain/objects.h"

namespace allot::inspect {

struct SourceOptions {
  std::vector<std::string> files;  // If there are none, a live cluster is read.
  std::string kubeconfig;
  std::string context;
  std::string settings_file;  // In place of Allot's ConfigMap.
  std::vector<std::string> overrides;
};

// Where API objects come from. Reading changes nothing there.
class Source {
 public:
  enum class Extent { kEverything, kForeignQueues };

  virtual ~Source() = default;

  [[nodiscard]] virtual Result<Objects> Read(Extent extent) = 0;
  [[nodiscard]] virtual const Settings& settings() const = 0;
  // The server's URL, or the files' names.
  [[nodiscard]] virtual std::string name() const = 0;
};

// The settings file if one is given, else the ConfigMap, which may be absent; then the overrides.
[[nodiscard]] Result<Settings> ChooseSettings(const SourceOptions& options, JsonView config_map);

}  // namespace allot::inspect
