#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/inspect/saved_objects.h"
#include "operator/inspect/source.h"

namespace allot::inspect {

// What someone is about to do to a cluster.
struct Proposal {
  // Manifests that name no namespace are applied in this one.
  explicit Proposal(std::string ns) : manifests(std::move(ns)) {}

  // Manifests, or some settings as the settings file has them. The path "-" is standard input.
  [[nodiscard]] Result<> AddFile(const std::string& path);

  // The cluster's, or those of the flags, as this would leave them. `chosen`, unless null, is what
  // the flags have given already: their file may be a pipe.
  [[nodiscard]] Result<Settings> SettingsFor(const SavedObjects& cluster, const SourceOptions& flags,
                                             const Settings* chosen) const;

  SavedObjects manifests;
  std::vector<std::string> settings;  // JSON, each to be laid over what is set.
  bool has_flags = false;             // That set some.
  std::vector<std::string> drained;   // Nodes,
  std::vector<std::string> lost;      // as are these.
};

// Allot's ConfigMap, with its settings.
[[nodiscard]] bool HoldsSettings(const SavedObjects::Object& object);

}  // namespace allot::inspect
