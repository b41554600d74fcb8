#include "test/bench/cost/workload.h"

#include "test/bench/cost/client.h"
#include "test/bench/cost/usage.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/support/builders.h"

namespace allot::test {

ClusterOptions BenchCluster() {
  return {.nodes = kBenchNodes,
          .gpus = kBenchGpus,
          .instant_reservations = true,
          .api_server_flags = {"--delete-collection-workers=8"}};
}

Daemon ApiServerOf(const LocalCluster& cluster) { return {cluster.dir(), "kube-apiserver"}; }

void AddOtherPods(const LocalCluster& cluster) {
  constexpr int kPodsPerNode = 100;
  std::vector<ApiRequest> nodes{{"POST", "/api/v1/namespaces", R"({"metadata":{"name":"others"}})"}};
  std::vector<ApiRequest> pods;
  for (int i = 0; i < kOtherPods; ++i) {
    const std::string node = fmt::format("cpu-node-{}", i / kPodsPerNode);
    if (i % kPodsPerNode == 0) nodes.push_back({"POST", "/api/v1/nodes", NodeSpec{node, 0}.Json()});
    pods.push_back(
        {"POST", "/api/v1/namespaces/others/pods",
         fmt::format(R"({{"metadata":{{"name":"web-{}","labels":{{"app":"web"}}}},"spec":{{"nodeName":"{}",)"
                     R"("containers":[{{"name":"main","image":"registry.example.com/web",)"
                     R"("resources":{{"requests":{{"cpu":"100m","memory":"128Mi"}}}}}}]}}}})",
                     i, node)});
  }
  CallMany(cluster.api(), nodes);
  CallMany(cluster.api(), pods);
}

// What a pod owns goes before it, which leaves the garbage collector nothing to do later. Pods that wait go
// first, or they would take the room of the others.
void ClearWork(const LocalCluster& cluster) {
  constexpr std::string_view kMapsPath = "/api/v1/namespaces/default/configmaps";
  constexpr std::string_view kWaitingPath = "/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName%3D";
  for (const std::string_view path :
       {kWaitingPath, kBenchRequestsPath, kMapsPath, kBenchPodsPath, kBenchReservationsPath}) {
    Checked(cluster.api().Call({.method = "DELETE",
                                .path = std::string(path),
                                .body = R"({"gracePeriodSeconds":0})",
                                .timeout = 2min}));
  }
  AwaitQuiet(ApiServerOf(cluster));
}

}  // namespace allot::test
