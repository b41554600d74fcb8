#include "operator/inspect/doctor.h"

#include <algorithm>
#include <optional>
#include <set>

#include "operator/explain/amount_text.h"
#include "operator/explain/gpu_list.h"
#include "operator/inspect/agents.h"
#include "operator/inspect/doctor_queues.h"
#include "operator/ledger/audit.h"
#include "operator/model/keys.h"
#include "operator/runtime/kube/elector.h"
#include "reconcilers/caches.h"

namespace allot::inspect {
namespace {

using enum Checkup::Outcome;

constexpr Resource kMutatingWebhooks{"admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"};
constexpr Resource kValidatingWebhooks{"admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"};
constexpr std::string_view kInstall =
    "install Allot: allot install, helm install with config/chart, or kubectl apply -k config/";
constexpr Duration kClockSkew = 10s;

// Passes the restricted pod security level and a ResourceQuota that demands limits.
constexpr std::string_view kTrialPod = R"({"apiVersion": "v1", "kind": "Pod",
  "metadata": {"generateName": "allot-doctor-", "annotations": {"gpu-fraction": "0.1"}},
  "spec": {"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [{"name": "trial", "image": "registry.k8s.io/pause:3.10",
      "resources": {"limits": {"cpu": "100m", "memory": "64Mi"}},
      "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}})";

bool Mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool HasWebhook(JsonView configuration, std::string_view name) {
  for (const JsonView webhook : configuration["webhooks"].Items()) {
    if (webhook["name"].View() == name) return true;
  }
  return false;
}

struct Needed {
  std::string path;
  std::string name;
};

Task<Checkup> CheckExist(Api& api, std::vector<Needed> objects, std::string fix) {
  std::vector<std::string> present;
  std::vector<std::string> missing;
  for (const Needed& object : objects) {
    const ApiResponse reply = co_await api.Get(object.path);
    if (!reply.ok() && !reply.not_found()) co_return Unchecked(reply);
    (reply.ok() && !ReadMeta(JsonDocument(reply.body).root()).deleting ? present : missing)
        .push_back(object.name);
  }
  if (!missing.empty()) co_return Checkup{kFailure, "missing: " + Join(missing, ", "), std::move(fix)};
  co_return Checkup{kOk, present.empty() ? "none is needed" : "found " + Join(present, ", ")};
}

Task<Checkup> CheckInstalled(Api& api, const Settings& settings) {
  const auto& reservation = settings.reservation;
  std::vector<Needed> objects{
      {kBindRequests.Path() + "?limit=1", "the BindRequest CRD"},
      {Resource{"v1", "namespaces"}.Path("", reservation.ns), "namespace " + reservation.ns},
      {Resource{"v1", "serviceaccounts"}.Path(reservation.ns, reservation.service_account),
       "ServiceAccount " + reservation.service_account}};
  if (settings.scheduler == Settings::Scheduler::kAllot)
    objects.push_back({kQueues.Path() + "?limit=1", "the Queue CRD"});
  if (const std::string& name = reservation.priority_class_name; !name.empty()) {
    objects.push_back(
        {Resource{"scheduling.k8s.io/v1", "priorityclasses"}.Path("", name), "PriorityClass " + name});
  }
  return CheckExist(api, std::move(objects), std::string(kInstall));
}

Task<Checkup> CheckRuntimeClass(Api& api, const Settings& settings, Injection injection) {
  std::vector<Needed> classes;
  for (const std::string& name :
       std::set{settings.runtime_class_name, settings.reservation.runtime_class_name}) {
    if (!name.empty() && injection != Injection::kNri)
      classes.push_back(
          {Resource{"node.k8s.io/v1", "runtimeclasses"}.Path("", name), "RuntimeClass " + name});
  }
  return CheckExist(
      api, std::move(classes),
      "create it with the NVIDIA runtime as its handler; or, if that is the nodes' default runtime, set "
      "runtimeClassName and reservation.runtimeClassName to \"\"");
}

Checkup CheckDevicePlugin(const Snapshot& snapshot) {
  const std::vector<GpuRow> gpus = ListGpus(snapshot.cluster);
  std::set<std::string> offering;
  for (const GpuRow& gpu : gpus) offering.insert(gpu.node);
  if (gpus.empty())
    return {kFailure, "no node offers a GPU",
            "install NVIDIA's, HAMi's or Volcano's device plugin, or a DRA driver"};
  std::vector<std::string> silent;
  bool serves_default = false;
  for (const auto& [name, seen] : snapshot.nodes) {
    const Node& node = *snapshot.cluster.ledger.FindNode(name)->node;
    const bool offers = node.allocatable.gpus > 0 || std::ranges::any_of(node.devices, &Device::healthy);
    const bool has_gpus = !node.typical.model.empty() || !node.backend->uses_groups ||
                          seen->node->traits.labels.Find("nvidia.com/gpu.present") == "true";
    if (!node.problems.empty() ||
        (node.backend->uses_groups ? has_gpus && !offering.contains(name) : !offers))
      silent.push_back(name);
    serves_default = serves_default || (offers && node.shareable &&
                                        node.backend == snapshot.settings.backend.value_or(node.backend));
  }
  if (!silent.empty())
    return {kWarning, "GPUs are not all offered on " + SomeOf(silent), "read the device plugin's log there"};
  if (!serves_default && snapshot.settings.backend) {
    return {kWarning,
            fmt::format("no node serves the default backend, {}", (*snapshot.settings.backend)->name),
            "set backend to that of the nodes' plugin, which `allot gpus` shows"};
  }
  return {kOk,
          fmt::format("{} on {}", Counted(std::ssize(gpus), "GPU"), Counted(std::ssize(offering), "node"))};
}

// The nodes on which shares would get reservations, and of which the predicate holds.
template <typename Predicate>
std::vector<std::string> SharingNodesWhere(const Snapshot& snapshot, Predicate holds) {
  std::vector<std::string> names;
  for (const auto& [name, seen] : snapshot.nodes) {
    if (seen->node->backend->uses_groups && seen->node->allocatable.gpus > 0 && holds(*seen))
      names.push_back(name);
  }
  return names;
}

bool IgnoresCdiFromNri(const SeenNode& node) {
  constexpr std::string_view kPrefix = "containerd://1.";
  if (!node.runtime.starts_with(kPrefix)) return false;
  const std::string_view version = std::string_view(node.runtime).substr(kPrefix.size());
  const std::vector<std::string_view> parts =
      Split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
  return parts.size() == 2 &&
         std::pair(ParseInt(parts[0]).value_or(0), ParseInt(parts[1]).value_or(0)) < std::pair(7L, 30L);
}

// What the GPU Operator's ClusterPolicy calls for, if the reply lists one.
std::optional<Injection> OperatorInjection(const ApiResponse& reply) {
  const JsonDocument list(reply.body);
  std::vector<ClusterPolicyPtr> policies;
  for (const JsonView item : list["items"].Items())
    policies.push_back(std::make_shared<const ClusterPolicy>(ReadClusterPolicy(item)));
  return InjectionOf(policies);
}

Checkup CheckInjection(const Settings& settings, std::optional<Injection> followed) {
  const Injection used = settings.InjectionUnder(followed);
  if (!followed) return {kOk, fmt::format("{}; there is no ClusterPolicy to compare it with", NameOf(used))};
  if (used == *followed)
    return {kOk, fmt::format("{}, as the GPU Operator's ClusterPolicy calls for", NameOf(used))};
  // Before 25.10 the GPU Operator could offer CDI beside the bare UUID.
  return {used == Injection::kCdi && followed == Injection::kUuid ? kWarning : kFailure,
          fmt::format("Allot uses {}, but the GPU Operator's ClusterPolicy calls for {}", NameOf(used),
                      NameOf(*followed)),
          settings.device_injection ? "set deviceInjection to auto"
                                    : "set cdi to false, so that Allot follows it"};
}

Checkup CheckNodePlatforms(const Snapshot& snapshot, Injection injection) {
  const auto on_gke_plugin = SharingNodesWhere(snapshot, [](const SeenNode& node) {
    return node.node->traits.labels.Find("cloud.google.com/gke-accelerator") &&
           node.node->traits.labels.Find("gke-no-default-nvidia-gpu-device-plugin") != "true";
  });
  if (!on_gke_plugin.empty()) {
    return {kFailure, "GKE's own device plugin cannot give a share its GPU on " + SomeOf(on_gke_plugin),
            "use a node pool labelled gke-no-default-nvidia-gpu-device-plugin=true, with the GPU Operator"};
  }
  const auto bottlerocket = SharingNodesWhere(
      snapshot, [](const SeenNode& node) { return node.os_image.starts_with("Bottlerocket"); });
  if (!bottlerocket.empty()) {
    return {
        kWarning, "by default, Bottlerocket starts a share with no GPU on " + SomeOf(bottlerocket),
        "set settings.nvidia-container-runtime.visible-devices-envvar-when-unprivileged to true there, and "
        "try it with allot doctor --canary"};
  }
  const auto too_old = SharingNodesWhere(snapshot, IgnoresCdiFromNri);
  if (injection == Injection::kNri && !too_old.empty()) {
    return {kWarning, "containerd ignores what NVIDIA's NRI plugin asks for on " + SomeOf(too_old),
            "upgrade containerd to 1.7.30 or later"};
  }
  return {kOk, "no node is of a kind that is known to need more"};
}

Checkup CheckTaints(const Snapshot& snapshot) {
  const auto keeps_shares_off = [&snapshot](const Taint& taint) {
    const bool tolerated =
        snapshot.settings.tolerate_gpu_taint && taint.key == keys::kWholeGpu && taint.effect == "NoSchedule";
    return !tolerated && !taint.key.starts_with("node.kubernetes.io/");  // Those pass.
  };
  const auto open = SharingNodesWhere(snapshot, [&](const SeenNode& node) {
    return std::ranges::none_of(node.node->traits.taints, keeps_shares_off);
  });
  const auto all = SharingNodesWhere(snapshot, [](const SeenNode&) { return true; });
  if (!open.empty() || all.empty()) return {kOk, "no toleration is needed to share a GPU"};
  const Taint& taint =
      *std::ranges::find_if(snapshot.nodes.at(all.front())->node->traits.taints, keeps_shares_off);
  return {kWarning, fmt::format("every GPU node is tainted, {} with {}", all.front(), Quote(taint.key)),
          taint.key == keys::kWholeGpu && taint.effect == "NoSchedule"
              ? "set tolerateGpuTaint to true"
              : "give sharing pods a toleration for it"};
}

Checkup CheckReservations(const Snapshot& snapshot) {
  for (const Finding& finding : Audit(snapshot.cluster)) {
    if (finding.kind == Finding::Kind::kOfferedTwice || finding.kind == Finding::Kind::kLostReservation)
      return {kWarning, finding.message, "allot check lists every such GPU, with its pods"};
  }
  for (const auto& book : snapshot.cluster.ledger.nodes()) {
    if (book && book->node && book->reserved_gpus > 0 && book->node->allocatable.gpus == 0) {
      return {kWarning,
              fmt::format("node {} has shared GPUs but offers none, so it takes no new share", book->name),
              "read the device plugin's log there"};
    }
  }
  return {kOk, "every shared GPU is held once"};
}

Task<Checkup> CheckDrains(Api& api, const Snapshot& snapshot) {
  const ApiResponse reply = co_await api.Get(kValidatingWebhooks.Path("", "allot"));
  if (!reply.ok() && !reply.not_found()) co_return Unchecked(reply);
  const JsonDocument configuration(reply.body);
  const bool guarded = HasWebhook(configuration.root(), "reservations.allot.gpu");
  const std::string& ns = snapshot.settings.reservation.ns;
  const ApiResponse budget =
      co_await api.Get(Resource{"policy/v1", "poddisruptionbudgets"}.Path(ns, "allot-reservation"));
  if (budget.ok()) {
    co_return Checkup{
        kWarning, "an earlier release's disruption budget stops driver upgrades and AKS's upgrades",
        guarded ? fmt::format("kubectl -n {} delete poddisruptionbudget allot-reservation", ns)
                : "upgrade Allot. Until then, that budget is what keeps a drain off reservations"};
  }
  if (guarded) co_return Checkup{kOk, "a reservation's eviction goes through Allot"};
  co_return Checkup{kFailure, "nothing keeps a drain from evicting reservations under running pods",
                    "install this version of Allot, whose webhook reservations.allot.gpu does"};
}

Checkup CheckGpuLabels(const Snapshot& snapshot) {
  std::vector<std::string> unlabelled;
  for (const auto& [name, seen] : snapshot.nodes) {
    const Node& node = *seen->node;
    if (node.allocatable.gpus > 0 && (node.typical.mib == 0 || node.typical.model.empty()))
      unlabelled.push_back(name);
  }
  if (unlabelled.empty()) return {kOk, "no GPU's model or memory is unknown"};
  return {kWarning, "no label or reservation has told the GPUs' size and model on " + SomeOf(unlabelled),
          "Allot finds out when a pod needs it. If such a pod keeps waiting, install NVIDIA's GPU feature "
          "discovery, or label the nodes with nvidia.com/gpu.memory (MiB) and "
          "nvidia.com/gpu.product"};
}

Checkup CheckCordons(const Snapshot& snapshot) {
  std::vector<std::string> unseen;
  for (const auto& book : snapshot.cluster.ledger.nodes()) {
    if (!book || !book->node) continue;
    for (const std::string& name : book->UnseenCordons()) {
      if (!IsFaulty(*book->node, name)) unseen.push_back(fmt::format("{} on {}", Quote(name), book->name));
    }
  }
  if (unseen.empty()) return {kOk, "every cordon names a GPU that is known"};
  return {
      kWarning, "no reservation or vGPU plugin has reported " + SomeOf(unseen),
      "see that the node's annotation allot.gpu/cordon has a UUID from nvidia-smi -L. Until a reservation "
      "holds that GPU, the node takes no whole-GPU pods. DRA ignores cordons"};
}

Checkup CheckEnforcement(const Snapshot& snapshot) {
  std::int64_t able = 0;
  for (const auto& [name, seen] : snapshot.nodes) able += snapshot.cluster.ledger.Caps(*seen->node) ? 1 : 0;
  if (able > 0 || !snapshot.settings.enforce)
    return {kOk, fmt::format("{} can enforce shares", Counted(able, "node"))};
  return {kFailure, "the setting enforce is true, and no node can enforce a share",
          "install driver r615 and container toolkit 1.20.1; if nodes have those, label them "
          "allot.gpu/enforces-memory=true"};
}

Checkup CheckAgents(const Snapshot& snapshot) {
  std::vector<SeenPodPtr> pods;
  pods.reserve(snapshot.pods.size());
  for (const auto& [key, seen] : snapshot.pods) pods.push_back(seen);
  const std::map<std::string, PodPtr> agents = AgentsAmong(pods, snapshot.settings);
  if (agents.empty() && snapshot.settings.overuse == Settings::Overuse::kReport)
    return {kOk, "none runs, so use is not measured and no pod is found idle"};
  std::vector<std::string> unwatched;
  for (const auto& [name, seen] : snapshot.nodes) {
    const Node& node = *seen->node;
    const bool runs = agents.contains(name) && agents.at(name)->phase == Phase::kRunning;
    const bool answers = !node.report || node.report->question == node.report->answer;
    if ((node.allocatable.gpus > 0 || !node.devices.empty()) && !(runs && answers)) unwatched.push_back(name);
  }
  if (unwatched.empty()) return {kOk, "one runs on every node with GPUs"};
  return {
      kWarning, "no agent runs or answers on " + SomeOf(unwatched),
      fmt::format("set agent.enabled to true, and see the pods of namespace {}", snapshot.settings.agent.ns)};
}

Checkup CheckQuotaReach(const Snapshot& snapshot) {
  const Settings& settings = snapshot.settings;
  if (settings.scheduler != Settings::Scheduler::kAllot || snapshot.cluster.queues.empty() ||
      !snapshot.queue_origin.empty())
    return {kOk, "Allot has no queues to get round"};
  if (settings.all_gpu_pods.enabled) return {kOk, "every pod that asks for a GPU is charged to a queue"};
  return {kWarning, "a pod gets round its queue by asking another scheduler for whole GPUs or a claim",
          "set allGpuPods.enabled to true"};
}

// Each of the two holds a Lease of its own name, if it runs with leader election.
Task<Checkup> CheckReplaced(Api& api, const Snapshot& snapshot) {
  const Settings& settings = snapshot.settings;
  if (!settings.ReplacesAny()) co_return Checkup{kOk, "queueSources names no other scheduler"};
  std::vector<std::string> stranded;
  for (const auto& [key, seen] : snapshot.pods) {
    if (settings.Replaced(seen->scheduler) != nullptr && seen->pod->bindable()) stranded.push_back(key);
  }
  if (!stranded.empty()) {
    co_return Checkup{kWarning,
                      "pods from before the change still wait for their old scheduler: " + SomeOf(stranded),
                      "delete them, or create them again; a pod's scheduler cannot change"};
  }
  const ApiResponse reply = co_await api.Get(kLeases.Path());
  if (!reply.ok()) co_return Unchecked(reply);
  const JsonDocument leases(reply.body);
  for (const JsonView lease : leases["items"].Items()) {
    const std::optional<WallTime> renewed = ParseTime(lease["spec"]["renewTime"].View());
    if (settings.Replaced(lease["metadata"]["name"].View()) == nullptr || !renewed ||
        snapshot.now - *renewed > 1min)
      continue;
    co_return Checkup{
        kWarning,
        fmt::format("Lease {} is being renewed, so that scheduler still runs", ReadMeta(lease).Key()),
        "switch it off, or take it out of queueSources"};
  }
  co_return Checkup{kOk, "no pod waits for a replaced scheduler, and none holds its Lease"};
}

Task<Checkup> CheckRivalWebhooks(Api& api) {
  const ApiResponse reply = co_await api.Get(kMutatingWebhooks.Path());
  if (!reply.ok()) co_return Unchecked(reply);
  const JsonDocument list(reply.body);
  std::vector<std::string> rivals;
  for (const JsonView configuration : list["items"].Items()) {
    const std::string name = configuration["metadata"]["name"].Str();
    if (name == "mutating-kai-admission" || HasWebhook(configuration, "vgpu.hami.io")) rivals.push_back(name);
  }
  if (rivals.empty()) co_return Checkup{kOk, "neither KAI's nor HAMi's webhook is installed"};
  co_return Checkup{kFailure, "these rewrite the same pods as Allot: " + Join(rivals, ", "),
                    "switch them off in their charts (KAI: admission.enabled=false), or delete those "
                    "MutatingWebhookConfigurations"};
}

Checkup CheckRivalBinders(const Snapshot& snapshot) {
  std::vector<std::string> binders;
  for (const auto& [key, seen] : snapshot.pods) {
    const bool kai = Mentions(seen->meta.ns, "kai") || Mentions(seen->meta.ns, "runai");
    if (kai && seen->pod->labels.Find("app") == "binder" && !seen->pod->finished()) binders.push_back(key);
  }
  if (binders.empty()) return {kOk, "KAI's binder is not running"};
  return {kFailure, "KAI's binder acts on the same BindRequests: " + SomeOf(binders),
          "set binder.enabled=false in KAI's chart"};
}

Task<Checkup> CheckWebhook(Api& api, std::string allot_ns, std::string ns) {
  const ApiResponse reply = co_await api.Create(kPods.Path(ns) + "?dryRun=All", std::string(kTrialPod));
  if (reply.ok() && JsonDocument(reply.body)["metadata"]["annotations"][keys::kWiredFor]) {
    co_return Checkup{kOk, "a dry run of a sharing pod in namespace " + ns + " came back wired"};
  }
  if (reply.ok()) {
    co_return Checkup{kFailure, "a dry run of a sharing pod in namespace " + ns + " came back untouched",
                      fmt::format("{}; if it is installed, try another namespace with -n", kInstall)};
  }
  if (Mentions(reply.Message(), "failed calling webhook")) {
    co_return Checkup{kFailure, reply.Message(),
                      fmt::format("see that the pods in {} are ready, and that no firewall or NetworkPolicy "
                                  "keeps the API server from their webhook port",
                                  allot_ns)};
  }
  co_return Checkup{kWarning, "the dry run of a sharing pod was refused: " + reply.Message(),
                    "remove that cause, or choose with -n a namespace where you may create pods"};
}

// The Lease and the Deployment have the same name.
std::string AdviceOnDeployment(const Snapshot& snapshot, const std::string& name) {
  const std::string& ns = snapshot.settings.ns;
  for (const auto& [key, seen] : snapshot.pods) {
    const Pod& pod = *seen->pod;
    if (pod.meta.ns == ns && pod.labels.Find("app.kubernetes.io/name") == name &&
        pod.phase == Phase::kPending)
      return fmt::format("its pod is Pending; see why with kubectl -n {} describe pod {}", ns, pod.meta.name);
  }
  return fmt::format(
      "kubectl -n {} logs deployment/{}; if Allot is in another namespace, pass --set namespace=NAME", ns,
      name);
}

Task<Checkup> CheckLease(Api& api, const Snapshot& snapshot, std::string name) {
  const std::string& ns = snapshot.settings.ns;
  const ApiResponse reply = co_await api.Get(kLeases.Path(ns, name));
  if (!reply.ok() && !reply.not_found()) co_return Unchecked(reply);
  const JsonDocument lease(reply.body);
  const std::string holder = lease["spec"]["holderIdentity"].Str();
  const std::string fix = AdviceOnDeployment(snapshot, name);
  if (holder.empty()) co_return Checkup{kFailure, "nobody holds Lease " + KeyOf(ns, name), fix};
  const Duration age =
      api.loop().WallNow() - ParseTime(lease["spec"]["renewTime"].View()).value_or(WallTime{});
  if (age > std::chrono::seconds(lease["spec"]["leaseDurationSeconds"].Int().value_or(0)) + kClockSkew) {
    co_return Checkup{
        kFailure, fmt::format("{} last renewed Lease {} {}s ago", holder, KeyOf(ns, name), age / 1s), fix};
  }
  if (const JsonView trouble = lease["metadata"]["annotations"][kLeaderTrouble]) {
    co_return Checkup{kFailure, fmt::format("{} places and evicts nothing: {}", holder, trouble.View()),
                      fmt::format("restore its rights and its CRDs; to do that, {}", kInstall)};
  }
  co_return Checkup{kOk, fmt::format("{} holds Lease {}", holder, KeyOf(ns, name))};
}

Task<Checkup> CheckScheduler(Api& api, const Snapshot& snapshot) {
  if (snapshot.settings.scheduler == Settings::Scheduler::kAllot)
    return CheckLease(api, snapshot, "allot-scheduler");
  return CheckExist(api, {{"/apis/scheduling.run.ai/v2", "KAI Scheduler's API"}},
                    "install KAI Scheduler, or set scheduler to allot");
}

}  // namespace

Task<std::vector<Checkup>> Examine(Api& api, const Snapshot& snapshot, std::string ns) {
  const Settings& settings = snapshot.settings;
  std::vector<Checkup> checkups;
  const auto record = [&checkups](const char* name, Checkup checkup) {
    checkup.name = name;
    checkups.push_back(std::move(checkup));
  };
  record("installation", co_await CheckInstalled(api, settings));
  const ApiResponse policies = co_await api.Get(kClusterPolicies.Path());
  const std::optional<Injection> followed = OperatorInjection(policies);
  record("device injection",
         policies.ok() || policies.not_found() ? CheckInjection(settings, followed) : Unchecked(policies));
  const Injection injection = settings.InjectionUnder(followed);
  record("runtime class", co_await CheckRuntimeClass(api, settings, injection));
  record("device plugin", CheckDevicePlugin(snapshot));
  record("DRA", CheckDra(snapshot));
  record("node platform", CheckNodePlatforms(snapshot, injection));
  record("GPU taints", CheckTaints(snapshot));
  record("reservations", CheckReservations(snapshot));
  record("drains", co_await CheckDrains(api, snapshot));
  record("GPU labels", CheckGpuLabels(snapshot));
  record("GPU cordons", CheckCordons(snapshot));
  record("enforcement", CheckEnforcement(snapshot));
  record("agents", CheckAgents(snapshot));
  record("queues", CheckQuotaReach(snapshot));
  for (const Checkup& line : CheckQueueAmounts(snapshot)) record("queue amounts", line);
  for (const Checkup& line : CheckQueuesInUse(snapshot)) record("queues in use", line);
  const std::vector<Checkup> defaults = co_await CheckNamespaceDefaults(api, snapshot);
  for (const Checkup& line : defaults) record("namespaces", line);
  record("old schedulers", co_await CheckReplaced(api, snapshot));
  record("rival webhooks", co_await CheckRivalWebhooks(api));
  record("rival binders", CheckRivalBinders(snapshot));
  record("webhook", co_await CheckWebhook(api, settings.ns, std::move(ns)));
  record("leader", co_await CheckLease(api, snapshot, "allot"));
  record("scheduler", co_await CheckScheduler(api, snapshot));
  co_return checkups;
}

}  // namespace allot::inspect
