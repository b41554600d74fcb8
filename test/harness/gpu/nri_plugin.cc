// Stands in for the NRI plugin of nvidia-container-toolkit 1.20
// (cmd/nvidia-ctk-installer/container/runtime/nri/plugin.go). That one hands containerd the names of CDI
// devices, which containerd ignores before 1.7.30. So this one resolves them, as a later containerd would.
#include <chrono>
#include <thread>

#include "operator/base/text.h"
#include "test/harness/gpu/cdi.h"
#include "test/harness/gpu/nri_connection.h"

namespace allot::test::gpu {
namespace {

constexpr int kCreateContainerEvent = 1 << 3;

// The most specific annotation counts. The container's environment does not.
std::vector<std::string> RequestedDevices(const nri::Creation& creation) {
  const std::string domain = "nvidia.cdi.k8s.io";
  const auto& annotations = creation.pod().annotations();
  for (const std::string& key :
       {domain + "/container." + creation.container().name(), domain + "/pod", domain}) {
    const auto annotation = annotations.find(key);
    if (annotation == annotations.end()) continue;
    // Those are for the GPU Operator's own namespace, and it has none here.
    if (annotation->second.find(kManagementKind) != std::string::npos) return {};
    const std::vector<std::string_view> names = Split(annotation->second, ',');
    return {names.begin(), names.end()};
  }
  return {};
}

nri::CreationReply Adjust(const Edits& edits) {
  nri::CreationReply reply;
  nri::Adjustment& adjustment = *reply.mutable_adjustment();
  for (const auto& [name, value] : edits.env) {
    auto& variable = *adjustment.add_env();
    variable.set_name(name);
    variable.set_value(value);
  }
  for (const DeviceNode& node : edits.device_nodes) {
    auto& device = *adjustment.mutable_platform()->add_devices();
    device.set_path(node.path);
    device.set_type("c");
    device.set_major_number(node.major);
    device.set_minor_number(node.minor);
  }
  for (const Mount& wanted : edits.mounts) {
    auto& mount = *adjustment.add_mounts();
    mount.set_source(wanted.source);
    mount.set_destination(wanted.destination);
    mount.mutable_options()->Assign(wanted.options.begin(), wanted.options.end());
  }
  return reply;
}

Result<std::string> Answer(const nri::Call& call) {
  if (call.method() == "Configure") {
    nri::Subscription subscription;
    subscription.set_event_mask(kCreateContainerEvent);
    return subscription.SerializeAsString();
  }
  if (call.method() == "CreateContainer") {
    nri::Creation creation;
    if (!creation.ParseFromString(call.body())) return Fail("malformed CreateContainer request");
    const Result<Edits> edits = Resolve(RequestedDevices(creation), InstalledSpecs());
    if (!edits) return Fail("CDI device injection failed: {}", edits.error());
    return Adjust(*edits).SerializeAsString();
  }
  if (call.method() == "Synchronize") fmt::print(stderr, "Started plugin\n");
  return "";
}

}  // namespace
}  // namespace allot::test::gpu

int main() {
  nri::Registration plugin;
  plugin.set_name("nvidia-nri-plugin");
  plugin.set_index("10");
  for (;;) {
    fmt::print(stderr, "{}; reconnecting\n", allot::test::gpu::ServeNri(plugin, allot::test::gpu::Answer));
    std::this_thread::sleep_for(std::chrono::seconds(2));
  }
}
