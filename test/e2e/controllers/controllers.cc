#include "test/e2e/controllers/controllers.h"

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/json_value.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/cluster/files.h"
#include "test/harness/cluster/self_signed.h"

namespace allot::test {
namespace {

// One that is made with controller-runtime.
struct Manager {
  std::string name;
  std::string_view settings;
  Command flags;
};

const Manager kManagers[] = {
    {"jobset",
     "apiVersion: config.jobset.x-k8s.io/v1alpha1\ninternalCertManagement: {enable: false}",
     {"--metrics-bind-address=0"}},
    {"lws",
     "apiVersion: config.lws.x-k8s.io/v1alpha1\ninternalCertManagement: {enable: false}",
     {"--metrics-bind-address=0"}},
    // Without its own certificate management it insists on a file under /etc. It serves ours all the same.
    {"kueue", R"(apiVersion: config.kueue.x-k8s.io/v1beta2
featureGates: {VisibilityOnDemand: false}
integrations: {frameworks: [batch/job, pod, statefulset, leaderworkerset.x-k8s.io/leaderworkerset]})"},
};

// Their names put them after Allot's, as those of the projects' own charts do.
void InstallWebhooks(const LocalCluster& cluster, const std::string& name, const std::string& manifests,
                     const LoopbackServer& server) {
  for (const Document& document : Checked(ParseDocuments(manifests))) {
    Json configuration = Json::parse(document.json);
    configuration["metadata"] = {{"name", name}};
    for (Json& webhook : configuration["webhooks"]) {
      webhook["clientConfig"] = {{"url", server.Url() + webhook["clientConfig"]["service"].value("path", "")},
                                 {"caBundle", Base64Encode(ReadFile(server.ca_file))}};
    }
    Checked(cluster.Kubectl({"create", "--validate=false", "--filename=-"}, Dump(configuration)));
  }
}

// Kueue waits until it has put its CA into these. With one version each, the webhook is never called.
void PrepareKueuesCertificates(const LocalCluster& cluster) {
  Checked(cluster.Kubectl({"create", "namespace", "kueue-system"}));
  Checked(cluster.Kubectl({"create", "secret", "generic", "kueue-webhook-server-cert", "-nkueue-system"}));
  for (const std::string plural :
       {"localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"}) {
    Checked(cluster.Kubectl({"patch", "crd", plural + ".kueue.x-k8s.io", "--type=json", "--patch", R"([
      {"op": "test", "path": "/spec/versions/0/name", "value": "v1beta1"},
      {"op": "remove", "path": "/spec/versions/0"},
      {"op": "add", "path": "/spec/conversion", "value": {"strategy": "Webhook", "webhook": {
        "conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1"}}}}])"}));
  }
}

void Start(const LocalCluster& cluster, const std::filesystem::path& folder, const Manager& manager,
           int port) {
  const std::filesystem::path scratch = cluster.dir() / "state" / manager.name;
  const LoopbackServer webhook{port, MakeSelfSigned(scratch)};
  WriteFile(scratch / "config.yaml", fmt::format(R"({}
kind: Configuration
leaderElection: {{leaderElect: false}}
metrics: {{bindAddress: "0"}}
health: {{healthProbeBindAddress: "127.0.0.1:{}"}}
webhook: {{host: 127.0.0.1, port: {}, certDir: {}}}
)",
                                                 manager.settings, port + 1, port, scratch.string()));
  Command command{"env", "KUBECONFIG=" + cluster.kubeconfig(), folder / "controller",
                  "--config=" + (scratch / "config.yaml").string()};
  command.insert(command.end(), manager.flags.begin(), manager.flags.end());
  const Daemon process(cluster.dir(), manager.name);
  Checked(process.Start(command));
  if (!Eventually([&] { return !process.pid() || webhook.Call({.path = "/"}).status != 0; }) ||
      !process.pid())
    throw std::runtime_error(manager.name + " does not answer. " + process.LogTail());
  InstallWebhooks(cluster, manager.name, ReadFile(folder / "webhooks.yaml"), webhook);
}

}  // namespace

void StartControllers(const LocalCluster& cluster, const std::filesystem::path& dist) {
  for (const char* name : {"jobset", "lws", "kueue", "volcano"})
    Checked(cluster.Kubectl({"create", "--validate=false", "--filename=" + (dist / name / "crds").string()}));
  Checked(cluster.Kubectl({"wait", "--for=condition=Established", "--all", "crd"}));
  PrepareKueuesCertificates(cluster);
  for (int port = Checked(Ports::FindFree(1)).first; const Manager& manager : kManagers)
    Start(cluster, dist / manager.name, manager, std::exchange(port, port + 2));
  Checked(cluster.Kubectl({"create", "namespace", "volcano-system"}));  // For its Lease.
  Checked(Daemon(cluster.dir(), "volcano")
              .Start({dist / "volcano/controller", "--kubeconfig=" + cluster.kubeconfig(),
                      "--controllers=job-controller,pg-controller,queue-controller"}));
}

}  // namespace allot::test
