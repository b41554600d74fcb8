#include "operator/inspect/doctor.h"

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/explain/gpu_list.h"
#include "operator/inspect/platform_checks.h"
#include "operator/model/keys.h"
#include "reconcilers/caches.h"

namespace allot::inspect {
namespace {

using Outcome = Checkup::Outcome;

constexpr Resource kMutatingWebhooks{"admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"};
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
    (reply.ok() ? present : missing).push_back(object.name);
  }
  if (!missing.empty())
    co_return Checkup{Outcome::kFailure, "missing: " + Join(missing, ", "), std::move(fix)};
  co_return Checkup{Outcome::kOk, present.empty() ? "none is needed" : "found " + Join(present, ", ")};
}

Task<Checkup> CheckInstalled(Api& api, const Settings& settings) {
  const auto& reservation = settings.reservation;
  std::vector<Needed> objects{
      {kBindRequests.Path() + "?limit=1", "the BindRequest CRD"},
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
    return {Outcome::kFailure, "no node offers a GPU",
            "install NVIDIA's, HAMi's or Volcano's device plugin, or NVIDIA's DRA driver"};
  std::vector<std::string> silent;
  bool serves_default = false;
  for (const auto& [name, seen] : snapshot.nodes) {
    const Node& node = *seen->node;
    const bool offers = node.allocatable.gpus > 0 || std::ranges::any_of(node.devices, &Device::healthy);
    const bool has_gpus = !node.typical.model.empty() || !node.backend->uses_groups ||
                          seen->traits.labels.Find("nvidia.com/gpu.present") == "true";
    if (!node.problems.empty() ||
        (node.backend->uses_groups ? has_gpus && !offering.contains(name) : !offers))
      silent.push_back(name);
    serves_default =
        serves_default || (offers && node.shareable && node.backend == snapshot.settings.backend);
  }
  if (!silent.empty())
    return {Outcome::kWarning, "GPUs are not all offered on " + SomeOf(silent),
            "read the device plugin's log there"};
  if (!serves_default) {
    return {Outcome::kWarning,
            fmt::format("no node serves the default backend, {}", snapshot.settings.backend->name),
            "set backend to that of the nodes' plugin, which `allot gpus` shows"};
  }
  return {Outcome::kOk,
          fmt::format("{} on {}", Counted(std::ssize(gpus), "GPU"), Counted(std::ssize(offering), "node"))};
}

Checkup CheckGpuLabels(const Snapshot& snapshot) {
  std::vector<std::string> unlabelled;
  for (const auto& [name, seen] : snapshot.nodes) {
    const Node& node = *seen->node;
    if (node.allocatable.gpus > 0 && (node.typical.mib == 0 || node.typical.model.empty()))
      unlabelled.push_back(name);
  }
  if (unlabelled.empty()) return {Outcome::kOk, "no GPU's model or memory is unknown"};
  return {Outcome::kWarning,
          "no label or reservation has told the GPUs' size and model on " + SomeOf(unlabelled),
          "Allot finds out when a pod needs it. If such a pod keeps waiting, install NVIDIA's GPU feature "
          "discovery, or label the nodes with nvidia.com/gpu.memory (MiB) and "
          "nvidia.com/gpu.product"};
}

Checkup CheckCordons(const Snapshot& snapshot) {
  std::vector<std::string> unseen;
  for (const auto& book : snapshot.cluster.ledger.nodes()) {
    if (!book || !book->node) continue;
    for (const std::string& name : book->UnseenCordons())
      unseen.push_back(fmt::format("{} on {}", Quote(name), book->name));
  }
  if (unseen.empty()) return {Outcome::kOk, "every cordon names a GPU that is known"};
  return {
      Outcome::kWarning, "no reservation or vGPU plugin has reported " + SomeOf(unseen),
      "see that the node's annotation allot.gpu/cordon has a UUID from nvidia-smi -L. Until a reservation "
      "holds that GPU, the node takes no whole-GPU pods. DRA ignores cordons"};
}

Task<Checkup> CheckRivalWebhooks(Api& api) {
  const ApiResponse reply = co_await api.Get(kMutatingWebhooks.Path());
  if (!reply.ok()) co_return Unchecked(reply);
  const JsonDocument list(reply.body);
  std::vector<std::string> rivals;
  for (const JsonView configuration : list["items"].Items()) {
    const std::string name = configuration["metadata"]["name"].Str();
    bool rival = name == "mutating-kai-admission";
    for (const JsonView webhook : configuration["webhooks"].Items())
      rival = rival || webhook["name"].View() == "vgpu.hami.io";
    if (rival) rivals.push_back(name);
  }
  if (rivals.empty()) co_return Checkup{Outcome::kOk, "neither KAI's nor HAMi's webhook is installed"};
  co_return Checkup{Outcome::kFailure, "these rewrite the same pods as Allot: " + Join(rivals, ", "),
                    "switch them off in their charts (KAI: admission.enabled=false), or delete those "
                    "MutatingWebhookConfigurations"};
}

Checkup CheckRivalBinders(const Snapshot& snapshot) {
  std::vector<std::string> binders;
  for (const auto& [key, seen] : snapshot.pods) {
    const bool kai = Mentions(seen->meta.ns, "kai") || Mentions(seen->meta.ns, "runai");
    if (kai && seen->pod->labels.Find("app") == "binder" && !seen->pod->finished()) binders.push_back(key);
  }
  if (binders.empty()) return {Outcome::kOk, "KAI's binder is not running"};
  return {Outcome::kFailure, "KAI's binder acts on the same BindRequests: " + SomeOf(binders),
          "set binder.enabled=false in KAI's chart"};
}

Task<Checkup> CheckWebhook(Api& api, std::string allot_ns, std::string ns) {
  const ApiResponse reply = co_await api.Create(kPods.Path(ns) + "?dryRun=All", std::string(kTrialPod));
  if (reply.ok() && JsonDocument(reply.body)["metadata"]["annotations"][keys::kWiredFor]) {
    co_return Checkup{Outcome::kOk, "a dry run of a sharing pod in namespace " + ns + " came back wired"};
  }
  if (reply.ok()) {
    co_return Checkup{Outcome::kFailure,
                      "a dry run of a sharing pod in namespace " + ns + " came back untouched",
                      fmt::format("{}; if it is installed, try another namespace with -n", kInstall)};
  }
  if (Mentions(reply.Message(), "failed calling webhook")) {
    co_return Checkup{Outcome::kFailure, reply.Message(),
                      fmt::format("see that the pods in {} are ready, and that no firewall or NetworkPolicy "
                                  "keeps the API server from their webhook port",
                                  allot_ns)};
  }
  co_return Checkup{Outcome::kWarning, "the dry run of a sharing pod was refused: " + reply.Message(),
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
  if (holder.empty()) co_return Checkup{Outcome::kFailure, "nobody holds Lease " + KeyOf(ns, name), fix};
  const Duration age =
      api.loop().WallNow() - ParseTime(lease["spec"]["renewTime"].View()).value_or(WallTime{});
  if (age > std::chrono::seconds(lease["spec"]["leaseDurationSeconds"].Int().value_or(0)) + kClockSkew) {
    co_return Checkup{Outcome::kFailure,
                      fmt::format("{} last renewed Lease {} {}s ago", holder, KeyOf(ns, name), age / 1s),
                      fix};
  }
  co_return Checkup{Outcome::kOk, fmt::format("{} holds Lease {}", holder, KeyOf(ns, name))};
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
  const auto followed = co_await ReadOperatorInjection(api);
  record("device injection", followed ? CheckInjection(settings, *followed) : Unchecked(followed.error()));
  const Injection injection = settings.InjectionUnder(followed.value_or(std::nullopt));
  record("runtime class", co_await CheckRuntimeClass(api, settings, injection));
  record("device plugin", CheckDevicePlugin(snapshot));
  record("node platform", CheckNodePlatforms(snapshot, injection));
  record("GPU taints", CheckTaints(snapshot));
  record("reservations", CheckReservations(snapshot));
  record("drains", co_await CheckDrains(api, snapshot));
  record("GPU labels", CheckGpuLabels(snapshot));
  record("GPU cordons", CheckCordons(snapshot));
  record("rival webhooks", co_await CheckRivalWebhooks(api));
  record("rival binders", CheckRivalBinders(snapshot));
  record("webhook", co_await CheckWebhook(api, settings.ns, std::move(ns)));
  record("leader", co_await CheckLease(api, snapshot, "allot"));
  record("scheduler", co_await CheckScheduler(api, snapshot));
  co_return checkups;
}

}  // namespace allot::inspect
