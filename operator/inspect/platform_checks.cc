#include "operator/inspect/platform_checks.h"

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/ledger/audit.h"
#include "operator/model/keys.h"
#include "reconcilers/caches.h"

namespace allot::inspect {
namespace {

constexpr Resource kValidatingWebhooks{"admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"};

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

}  // namespace

Task<tl::expected<std::optional<Injection>, ApiResponse>> ReadOperatorInjection(Api& api) {
  const ApiResponse reply = co_await api.Get(kClusterPolicies.Path());
  if (!reply.ok() && !reply.not_found()) co_return tl::unexpected(reply);
  const JsonDocument list(reply.body);
  std::vector<ClusterPolicy> policies;
  for (const JsonView item : list["items"].Items()) policies.push_back(ReadClusterPolicy(item));
  co_return InjectionOf(policies);
}

Checkup CheckInjection(const Settings& settings, std::optional<Injection> followed) {
  using enum Checkup::Outcome;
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
  using enum Checkup::Outcome;
  const auto on_gke_plugin = SharingNodesWhere(snapshot, [](const SeenNode& node) {
    return node.traits.labels.Find("cloud.google.com/gke-accelerator") &&
           node.traits.labels.Find("gke-no-default-nvidia-gpu-device-plugin") != "true";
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
  using enum Checkup::Outcome;
  const auto keeps_shares_off = [&snapshot](const Taint& taint) {
    const bool tolerated =
        snapshot.settings.tolerate_gpu_taint && taint.key == keys::kWholeGpu && taint.effect == "NoSchedule";
    return !tolerated && !taint.key.starts_with("node.kubernetes.io/");  // Those pass.
  };
  const auto open = SharingNodesWhere(snapshot, [&](const SeenNode& node) {
    return std::ranges::none_of(node.traits.taints, keeps_shares_off);
  });
  const auto all = SharingNodesWhere(snapshot, [](const SeenNode&) { return true; });
  if (!open.empty() || all.empty()) return {kOk, "no toleration is needed to share a GPU"};
  const Taint& taint = *std::ranges::find_if(snapshot.nodes.at(all.front())->traits.taints, keeps_shares_off);
  return {kWarning, fmt::format("every GPU node is tainted, {} with {}", all.front(), Quote(taint.key)),
          taint.key == keys::kWholeGpu && taint.effect == "NoSchedule"
              ? "set tolerateGpuTaint to true"
              : "give sharing pods a toleration for it"};
}

Checkup CheckReservations(const Snapshot& snapshot) {
  using enum Checkup::Outcome;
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
  using enum Checkup::Outcome;
  const ApiResponse reply = co_await api.Get(kValidatingWebhooks.Path("", "allot"));
  if (!reply.ok() && !reply.not_found()) co_return Unchecked(reply);
  const JsonDocument configuration(reply.body);
  bool guarded = false;
  for (const JsonView webhook : configuration["webhooks"].Items())
    guarded = guarded || webhook["name"].View() == "reservations.allot.gpu";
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

}  // namespace allot::inspect
