#pragma once

#include <string>
#include <vector>

#include "test/harness/cluster/local_cluster.h"

// The cluster on which every measurement runs, and what fills and empties it.
namespace allot::test {

inline constexpr int kBenchNodes = 32;
inline constexpr int kBenchGpus = 8;
inline constexpr int kBenchPods = 2 * kBenchNodes * kBenchGpus;
inline constexpr int kOtherPods = 10'000;

inline constexpr std::string_view kBenchPodsPath = "/api/v1/namespaces/default/pods";
inline constexpr std::string_view kBenchReservationsPath = "/api/v1/namespaces/kai-resource-reservation/pods";
inline constexpr std::string_view kBenchRequestsPath =
    "/apis/scheduling.run.ai/v1alpha2/namespaces/default/bindrequests";

[[nodiscard]] ClusterOptions BenchCluster();
[[nodiscard]] Daemon ApiServerOf(const LocalCluster& cluster);

// Adds kOtherPods pods that use no GPU, on nodes of their own and in a namespace of their own.
void AddOtherPods(const LocalCluster& cluster);
// Removes the pods of "default" with all that was made for them, and waits for the API server to calm down.
void ClearWork(const LocalCluster& cluster);

}  // namespace allot::test
