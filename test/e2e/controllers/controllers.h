#pragma once

#include <filesystem>

#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

// Installs and starts the real controllers of Kueue, JobSet, LeaderWorkerSet and Volcano, with the webhooks
// of the first three. `dist` has a folder for each; see docs/contributing/controllers.md. They listen on
// 127.0.0.1 and end with the cluster. Failures throw.
void StartControllers(const LocalCluster& cluster, const std::filesystem::path& dist);

}  // namespace allot::test
