#include <climits>

#include "operator/backends/registry.h"
#include "operator/base/text.h"
#include "operator/codec/peer_codec.h"
#include "operator/codec/pod_group.h"
#include "operator/codec/reads.h"
#include "operator/codec/resource_list.h"
#include "operator/codec/terms.h"
#include "operator/codec/topology_codec.h"

namespace allot {
namespace {

constexpr std::int32_t kSystemPriority = 2'000'000'000;

// A workload's pods are created and listed in a row, and can share one copy.
template <typename T>
std::shared_ptr<const T> Shared(T value) {
  thread_local std::shared_ptr<const T> last;
  if (!last || *last != value) last = std::make_shared<const T>(std::move(value));
  return last;
}

Phase ReadPhase(std::string_view phase) {
  if (phase == "Succeeded") return Phase::kSucceeded;
  if (phase == "Failed") return Phase::kFailed;
  return phase.empty() || phase == "Pending" ? Phase::kPending : Phase::kRunning;  // Unknown may be running.
}

bool IsRejection(std::string_view reason) {
  return reason == "UnexpectedAdmissionError" || reason.starts_with("OutOf");
}

JsonView FindCondition(JsonView status, std::string_view type) {
  for (const JsonView condition : status["conditions"].Items()) {
    if (condition["type"].View() == type) return condition;
  }
  return {};
}

WallTime FinishOf(JsonView status) {
  WallTime last;
  for (const std::string_view list : {"initContainerStatuses", "containerStatuses"}) {
    for (const JsonView container : status[list].Items())
      last = std::max(last, ParseTime(container["state"]["terminated"]["finishedAt"].View()).value_or(last));
  }
  return last;
}

// Users cannot make one: it takes the namespace, not just the labels.
std::shared_ptr<const Reservation> ReadReservation(const PodView& view, const Pod& pod,
                                                   const Settings& settings) {
  if (pod.meta.ns != settings.reservation.ns || !pod.bound() || !view.labels[keys::kGroup]) return nullptr;
  const JsonView container = view.status["containerStatuses"].First();
  Reservation reservation{.group = view.labels[keys::kGroup].Str(),
                          .uuid = view.annotations[keys::kReservedUuid].Str(),
                          .type = ReadReportedGpu(view.annotations),
                          .closed = static_cast<bool>(view.annotations[keys::kClosed]),
                          .draining = static_cast<bool>(view.annotations[keys::kDraining]),
                          .vacate = ParseTime(view.annotations[keys::kVacate].View())};
  reservation.interrupted = container["state"]["terminated"]["reason"].View() == "Unknown";
  reservation.unhealthy =
      container["allocatedResourcesStatus"].First()["resources"].First()["health"].View() == "Unhealthy";
  for (const JsonView source :
       {view.status, container["lastState"]["terminated"], container["state"]["waiting"]}) {
    if (!reservation.problem.empty() || !source["reason"]) continue;
    reservation.problem = source["reason"].Str() +
                          (source["message"] ? ": " + std::string(Trim(source["message"].View())) : "");
  }
  return std::make_shared<const Reservation>(std::move(reservation));
}

std::optional<Backend> ReadBackend(const PodView& view) {
  if (const std::optional<Backend> wired = ParseBackend(view.annotations[keys::kWiredFor].View()))
    return wired;
  for (const BackendRules* rules : AllRules()) {
    if (rules->HasPlaced(view)) return rules->backend();
  }
  return std::nullopt;
}

std::shared_ptr<const Sharing> ReadSharing(const PodView& view, const Result<ParsedRequest>& parsed,
                                           std::optional<Backend> backend, const Settings& settings) {
  if (parsed ? parsed->request.asks.empty() : !backend && !AsksByAnnotation(view)) return nullptr;
  if (backend && view.annotations[keys::kInstance]) return nullptr;
  Sharing sharing{.wired = static_cast<bool>(view.annotations[keys::kWiredFor]),
                  .init_containers = view.init_containers,
                  .app_containers = static_cast<int>(view.containers.size()) - view.init_containers};
  if (parsed) {
    sharing.request = parsed->request;
  } else {
    sharing.error = parsed.error();
    sharing.request.asks = {{.memory = Share::Fraction(kMillion)}};
  }
  sharing.request.backend = backend.value_or(parsed ? parsed->syntax : Backend());
  sharing.counts_whole =
      !sharing.request.backend->count_resource.empty() || view.annotations[keys::kCountsWhole];
  sharing.uuids = SplitList(view.annotations[keys::kDevices].View());
  RulesOf(sharing.request.backend).ReadGrants(view, settings, sharing);
  return std::make_shared<const Sharing>(std::move(sharing));
}

// Nothing if the pod does not say, and is then taken to be.
std::optional<bool> IsPreemptible(const PodView& view, const Pod& pod, const Terms& terms) {
  if (pod.meta.ns == "kube-system" || pod.priority >= kSystemPriority) return false;
  if (view.labels["kai.scheduler/preemptibility"].View() == "non-preemptible") return false;
  for (const JsonView mark :
       {view.annotations[keys::kPreemptible], view.annotations["volcano.sh/preemptable"],
        view.labels["volcano.sh/preemptable"]}) {
    if (mark) return Lower(Trim(mark.View())) == "true";
  }
  return terms.preemptible;
}

// Other controllers may take an eviction for the end of the work.
void ReadController(const PodView& view, Scheduling& scheduling) {
  const JsonView owner = ControllerOf(view.metadata);
  const std::string_view kind = owner["kind"].View();
  const std::string_view version = owner["apiVersion"].View();
  const bool replica = version == "apps/v1" ? kind == "ReplicaSet" || kind == "StatefulSet"
                                            : version == "v1" && kind == "ReplicationController";
  scheduling.yields |= replica && kind != "StatefulSet";
  scheduling.replaceable =
      (replica || (version == "batch/v1" && kind == "Job")) &&
      view.spec["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].Size() == 0;
  for (const JsonView constraint : view.spec["topologySpreadConstraints"].Items())
    scheduling.replaceable &= constraint["whenUnsatisfiable"].View() == "ScheduleAnyway";
}

Labels ReadScopes(const PodView& view, const Pod& pod) {
  Labels scopes;
  scopes.Add(view.spec["activeDeadlineSeconds"] ? "Terminating" : "NotTerminating", "");
  scopes.Add(pod.requests.cpu_milli == 0 && pod.requests.memory == 0 ? "BestEffort" : "NotBestEffort", "");
  if (const JsonView name = view.spec["priorityClassName"]) scopes.Add("PriorityClass", name.View());
  return scopes;
}

std::shared_ptr<const Scheduling> ReadScheduling(const PodView& view, const Pod& pod,
                                                 const Result<ParsedRequest>& parsed, const Terms& terms,
                                                 bool ours) {
  const std::optional<bool> preemptible = IsPreemptible(view, pod, terms);
  const JsonView affinity = view.spec["affinity"];
  // Our label outweighs the terms even if it is set after them, so that a waiting pod can be mended.
  const bool labelled = !view.labels[keys::kQueue].View().empty();
  const std::string_view queue = labelled || terms.queue.empty() ? ReadQueueName(view) : terms.queue;
  Scheduling scheduling{.queue = std::string(queue.empty() ? kDefaultQueue : queue),
                        .foreign = !ours,
                        .under_kueue = terms.under_kueue,
                        .may_preempt = view.spec["preemptionPolicy"].View() != "Never",
                        .preemptible = preemptible.value_or(true),
                        .moved = static_cast<bool>(view.annotations[keys::kMoved]),
                        .yields = preemptible.value_or(false),
                        .grace = 1s * view.spec["terminationGracePeriodSeconds"].IntUpTo(INT_MAX),
                        .deadline = 1s * view.spec["activeDeadlineSeconds"].IntUpTo(INT_MAX),
                        .topology = terms.topology.empty()
                                        ? ReadTopology(view.annotations, view.spec["nodeSelector"])
                                        : terms.topology,
                        .lender = view.annotations[keys::kLentBy].Str(),
                        .scopes = ReadScopes(view, pod),
                        .plan = view.annotations[keys::kPlan].Str()};
  scheduling.marked_late = !scheduling.preemptible && view.annotations[keys::kBoundPreemptible];
  ReadController(view, scheduling);
  if (!pod.bound() || scheduling.replaceable) scheduling.wishes = ReadNodeWishes(view.spec);
  if (!pod.bound())
    scheduling.extended_claim = view.status["extendedResourceClaimStatus"]["resourceClaimName"].Str();
  if (parsed) {
    scheduling.node_policy = parsed->node_policy;
    scheduling.models = parsed->models;
  }
  for (const auto& [kind, rules] : affinity.Fields()) {
    scheduling.soft_preferences |= rules["preferredDuringSchedulingIgnoredDuringExecution"].Size() > 0;
  }
  for (const JsonView constraint : view.spec["topologySpreadConstraints"].Items()) {
    scheduling.soft_preferences |= constraint["whenUnsatisfiable"].View() == "ScheduleAnyway";
  }
  return Shared(std::move(scheduling));
}

// A pod that a replaced scheduler had bound has no gate, and is adopted all the same.
std::optional<Origin> AwaitedTerms(const PodView& view, const Settings& settings, bool has_terms) {
  std::optional<Origin> gated;
  for (const JsonView gate : view.spec["schedulingGates"].Items()) {
    const auto found = std::ranges::find(kPredecessors, gate["name"].View(), &Predecessor::gate);
    if (found != kPredecessors.end() && !(gated && settings.Reads(*gated))) gated = (*found)->origin;
  }
  const Predecessor* replaced = settings.Replaced(view.spec["schedulerName"].View());
  return replaced != nullptr && view.spec["nodeName"] && !has_terms ? replaced->origin : gated;
}

void ReadGroup(const PodView& view, const Settings& settings, const Terms& terms, Pod& pod) {
  Membership membership = ReadMembership(view, pod.meta.ns, terms.regrouped);
  const std::string_view stamped = view.annotations[keys::kPodGroupKey].View();
  if (stamped.starts_with(pod.meta.ns + "/")) {
    pod.group_key = stamped;
  } else if (!membership.name.empty() && (membership.marked || pod.sharing || pod.scheduling)) {
    pod.group_key = KeyOf(pod.meta.ns, membership.name);
  }
  if (pod.group_key.empty()) return;
  GangMinimum& minimum = membership.minimum;
  if (minimum.count == 0 && minimum.source.empty()) minimum.count = terms.min_member;
  if (minimum.count > 0 || !minimum.source.empty()) pod.minimum = Shared(std::move(minimum));
  if (!membership.run.empty()) pod.run = static_cast<std::uint32_t>(StringHash()(membership.run));
  pod.spare = static_cast<bool>(view.annotations[keys::kSpare]);
  pod.gang_finishing = static_cast<bool>(view.annotations[keys::kGangFinishing]);
  pod.spread = view.annotations[keys::kSpread].View() == "true" ||
               view.annotations[keys::kVolcanoSpread].View() == "spread" ||
               (settings.pod_group_device_spread && !view.annotations[keys::kShareWith]);
}

void ReadClaims(const PodView& view, Pod& pod) {
  for (const JsonView claim : view.spec["resourceClaims"].Items()) {
    ClaimRef ref{claim["name"].Str(), claim["resourceClaimName"].Str()};
    if (pod.sharing && !ref.object.empty() && ref.object == pod.sharing->claim) continue;
    for (const JsonView made : view.status["resourceClaimStatuses"].Items()) {
      if (made["name"].View() == ref.entry && ref.object.empty())
        ref.object = made["resourceClaimName"].Str();
    }
    pod.claims.push_back(std::move(ref));
  }
  // Extended resources that a DRA driver serves are counted through that claim. One of our own pods may yet
  // lose it, and go to a node with a device plugin.
  if (pod.scheduling && !pod.scheduling->foreign && !pod.bound()) return;
  const JsonView extended = view.status["extendedResourceClaimStatus"];
  if (extended) pod.claims.push_back({"", extended["resourceClaimName"].Str()});
  for (const JsonView mapping : extended["requestMappings"].Items()) {
    if (mapping["resourceName"].View() == keys::kWholeGpu) pod.requests.gpus = 0;
    pod.requests.SetExtended(mapping["resourceName"].View(), 0);
  }
}

// A new leader must write to each of these before it may act, so they are only those that pass at once.
bool IsUntried(const PodView& view, const Pod& pod) {
  const bool plain = !pod.sharing && pod.claims.empty() && pod.scheduling->extended_claim.empty() &&
                     !pod.has_volume_claims && !pod.MayBeInGang();
  return plain && pod.bindable() && !pod.refused && !pod.has_attempt && !view.annotations[keys::kWake] &&
         !view.annotations[keys::kPlan];
}

}  // namespace

Pod ReadPod(JsonView object, const Settings& settings, Schedulers schedulers) {
  const PodView view(object);
  const JsonView gates = view.spec["schedulingGates"];
  const JsonView scheduled = FindCondition(view.status, "PodScheduled");
  Pod pod{.meta = ReadMeta(object),
          .node = view.spec["nodeName"].Str(),
          .phase = ReadPhase(view.status["phase"].View()),
          .initialized = FindCondition(view.status, "Initialized")["status"].View() == "True",
          .gated = gates.Size() > 0,
          .paced = gates.Size() == 1 && gates.First()["name"].View() == keys::kPaceGate,
          .refused = scheduled["status"].View() == "False" && scheduled["reason"].View() != "SchedulingGated",
          .has_attempt = static_cast<bool>(view.annotations[keys::kAttempt]),
          .rejected = IsRejection(view.status["reason"].View()),
          .priority = static_cast<std::int32_t>(view.spec["priority"].Int().value_or(0)),
          .requests = ReadPodRequests(view),
          .labels = ReadLabels(view.labels)};
  pod.started = ParseTime(scheduled["lastTransitionTime"].View()).value_or(pod.meta.created);
  if (pod.meta.deleting)
    pod.gone_by = ParseTime(view.metadata["deletionTimestamp"].View()).value_or(WallTime());
  if (pod.finished()) pod.gone_by = FinishOf(view.status);
  pod.reservation = ReadReservation(view, pod, settings);
  if (pod.reservation) return pod;

  const std::optional<Backend> backend = ReadBackend(view);
  const Result<ParsedRequest> parsed = ParseRequest(view, settings, backend.value_or(Backend()));
  pod.sharing = ReadSharing(view, parsed, backend, settings);
  if (pod.sharing && pod.sharing->request.backend->count_resource == keys::kWholeGpu)
    pod.requests.SetExtended(keys::kWholeGpu, std::exchange(pod.requests.gpus, 0));

  const std::string_view scheduler = view.spec["schedulerName"].View();
  const std::optional<Terms> stamped = ReadTerms(view);
  const Terms terms = stamped.value_or(Terms());
  pod.awaits_terms = AwaitedTerms(view, settings, stamped.has_value());
  pod.priority = terms.priority.value_or(pod.priority);
  const bool adopted = settings.Replaced(scheduler) != nullptr && stamped && pod.bound();
  const bool ours = settings.scheduler == Settings::Scheduler::kAllot &&
                    (settings.IsOurs(scheduler) || adopted) && pod.meta.ns != settings.autoscaling.ns;
  if (ours || schedulers == Schedulers::kAll) pod.scheduling = ReadScheduling(view, pod, parsed, terms, ours);
  pod.peers = ReadPeerRules(view, pod);
  ReadGroup(view, settings, terms, pod);
  ReadClaims(view, pod);
  for (const JsonView volume : view.spec["volumes"].Items()) {
    pod.has_volume_claims |= volume["persistentVolumeClaim"] || volume["ephemeral"];
  }
  pod.untried = ours && IsUntried(view, pod);
  return pod;
}

PriorityClass ReadPriorityClass(JsonView object) {
  return {ReadMeta(object), static_cast<std::int32_t>(object["value"].Int().value_or(0))};
}

}  // namespace allot
