#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/result.h"
#include "test/harness/cluster/process.h"

namespace allot::test {

// What a Deployment would run, for running it as a process instead.
struct Workload {
  std::string ns;
  std::string service_account;
  Command env;                               // Those with a literal value, as NAME=VALUE.
  Command args;                              // Mount paths lead into the local root.
  std::map<std::string, std::string> files;  // Its ConfigMap volumes, by local path.
  std::string secret;                        // Its Secret volume, if it has one...
  std::filesystem::path secret_folder;       // ...and where it expects that.
};

// The objects that users apply, changed only as far as loopback needs.
struct Manifests {
  std::string list;  // A List in JSON. Webhooks have URLs, and Deployments no replicas.
  Workload allot;
  std::optional<Workload> scheduler;
  std::string reservation_ns;
  std::string reservation_account;
};

struct LoopbackService {
  int webhook_port;
  int extender_port;
};

// Reads config/manifests, or renders the chart if it depends on one of the `settings` (KEY=VALUE).
// Volumes are mounted under `root`.
[[nodiscard]] Result<Manifests> LoadManifests(const std::vector<std::string>& settings,
                                              LoopbackService service, const std::filesystem::path& root);

// kube-scheduler ignores --kubeconfig when it has a configuration file, so that file must name it.
[[nodiscard]] Result<std::string> WithKubeconfig(const std::string& scheduler_config,
                                                 const std::string& kubeconfig);

}  // namespace allot::test
