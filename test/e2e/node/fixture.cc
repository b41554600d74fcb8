#include "test/e2e/node/fixture.h"

#include <algorithm>
#include <stdexcept>

#include "operator/base/text.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

constexpr const char* kPatience = "--timeout=5m";

constexpr std::string_view kRuntimeClass =
    R"({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"})";

constexpr std::string_view kClusterPolicyKind = R"(apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterpolicies.nvidia.com}
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: ClusterPolicy, plural: clusterpolicies}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
)";

constexpr std::string_view kClusterPolicy = R"(apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata: {{name: cluster-policy, labels: {{app.kubernetes.io/version: v26.3.0}}}}
spec: {{cdi: {{enabled: true, nriPluginEnabled: {}}}}}
)";

void Must(const Result<>& result) {
  if (!result) throw std::runtime_error(result.error());
}

std::string Checked(const Output& output, std::string_view program, const Command& args) {
  if (output.ok()) return output.out;
  throw std::runtime_error(
      fmt::format("{} {} failed:\n{}{}", program, Join(args, " "), output.out, output.err));
}

Uuids UuidsIn(std::string_view text) {
  constexpr std::size_t kLength = 40;
  Uuids uuids;
  for (std::size_t at = text.find("GPU-"); at != std::string_view::npos; at = text.find("GPU-", at + 1))
    uuids.emplace_back(text.substr(at, kLength));
  return uuids;
}

}  // namespace

void NodeTest::TearDown() {
  if (HasFailure()) {
    fmt::print("{}\n", cluster_->Describe());
    injection_.clear();
  }
  if (Get("/api/v1/nodes/gpu-node")["spec"]["unschedulable"].IsTrue()) Kubectl({"uncordon", "gpu-node"});
}

void NodeTest::RemovePods() {
  Kubectl({"delete", "pods", "--all", kPatience});
  Await("the reservations to be released", [] { return Reservations().empty(); });
}

void NodeTest::UseInjection(const std::string& mode) {
  if (injection_ == mode) return;
  const auto keep = [](bool wanted, std::string_view object) {
    Kubectl(
        wanted ? Command{"apply", "--validate=false", "-f-"} : Command{"delete", "--ignore-not-found", "-f-"},
        object);
  };
  keep(true, kClusterPolicyKind);
  Await("the kind ClusterPolicy",
        [] { return control_plane().api().Call({.path = "/apis/nvidia.com/v1/clusterpolicies"}).ok(); });
  keep(mode != "uuid", fmt::format(kClusterPolicy, mode == "nri"));
  keep(mode != "nri", kRuntimeClass);
  OnGpuNode("/opt/gpu/stack stop-plugin");
  AwaitAllocatableGpus(0);
  OnGpuNode("/opt/gpu/stack start " + mode);
  AwaitAllocatableGpus(4);
  injection_ = mode;
}

void NodeTest::Install(const AllotVersion& version) {
  const Object deployment = Get("/apis/apps/v1/namespaces/allot-system/deployments/allot");
  const std::string_view installed =
      deployment["spec"]["template"]["spec"]["containers"].First()["image"].View();
  if (installed == version.image) return;
  if (!installed.empty()) Uninstall();
  Kubectl({"delete", "pods", "--all", "--wait=false"});
  Kubectl({"delete", "--ignore-not-found", kPatience, "-f", SourceDirectory() / "config/manifests/kept"});
  if (injection_.empty()) UseInjection("uuid");  // No share is admitted before there is a RuntimeClass.
  Must(cluster_->system_node().AwaitImage(version.archive));
  Helm({"install", "allot", version.chart, "--set", "image=" + version.image, "--values",
        SourceDirectory() / "test/e2e/node/values.yaml"});
  // This is all the DNS that the cluster needs.
  const std::string address =
      Get("/api/v1/namespaces/allot-system/services/allot")["spec"]["clusterIP"].Str();
  const std::string line =
      fmt::format("echo {} allot.allot-system.svc.cluster.local >/run/hosts/allot", address);
  Checked(cluster_->system_node().Run(line), "sh", {line});
  AwaitImage(version);
  AwaitRollout();
}

void NodeTest::AwaitImage(const AllotVersion& version) {
  for (const Guest* guest : {&cluster_->system_node(), &gpu_node()}) Must(guest->AwaitImage(version.archive));
}

void NodeTest::Uninstall() {
  Helm({"uninstall", "allot"});
  Await("allot-system to go", [] { return Get("/api/v1/namespaces/allot-system").meta.name.empty(); });
}

