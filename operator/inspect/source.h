#pragma once

#include <string>
#include <vector>

#include "operator/explain/objects.h"

namespace allot::inspect {

class SavedObjects;

struct SourceOptions {
  std::vector<std::string> files;  // If there are none, a live cluster is read.
  std::string kubeconfig;
  std::string context;
  std::string settings_file;  // In place of Allot's ConfigMap.
  std::vector<std::string> overrides;
};

enum class Wanted { kEverything, kForeignQueues };

// The settings file if one is given, else the ConfigMap, which may be absent; then the overrides.
[[nodiscard]] Result<Settings> ChooseSettings(const SourceOptions& options, JsonView config_map);

// Allot's ConfigMap, if it is there.
[[nodiscard]] JsonView FindSettingsMap(const SavedObjects& saved);
// Fails if two pods have one UID.
[[nodiscard]] Result<Objects> DecodeObjects(const SavedObjects& saved, const Settings& settings);

struct SavedCluster {
  std::string name;  // Of the files.
  Settings settings;
  Objects objects;
};

// Kinds that have no bearing on GPUs are passed over. Unless only queues are wanted, there must be a node.
[[nodiscard]] Result<SavedCluster> ReadFiles(const SourceOptions& options, Wanted wanted);

}  // namespace allot::inspect
