#pragma once

#include <filesystem>
#include <string>

#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

struct CaretakerOptions {
  pid_t owner = 0;              // If given, the cluster ends with this process, even when that crashes.
  std::string secret;           // The API path of a Secret...
  std::filesystem::path mount;  // ...and the folder in which to keep it current.
};

// Does for a local cluster's processes what kube-proxy and the kubelet do for pods: serves the Service in
// front of several replicas, and keeps a Secret mounted. Returns only on failure, or once the owner has
// ended.
[[nodiscard]] Result<> RunCaretaker(const LocalCluster& cluster, const CaretakerOptions& options);

}  // namespace allot::test
