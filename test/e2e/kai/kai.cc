#include "test/e2e/kai/kai.h"

#include <cstdlib>

#include "operator/base/digest.h"
#include "operator/base/json.h"
#include "operator/base/text.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/cluster/files.h"
#include "test/harness/cluster/self_signed.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

constexpr int kWebhookOffset = 0, kAdmissionOffset = 1, kBinderOffset = 3, kGrouperOffset = 5,
              kSchedulerOffset = 7;

constexpr std::string_view kKaiObjects = R"(
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: kai-scheduler}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: admission, namespace: kai-scheduler}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: binder, namespace: kai-scheduler}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: podgrouper, namespace: kai-scheduler}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: scheduler, namespace: kai-scheduler}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: kai}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: Group, name: "system:serviceaccounts:kai-scheduler"}]
  - apiVersion: scheduling.run.ai/v2
    kind: Queue
    metadata: {name: root}
    spec:
      resources: &unlimited
        gpu: {quota: -1, limit: -1, overQuotaWeight: 1}
        cpu: {quota: -1, limit: -1, overQuotaWeight: 1}
        memory: {quota: -1, limit: -1, overQuotaWeight: 1}
  - apiVersion: scheduling.run.ai/v2
    kind: Queue
    metadata: {name: team}
    spec: {parentQueue: root, resources: *unlimited}
)";

// The names matter: the API server calls mutating webhooks in their order.
constexpr std::string_view kKaiWebhook = R"(---
apiVersion: admissionregistration.k8s.io/v1
kind: {kind}WebhookConfiguration
metadata: {{name: {name}-kai-admission}}
webhooks:
  - name: admission.run.ai
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {{url: "{url}", caBundle: {ca}}}
    rules: [{{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [{operations}]}}]
    matchConditions: [{{name: kai, expression: "object.spec.schedulerName == 'kai-scheduler'"}}]
    {more}
)";

}  // namespace

std::optional<std::filesystem::path> KaiDirectory() {
  const char* value = std::getenv("KAI_DIR");
  if (value == nullptr || *value == '\0') return std::nullopt;
  return std::filesystem::absolute(value);
}

MakePod KaiPod(std::string_view name, std::string_view fraction) {
  return MakePod(name).Scheduler("kai-scheduler").Label("kai.scheduler/queue", "team").Fraction(fraction);
}

Kai::Kai(const LocalCluster& cluster, std::filesystem::path dist)
    : cluster_(cluster), dist_(std::move(dist)), first_port_(Checked(Ports::FindFree(0)).first) {
  InstallCrds();
  Checked(cluster_.Kubectl({"create", "--validate=false", "--filename=-"}, kKaiObjects));
  MakeSelfSigned(std::filesystem::path(webhook().ca_file).parent_path());
}

void Kai::InstallCrds() const {
  Command create{"create", "--validate=false"};
  for (const auto& file : std::filesystem::directory_iterator(dist_ / "crds")) {
    const std::string flag = "--filename=" + file.path().string();
    if (file.path().stem().string().ends_with("bindrequests")) {
      Checked(cluster_.Kubectl({"replace", "--validate=false", flag}));
    } else {
      create.push_back(flag);
    }
  }
  Checked(cluster_.Kubectl(create));
  if (!Eventually([this] { return cluster_.Kubectl({"get", "queues.scheduling.run.ai"}).ok(); }))
    throw std::runtime_error("KAI's CRDs are not served");
}

void Kai::StartScheduler() const {
  Start("scheduler", {"--listen-address=" + Address(kSchedulerOffset),
                      fmt::format("--plugin-server-port={}", first_port_ + kSchedulerOffset + 1)});
  StartManager("podgrouper", kGrouperOffset, {"--generic-karta-fallback=false"});
}

// Allot's namespace for reservations is at the pod security level "restricted".
void Kai::StartBinder() const {
  StartManager(
      "binder", kBinderOffset,
      {R"(--resource-reservation-pod-security-context={"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}})",
       R"(--resource-reservation-container-security-context={"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}})"});
}

void Kai::StartAdmission() const {
  const LoopbackServer server = webhook();
  StartManager("admission", kAdmissionOffset,
               {"--gpu-sharing-enabled=true", fmt::format("--webhook-addr={}", server.port)});
  if (!Eventually([&server] { return server.Call({.path = "/"}).status != 0; }))
    throw std::runtime_error("KAI's admission does not answer. " + admission().LogTail());

  const auto configuration = [&server](std::string_view kind, std::string_view path,
                                       std::string_view operations, std::string_view more) {
    return fmt::format(kKaiWebhook, fmt::arg("kind", kind), fmt::arg("name", Lower(kind)),
                       fmt::arg("url", server.Url() + std::string(path)),
                       fmt::arg("ca", Base64Encode(ReadFile(server.ca_file))),
                       fmt::arg("operations", operations), fmt::arg("more", more));
  };
  Checked(cluster_.Kubectl({"create", "--validate=false", "--filename=-"},
                           configuration("Mutating", kMutatePath, "CREATE", "reinvocationPolicy: IfNeeded") +
                               configuration("Validating", "/validate--v1-pod", "CREATE, UPDATE", "")));
}

void Kai::StopAdmission() const {
  for (const std::string_view kind : {"mutating", "validating"}) {
    Checked(cluster_.api().Call(
        {"DELETE",
         fmt::format("/apis/admissionregistration.k8s.io/v1/{0}webhookconfigurations/{0}-kai-admission",
                     kind)}));
  }
  admission().Stop(10s);
}

LoopbackServer Kai::webhook() const {
  return {first_port_ + kWebhookOffset, Scratch() / "k8s-webhook-server/serving-certs/tls.crt"};
}

std::string Kai::Commit() const { return std::string(Trim(ReadFile(dist_ / "COMMIT"))); }

std::string Kai::Address(int offset) const { return fmt::format("127.0.0.1:{}", first_port_ + offset); }

void Kai::Start(const std::string& program, const Command& flags) const {
  const std::string kubeconfig = Scratch() / (program + ".kubeconfig");
  WriteFile(kubeconfig, fmt::format(R"(apiVersion: v1
kind: Config
current-context: local
contexts: [{{name: local, context: {{cluster: local, user: local}}}}]
clusters: [{{name: local, cluster: {{server: "{}", certificate-authority: {}}}}}]
users: [{{name: local, user: {{token: "{}"}}}}]
)",
                                    cluster_.api().Url(), JsonString(cluster_.api().ca_file),
                                    Checked(cluster_.Token("kai-scheduler", program))));
  Command command{"env",
                  "KUBECONFIG=" + kubeconfig,
                  "TMPDIR=" + Scratch().string(),
                  dist_ / "bin" / program,
                  "--qps=5000",
                  "--burst=10000"};
  command.insert(command.end(), flags.begin(), flags.end());
  Checked(Process(program).Start(command));
}

void Kai::StartManager(const std::string& program, int offset, Command flags) const {
  flags.insert(flags.end(), {"--metrics-bind-address=" + Address(offset),
                             "--health-probe-bind-address=" + Address(offset + 1)});
  Start(program, flags);
}

}  // namespace allot::test
