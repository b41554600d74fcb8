// Stands in for gpu-kubelet-plugin of NVIDIA's DRA driver 0.5, with --consumable-shares=memory. It publishes
// the node's GPUs, and prepares a claim by naming its devices in CDI. Like the real one, it never reads how
// much of a device a claim has. Its one argument is the node's name.
#include <grpcpp/grpcpp.h>

#include "dra_plugin.grpc.pb.h"
#include "operator/base/text.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/api.h"
#include "operator/runtime/kube/connection.h"
#include "plugin_registry.grpc.pb.h"
#include "test/harness/gpu/cdi.h"
#include "test/harness/support/object.h"
#include "test/harness/support/slices.h"

namespace allot::test::gpu {
namespace {

namespace dra = k8s::io::kubelet::pkg::apis::dra::v1;

constexpr std::string_view kCdiKind = "k8s.gpu.nvidia.com/device";

ApiResponse CallTheApi(ApiRequest request) {
  EventLoop loop;
  const auto transport =
      LoadConnection("/etc/kubernetes/dra-plugin.kubeconfig", "").and_then([&loop](Connection connection) {
        return Connect(loop, std::move(connection));
      });
  if (!transport) return {.body = transport.error()};
  Api api(loop, **transport);
  return loop.Await(api.Call(std::move(request)));
}

class Registration final : public pluginregistration::Registration::Service {
  grpc::Status GetInfo(grpc::ServerContext*, const pluginregistration::Ignored*,
                       pluginregistration::Identity* identity) override {
    identity->set_type("DRAPlugin");
    identity->set_name("gpu.nvidia.com");
    identity->add_services("v1.DRAPlugin");
    return grpc::Status::OK;
  }

  grpc::Status NotifyRegistrationStatus(grpc::ServerContext*, const pluginregistration::Ignored*,
                                        pluginregistration::Ignored*) override {
    fmt::print(stderr, "Registered\n");
    return grpc::Status::OK;
  }
};

class Preparation final : public dra::DRAPlugin::Service {
  grpc::Status NodePrepareResources(grpc::ServerContext*, const dra::Claims* claims,
                                    dra::Outcomes* outcomes) override {
    for (const auto& named : claims->claims()) {
      dra::Outcome& outcome = (*outcomes->mutable_by_uid())[named.uid()];
      const ApiResponse reply = CallTheApi(
          {.path = Resource{"resource.k8s.io/v1", "resourceclaims"}.Path(named.ns(), named.name())});
      const Object claim(reply.body);
      if (claim.meta.uid != named.uid() || !claim.device())
        outcome.set_error("no such allocated claim: " + reply.body);
      for (const JsonView result : claim["status"]["allocation"]["devices"]["results"].Items()) {
        auto& device = *outcome.add_devices();
        device.add_requests(result["request"].Str());
        device.set_pool(result["pool"].Str());
        device.set_name(result["device"].Str());
        device.add_cdi_ids(fmt::format("{}={}", kCdiKind, device.name()));
      }
    }
    return grpc::Status::OK;
  }

  grpc::Status NodeUnprepareResources(grpc::ServerContext*, const dra::Claims* claims,
                                      dra::Outcomes* outcomes) override {
    for (const auto& named : claims->claims()) (*outcomes->mutable_by_uid())[named.uid()] = {};
    return grpc::Status::OK;
  }
};

// Returns only why it cannot go on.
std::string Run(const std::string& node) {
  const Result<std::vector<Gpu>> gpus = ListGpus();
  if (!gpus) return gpus.error();
  std::string slice = SliceJson(A100Node(node, static_cast<int>(gpus->size()), "dra", "shared"));
  std::map<std::string, std::vector<Gpu>> devices;
  for (const Gpu& gpu : *gpus) {
    slice = PatchJson(
        slice,
        fmt::format(R"([{{"op":"add","path":"/spec/devices/{}/attributes/uuid/string","value":"{}"}}])",
                    devices.size(), gpu.uuid));
    devices[fmt::format("gpu-{}", devices.size())] = {gpu};
  }
  InstallSpec(kCdiKind, devices);

  Registration registration;
  Preparation preparation;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort("unix:///var/lib/kubelet/plugins_registry/gpu.nvidia.com-reg.sock",
                            grpc::InsecureServerCredentials())
          .RegisterService(&registration)
          .RegisterService(&preparation)
          .BuildAndStart();
  if (!server) return "cannot listen in plugins_registry";
  const ApiResponse published = CallTheApi({"POST", "/apis/resource.k8s.io/v1/resourceslices", slice});
  if (!published.ok()) return "cannot publish the slice: " + published.Message();
  server->Wait();
  return "the server has stopped";
}

}  // namespace
}  // namespace allot::test::gpu

int main(int argc, char** argv) {
  fmt::print(stderr, "{}\n", allot::test::gpu::Run(argc > 1 ? argv[1] : ""));
  return 1;
}
