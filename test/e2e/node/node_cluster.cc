#include "test/e2e/node/node_cluster.h"

#include <cstdlib>

#include "operator/base/text.h"
#include "test/harness/cluster/egress.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kApiEndpoints = R"(apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {{name: kubernetes, namespace: default, labels: {{kubernetes.io/service-name: kubernetes}}}}
addressType: IPv4
endpoints: [{{addresses: ["{}"]}}]
ports: [{{name: https, port: 443}}]
)";

constexpr std::string_view kGpuNodePods = "10.244.11.";  // As pods.conflist has it.

// What GPU feature discovery would write.
constexpr const char* kGpuLabels =
    "nvidia.com/gpu.count=4,nvidia.com/gpu.memory=40960,nvidia.com/gpu.product=NVIDIA-A100-SXM4-40GB";

fs::path GpuStack() {
  const char* nvidia = std::getenv("NVIDIA_DIR");
  return nvidia && *nvidia ? fs::absolute(nvidia) : BuildDirectory() / "gpu-stack";
}

}  // namespace

AllotVersion AllotVersion::Current() {
  return {SourceDirectory() / "config/chart", "registry.example.com/allot:0.1.0",
          BuildDirectory() / "allot-image.tar"};
}

AllotVersion AllotVersion::Release() {
  const fs::path release = NodeTools() / "release";
  return {release / "config/chart", "registry.example.com/allot:9886710", release / "allot-image.tar"};
}

Result<std::unique_ptr<NodeCluster>> NodeCluster::Up() {
  std::unique_ptr<NodeCluster> cluster(new NodeCluster);
  cluster->dir_ = MakeTemporaryDirectory();
  using Self = NodeCluster;
  for (const auto step :
       {&Self::StartControlPlane, &Self::BootGuests, &Self::StartTunnel, &Self::AwaitGuests}) {
    if (const Result<> done = ((*cluster).*step)(); !done) return Fail(done);
  }
  return cluster;
}

NodeCluster::~NodeCluster() {
  control_plane_.reset();
  fs::remove_all(dir_);
}

Result<> NodeCluster::StartControlPlane() {
  auto up =
      LocalCluster::Up({.dir = dir_,
                        .real_nodes = true,
                        .install = false,
                        .default_scheduler = true,
                        .api_server_flags = {EgressFlag(dir_), "--kubelet-preferred-address-types=InternalIP",
                                             "--enable-admission-plugins=ExtendedResourceToleration"}});
  if (!up) return Fail(up);
  control_plane_ = std::move(*up);
  const Output created = control_plane_->Kubectl({"create", "--validate=false", "-f-"},
                                                 fmt::format(kApiEndpoints, Guest::kApiAddress));
  if (!created.ok()) return Fail("cannot route to the API server: {}", created.err);
  return {};
}

Result<> NodeCluster::BootGuests() {
  const auto ports = Ports::FindFree(0);
  if (!ports) return Fail(ports);
  const fs::path images = NodeTools() / "images";
  const fs::path current = AllotVersion::Current().archive;
  const fs::path release = AllotVersion::Release().archive;
  auto system = Guest::Boot(*control_plane_,
                            {.name = "system-node",
                             .address = "10.0.2.10",
                             .images = {images / "pause.tar", images / "scheduler.tar", release, current}},
                            ports->first);
  if (!system) return Fail(system);
  system_node_ = std::move(*system);
  return Guest::Boot(*control_plane_,
                     {.name = "gpu-node",
                      .address = "10.0.2.11",
                      .labels = kGpuLabels,
                      .taints = "nvidia.com/gpu=present:NoSchedule",
                      .images = {images / "pause.tar", images / "chat.tar", release, current},
                      .overlay = GpuStack()},
                     ports->first + 1)
      .map([this](Guest guest) { gpu_node_ = std::move(guest); });
}

Result<> NodeCluster::StartTunnel() {
  return Listener::StartAt(dir_ / "egress.sock", [this](Socket& api_server) { Tunnel(api_server); })
      .map([this](std::unique_ptr<Listener> listener) { tunnel_ = std::move(listener); });
}

Result<> NodeCluster::AwaitGuests() {
  for (const Guest* guest : {&system_node(), &gpu_node()}) {
    const auto ready = [&] {
      const ApiResponse node = control_plane_->api().Call({.path = "/api/v1/nodes/" + guest->name()});
      return node.body.find("KubeletReady") != std::string::npos;
    };
    if (!Eventually([&] { return !guest->powered() || ready(); }, 600s) || !guest->powered())
      return Fail("{} did not join the cluster. {}", guest->name(), guest->LogTails());
  }
  return {};
}

// The system node stands for the cluster's network: all Services' pods are there.
void NodeCluster::Tunnel(Socket& api_server) const {
  const auto request = ReadHead(api_server);
  if (!request) return;
  const auto target = Split(request->target, ':');
  const bool on_gpu_node = target.front() == gpu_node().address() || target.front().starts_with(kGpuNodePods);
  const Guest& guest = on_gpu_node ? gpu_node() : system_node();
  const auto server = guest.Dial(target.front(), target.back());
  if (server) AcceptTunnel(api_server, *server);
}

std::string NodeCluster::Describe() const {
  std::string text = control_plane_->Kubectl({"get", "nodes,pods,bindrequests", "-A", "-o=wide"}).out +
                     control_plane_->Kubectl({"events", "-A", "--types=Warning"}).out;
  text +=
      control_plane_
          ->Kubectl({"logs", "-nallot-system", "-lapp.kubernetes.io/part-of=allot", "--prefix", "--tail=25"})
          .out;
  return text + system_node().LogTails() + gpu_node().LogTails();
}

}  // namespace allot::test
