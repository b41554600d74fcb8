#pragma once

#include <string>
#include <vector>

#include "operator/inspect/saved_objects.h"
#include "operator/model/settings.h"
#include "webhooks/admission/remarks.h"

// What `kubectl apply` would say of manifests, with no cluster.
namespace allot::inspect {

struct ManifestReport {
  struct Entry {
    std::string place;   // File and line.
    std::string object;  // "Deployment ml/chat".
    ManifestRemark remark;
  };

  std::int64_t checked = 0;  // Objects.
  std::vector<Entry> entries;

  // Refusals and slips.
  [[nodiscard]] std::int64_t failures() const;
};

// Whether they hold a node, or a pod that a cluster has stored, or nothing at all.
[[nodiscard]] bool IsSavedCluster(const SavedObjects& saved);

// Against the Queues and Namespaces among them. Of a saved cluster, only workloads that it has not stored.
[[nodiscard]] ManifestReport CheckManifests(const SavedObjects& saved, const Settings& settings);

}  // namespace allot::inspect
