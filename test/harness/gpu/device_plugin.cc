// Stands in for nvidia-device-plugin, with DEVICE_LIST_STRATEGY "envvar" or "cdi-cri". Follows
// k8s-device-plugin 0.20 (internal/plugin/server.go, cmd/nvidia-device-plugin/main.go). It prefers no GPU to
// another, and none ever turns unhealthy.
#include <grpcpp/grpcpp.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <thread>

#include "device_plugin.grpc.pb.h"
#include "operator/base/text.h"
#include "test/harness/gpu/cdi.h"

namespace allot::test::gpu {
namespace {

using namespace std::chrono_literals;

constexpr const char* kFolder = "/var/lib/kubelet/device-plugins";
constexpr std::string_view kKubeletSocket = "kubelet.sock";
constexpr const char* kSocket = "nvidia-gpu.sock";
constexpr std::string_view kKind = "k8s.device-plugin.nvidia.com/gpu";

enum class Strategy { kEnvvar, kCdiCri };

std::string Address(std::string_view socket) { return fmt::format("unix://{}/{}", kFolder, socket); }

class Service final : public v1beta1::DevicePlugin::Service {
 public:
  Service(std::vector<Gpu> gpus, Strategy strategy) : gpus_(std::move(gpus)), strategy_(strategy) {}

  grpc::Status GetDevicePluginOptions(grpc::ServerContext*, const v1beta1::Nothing*,
                                      v1beta1::Nothing*) override {
    return grpc::Status::OK;
  }

  // The kubelet takes the end of this stream for the end of the plugin.
  grpc::Status ListAndWatch(grpc::ServerContext* context, const v1beta1::Nothing*,
                            grpc::ServerWriter<v1beta1::DeviceList>* stream) override {
    v1beta1::DeviceList list;
    for (const Gpu& gpu : gpus_) {
      auto& device = *list.add_devices();
      device.set_id(gpu.uuid);
      device.set_health("Healthy");
    }
    stream->Write(list);
    while (!context->IsCancelled()) std::this_thread::sleep_for(1s);
    return grpc::Status::OK;
  }

  grpc::Status Allocate(grpc::ServerContext*, const v1beta1::Requests* requests,
                        v1beta1::Grants* grants) override {
    for (const auto& request : requests->containers()) {
      const std::vector<std::string> uuids(request.device_ids().begin(), request.device_ids().end());
      auto& grant = *grants->add_containers();
      for (const std::string& uuid : uuids) {
        if (std::ranges::count(gpus_, uuid, &Gpu::uuid) == 0)
          return {grpc::UNKNOWN, "unknown device: " + uuid};
        if (strategy_ == Strategy::kCdiCri)
          grant.add_cdi_devices()->set_name(fmt::format("{}={}", kKind, uuid));
      }
      if (strategy_ == Strategy::kEnvvar) (*grant.mutable_env())["NVIDIA_VISIBLE_DEVICES"] = Join(uuids, ",");
    }
    return grpc::Status::OK;
  }

 private:
  const std::vector<Gpu> gpus_;
  const Strategy strategy_;
};

grpc::Status Register() {
  v1beta1::Plugin plugin;
  plugin.set_api_version("v1beta1");
  plugin.set_socket_name(kSocket);
  plugin.set_resource("nvidia.com/gpu");
  grpc::ClientContext context;
  context.set_wait_for_ready(true);
  context.set_deadline(std::chrono::system_clock::now() + 5s);
  v1beta1::Nothing reply;
  const auto channel = grpc::CreateChannel(Address(kKubeletSocket), grpc::InsecureChannelCredentials());
  return v1beta1::Registration::NewStub(channel)->Register(&context, plugin, &reply);
}

// A kubelet that starts removes every plugin's socket, and then makes its own.
void AwaitNewKubelet(int watcher) {
  alignas(inotify_event) std::array<char, sizeof(inotify_event) + NAME_MAX + 1> buffer{};
  for (;;) {
    const ssize_t size = read(watcher, buffer.data(), buffer.size());
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(&buffer[at]);
      if (event->len > 0 && event->name == kKubeletSocket) return;
      at += sizeof(inotify_event) + event->len;
    }
  }
}

// Returns only why it cannot go on.
std::string Run(std::string_view strategy_name) {
  if (strategy_name != "envvar" && strategy_name != "cdi-cri")
    return fmt::format("DEVICE_LIST_STRATEGY is {}, not envvar or cdi-cri", Quote(strategy_name));
  const Strategy strategy = strategy_name == "envvar" ? Strategy::kEnvvar : Strategy::kCdiCri;
  const Result<std::vector<Gpu>> gpus = ListGpus();
  if (!gpus) return gpus.error();
  std::map<std::string, std::vector<Gpu>> devices;
  for (const Gpu& gpu : *gpus) devices[gpu.uuid] = {gpu};
  if (strategy == Strategy::kCdiCri) InstallSpec(kKind, devices);

  for (;;) {
    const int watcher = inotify_init1(IN_CLOEXEC);
    if (inotify_add_watch(watcher, kFolder, IN_CREATE) < 0) return fmt::format("cannot watch {}", kFolder);
    Service service(*gpus, strategy);
    const auto server = grpc::ServerBuilder()
                            .AddListeningPort(Address(kSocket), grpc::InsecureServerCredentials())
                            .RegisterService(&service)
                            .BuildAndStart();
    if (!server) return "cannot listen at " + Address(kSocket);
    if (const grpc::Status status = Register(); status.ok()) {
      fmt::print(stderr, "Registered device plugin for 'nvidia.com/gpu' with Kubelet\n");
      AwaitNewKubelet(watcher);
    } else {
      fmt::print(stderr, "Could not register device plugin: {}\n", status.error_message());
      std::this_thread::sleep_for(1s);
    }
    server->Shutdown(std::chrono::system_clock::now());
    close(watcher);
  }
}

}  // namespace
}  // namespace allot::test::gpu

int main() {
  const char* strategy = std::getenv("DEVICE_LIST_STRATEGY");
  fmt::print(stderr, "{}\n", allot::test::gpu::Run(strategy != nullptr ? strategy : "envvar"));
  return 1;
}
