#pragma once

#include <optional>
#include <string>

#include "operator/cli/terminal.h"
#include "operator/inspect/manifest_check.h"
#include "operator/inspect/source.h"
#include "operator/ledger/audit.h"

// `allot check -f`, whose files are a saved cluster, or manifests, or both.
namespace allot::inspect {

struct FileCheck {
  std::optional<std::size_t> gpus;  // Unset if there is no cluster to audit.
  std::vector<Finding> findings;
  ManifestReport manifests;

  [[nodiscard]] bool ok() const;
};

// A folder stands for the YAML and JSON files in it. `ns` is for objects that name none.
[[nodiscard]] Result<FileCheck> CheckFiles(const SourceOptions& options, const std::string& ns);

[[nodiscard]] std::string FileCheckJson(const FileCheck& check);
void ShowFileCheck(const FileCheck& check, Screen& screen);

}  // namespace allot::inspect
