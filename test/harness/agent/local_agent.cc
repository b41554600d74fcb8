#include "test/harness/agent/local_agent.h"

#include "operator/base/text.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/cluster/egress.h"
#include "test/harness/cluster/files.h"
#include "test/harness/support/object.h"

namespace allot::test {
namespace {

constexpr std::string_view kAgentKubeconfig = R"(current-context: agent
clusters: [{{name: local, cluster: {{server: "{}", certificate-authority: "{}"}}}}]
users: [{{name: agent, user: {{token: "{}"}}}}]
contexts: [{{name: agent, context: {{cluster: local, user: agent}}}}]
)";

}  // namespace

LocalAgent::LocalAgent(Driver driver) : driver_(driver), dir_(MakeTemporaryDirectory()) {
  tunnel_ =
      Checked(Listener::StartAt(dir_ / "egress.sock", [this](Socket& api_server) { Relay(api_server); }));
  cluster_ = Checked(
      LocalCluster::Up({.dir = dir_, .nodes = 0, .replicas = 0, .api_server_flags = {EgressFlag(dir_)}}));
  const std::string list = Checked(
      RunCommand(OverDriver({driver == Driver::kReal ? "nvidia-smi" : STAND_IN_DRIVER "/nvidia-smi", "-L"})));
  for (const std::string_view line : Split(Trim(list), '\n'))
    gpus_.emplace_back(line.substr(line.find("GPU-"), 40));
  Install();
}

LocalAgent::~LocalAgent() {
  cluster_.reset();  // With all that was started in its folder.
  std::filesystem::remove_all(dir_);
}

std::string LocalAgent::OnTheNode(std::string_view key) const {
  return JsonDocument(cluster_->api().Call({.path = kNodePath}).body)["metadata"]["annotations"][key].Str();
}

Command LocalAgent::OverDriver(Command command) const {
  if (driver_ == Driver::kStandIn)
    command.insert(command.begin(), {"env", "STAND_IN_ALL_GPUS=1", "LD_LIBRARY_PATH=" STAND_IN_DRIVER});
  return command;
}

void LocalAgent::Install() {
  Checked(cluster_->Kubectl(
      {"apply", "-f-"},
      RunCommand({FindTool("helm"), "template", "allot", SourceDirectory() / "config/chart",
                  "--kube-version=1.34.3", "--set=agent.enabled=true", "--show-only=templates/agent.yaml"})
          .out));
  for (const char* name : {"gpu-node", "other-node"})
    Checked(cluster_->Kubectl({"create", "-f-"}, NodeSpec{.name = name, .gpus = 8, .gpu_mib = 40960}.Json()));
  MakePod pod("agent");
  pod.In("allot-agent").Label("app.kubernetes.io/name", "allot-agent").OnNode("gpu-node");
  Checked(cluster_->Kubectl({"create", "-f-"},
                            pod.Merge(R"({"spec":{"serviceAccountName":"allot-agent"}})").Json()));
  Checked(cluster_->Kubectl(
      {"patch", "-nallot-agent", "pod/agent", "--subresource=status", "--type=merge", "-p",
       R"({"status":{"phase":"Running","podIP":"192.0.2.1","podIPs":[{"ip":"192.0.2.1"}]}})"}));
  as_agent_ = cluster_->api();
  as_agent_.token = Trim(cluster_
                             ->Kubectl({"create", "token", "-nallot-agent", "allot-agent",
                                        "--bound-object-kind=Pod", "--bound-object-name=agent"})
                             .out);
  WriteFile(dir_ / "agent.kubeconfig",
            fmt::format(kAgentKubeconfig, as_agent_.Url(), as_agent_.ca_file, as_agent_.token));
}

void LocalAgent::Start(const std::vector<std::string>& settings) {
  server_.port = Checked(Ports::FindFree(0)).first;
  Command command{BuildDirectory() / "allot", "agent",
                  "--node=gpu-node",          "--kubeconfig",
                  dir_ / "agent.kubeconfig",  fmt::format("--set=agent.listen=127.0.0.1:{}", server_.port)};
  for (const std::string& setting : settings) command.push_back("--set=" + setting);
  Checked(process().Start(OverDriver(command)));
  if (!Eventually([this] { return server_.Call({.path = "/readings"}).ok(); }))
    throw std::runtime_error("the agent measures nothing. " + process().LogTail());
}

std::string LocalAgent::AddSharer(MakePod pod, const std::string& gpu) const {
  pod.Label("runai-gpu-group", gpu.substr(4, 8));
  return AddPod(pod.Annotate("allot.gpu/wired-for", "reservation").Annotate("allot.gpu/devices", gpu));
}

std::string LocalAgent::AddPod(MakePod pod) const {
  pod.In("allot-system").OnNode("gpu-node");
  pod.Merge(
      R"({"spec":{"securityContext":{"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}}}})");
  pod.MergeContainer(
      R"({"securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}}})");
  const std::string path = "/api/v1/namespaces/allot-system/pods";
  const Object made(Checked(cluster_->api().Call({"POST", path, pod.Json()})));
  Checked(cluster_->api().Call({"PATCH", fmt::format("{}/{}/status", path, pod.name()),
                                R"({"status":{"phase":"Running"}})", "application/merge-patch+json"}));
  return made.meta.uid;
}

const Daemon& LocalAgent::OnGpu(const Command& args) {
  Command command{STAND_IN_DRIVER "/nvidia-smi"};
  command.insert(command.end(), args.begin(), args.end());
  const Daemon& program = programs_.emplace_back(dir_, fmt::format("program-{}", programs_.size()));
  Checked(program.Start(OverDriver(command)));
  return program;
}

// The only pod that the API server is ever asked to reach is the agent's.
void LocalAgent::Relay(Socket& api_server) const {
  const std::unique_ptr<Socket> agent = ReadHead(api_server) ? Socket::Dial(server_.port) : nullptr;
  if (agent) AcceptTunnel(api_server, *agent);
}

}  // namespace allot::test