void NodeTest::AwaitRollout() {
  Kubectl({"rollout", "status", "deployments", "-nallot-system", kPatience});
  Await("Allot's earlier pods to end",
        [] { return Get("/api/v1/namespaces/allot-system/pods")["items"].Size() == 2; });
  const ApiRequest probe{.method = "POST",
                         .path = "/api/v1/namespaces/default/pods?dryRun=All",
                         .body = Workload("probe").Fraction("0.5").Json()};
  Await("Allot to admit pods", [&] { return control_plane().api().Call(probe).ok(); });
}

void NodeTest::AwaitAllocatableGpus(int count) {
  Await(fmt::format("{} allocatable GPUs", count), [count] {
    const Object node = Get("/api/v1/nodes/gpu-node");
    return ParseInt(node["status"]["allocatable"]["nvidia.com/gpu"].View()).value_or(0) == count;
  });
}

MakePod NodeTest::Workload(std::string_view name) {
  return MakePod(name).MergeContainer(R"({"image": "registry.example.com/chat:1.4"})");
}

MakePod NodeTest::WholeGpus(std::string_view name, int count) {
  MakePod pod = Workload(name).Limit("nvidia.com/gpu", std::to_string(count));
  // Under CDI, containerd itself injects what the device plugin gives out.
  return injection_ == "uuid" ? pod.Merge(R"({"spec": {"runtimeClassName": "nvidia"}})") : pod;
}

void NodeTest::Create(const MakePod& pod) {
  const ApiResponse reply = control_plane().api().Call(
      {.method = "POST", .path = "/api/v1/namespaces/default/pods", .body = pod.Json()});
  if (!reply.ok()) throw std::runtime_error(fmt::format("cannot create {}: {}", pod.name(), reply.Message()));
}

Object NodeTest::AwaitRunning(const std::string& name) {
  Await(name + " to run", [&] {
    const Object pod = Pod(name);
    if (pod.finished()) throw std::runtime_error(fmt::format("{} ended: {}", name, pod["status"].Dump()));
    return !RunningContainer(pod).empty();
  });
  return Pod(name);
}

Uuids NodeTest::PrintedBy(const std::string& name) {
  AwaitRunning(name);
  ApiResponse log;
  Await(name + " to print", [&] {
    log = control_plane().api().Call({.path = fmt::format("/api/v1/namespaces/default/pods/{}/log", name)});
    return log.ok() && log.body.ends_with("ready\n");
  });
  return UuidsIn(log.body);
}

Uuids NodeTest::SeenBy(const std::string& name) {
  return UuidsIn(Kubectl({"exec", name, "--", "nvidia-smi", "-L"}));
}

Uuids NodeTest::NodeGpus() { return UuidsIn(OnGpuNode("/opt/gpu/stack uuids")); }

Object NodeTest::Get(const std::string& path) {
  const ApiResponse reply = control_plane().api().Call({.path = path});
  if (!reply.ok() && !reply.not_found())
    throw std::runtime_error(fmt::format("cannot get {}: {}", path, reply.Message()));
  return Object(reply.body);
}

Object NodeTest::Pod(const std::string& name) { return Get("/api/v1/namespaces/default/pods/" + name); }

std::vector<Object> NodeTest::Reservations() {
  const Object list = Get(fmt::format("/api/v1/namespaces/{}/pods", kReservationNamespace));
  std::vector<Object> pods;
  for (const JsonView pod : list["items"].Items()) pods.push_back(Object::From(pod));
  return pods;
}

Object NodeTest::OnlyReservation() {
  std::vector<Object> pods;
  Await("there to be one reservation, running", [&] {
    pods = Reservations();
    return pods.size() == 1 && !RunningContainer(pods.front()).empty();
  });
  return pods.front();
}

std::string NodeTest::GpuOf(const Object& reservation) {
  return reservation.Annotation("run.ai/reserve_for_gpu_index").Str();
}

std::string NodeTest::RunningContainer(const Object& pod) {
  const JsonView container = pod["status"]["containerStatuses"].First();
  return container["state"]["running"] ? container["containerID"].Str() : "";
}

std::string NodeTest::Kubectl(const Command& args, std::string_view input) {
  return Checked(control_plane().Kubectl(args, input), "kubectl", args);
}

std::string NodeTest::Helm(const Command& args) { return Checked(control_plane().Helm(args), "helm", args); }

std::string NodeTest::OnGpuNode(const std::string& line) {
  return Checked(gpu_node().Run(line), "sh", {line});
}

void NodeTest::Await(std::string_view what, const std::function<bool()>& condition) {
  if (!Eventually(condition, 300s)) throw std::runtime_error(fmt::format("gave up waiting for {}", what));
}

}  // namespace allot::test
