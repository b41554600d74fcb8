#pragma once

#include <gmock/gmock.h>

#include <stdexcept>

#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

// Throws, which fails the test, if the cluster does not start.
inline std::unique_ptr<LocalCluster> MustStart(ClusterOptions options) {
  auto up = LocalCluster::Up(std::move(options));
  if (!up) throw std::runtime_error(up.error());
  return std::move(*up);
}

// The default manifests with the operator down. Shared by the tests, so each must use names of its own.
inline const LocalCluster& Installed() {
  static const auto cluster = MustStart({.nodes = 0, .replicas = 0});
  return *cluster;
}

inline constexpr const char* kAsOperator = "--as=system:serviceaccount:allot-system:allot";

// A pod that passes the restricted level. The arguments are JSON members, each followed by a comma.
inline std::string PodJson(std::string_view name, std::string_view metadata = {}, std::string_view spec = {},
                           std::string_view limits = {}) {
  return fmt::format(R"({{"apiVersion": "v1", "kind": "Pod", "metadata": {{ {} "name": "{}"}}, "spec": {{ {}
      "securityContext": {{"runAsNonRoot": true, "seccompProfile": {{"type": "RuntimeDefault"}}}},
      "containers": [{{"name": "main", "image": "registry.example.com/main", "resources": {{"limits": {{ {} "memory": "1Mi"}}}},
        "securityContext": {{"allowPrivilegeEscalation": false, "capabilities": {{"drop": ["ALL"]}}}}}}]}}}})",
                     metadata, name, spec, limits);
}

inline void PrintTo(const Output& output, std::ostream* stream) {
  *stream << "exit code " << output.exit_code << "\n" << output.out << output.err;
}

MATCHER(Succeeds, "") { return arg.ok(); }
MATCHER_P(FailsWith, text, "") { return !arg.ok() && arg.err.find(text) != std::string::npos; }

}  // namespace allot::test
