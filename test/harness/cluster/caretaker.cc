#include "test/harness/cluster/caretaker.h"

#include <thread>

#include "operator/base/digest.h"
#include "operator/base/json.h"
#include "test/harness/cluster/balancer.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

// Swaps a link as the kubelet does, so that a certificate and its key change together.
void MountSecret(const LoopbackServer& api, const CaretakerOptions& options) {
  const ApiResponse reply = api.Call({.path = options.secret, .timeout = 2s});
  if (!reply.ok()) return;
  const JsonDocument secret(reply.body);
  const std::string version = options.mount.string() + "." + secret["metadata"]["resourceVersion"].Str();
  if (secret["data"].Size() == 0 || std::filesystem::exists(version)) return;
  for (const auto& [name, value] : secret["data"].Fields()) {
    WriteFile(std::filesystem::path(version) / name, Base64Decode(value.View()).value_or(""));
  }
  std::filesystem::create_directory_symlink(version, version + ".link");
  std::filesystem::rename(version + ".link", options.mount);
}

Result<std::vector<std::unique_ptr<Balancer>>> StartService(const Ports& ports) {
  std::vector<std::unique_ptr<Balancer>> balancers;
  if (ports.replicas <= 1) return balancers;
  for (const auto& [port, target_port] : {std::pair(ports.service_webhook(), &Ports::webhook),
                                          std::pair(ports.service_extender(), &Ports::extender)}) {
    std::vector<Balancer::Target> targets(ports.replicas);
    for (int i = 0; i < ports.replicas; ++i) targets[i] = {(ports.*target_port)(i), ports.health(i)};
    auto balancer = Balancer::Start(port, targets);
    if (!balancer) return Fail(balancer);
    balancers.push_back(std::move(*balancer));
  }
  return balancers;
}

}  // namespace

Result<> RunCaretaker(const LocalCluster& cluster, const CaretakerOptions& options) {
  const auto service = StartService(cluster.ports());
  if (!service) return Fail(service);
  const auto owner = ProcessStartTime(options.owner);
  while (options.owner == 0 || (owner && ProcessStartTime(options.owner) == owner)) {
    if (!options.secret.empty()) MountSecret(cluster.api(), options);
    const bool awaited = !options.secret.empty() && !std::filesystem::exists(options.mount);
    std::this_thread::sleep_for(awaited ? 100ms : 1s);
  }
  cluster.Down();
  return {};
}

}  // namespace allot::test
