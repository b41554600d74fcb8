#include "operator/explain/explain.h"

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/explain/never_fits.h"
#include "operator/explain/pod_names.h"
#include "operator/explain/standing.h"
#include "operator/ledger/audit.h"
#include "operator/placement/move_plan.h"
#include "operator/placement/reclaim.h"

namespace allot::inspect {
namespace {

// Puts the decision on a pod into words. A step that returns true has given the answer.
class Explainer {
 public:
  Explainer(Snapshot& snapshot, const SeenPod& seen, Depth depth)
      : snapshot_(snapshot),
        cluster_(snapshot.cluster),
        seen_(seen),
        pod_(snapshot.BookedForm(seen)),
        depth_(depth),
        out_{.pod = seen.meta.Key(),
             .request = RequestText(*pod_),
             .queue = pod_->scheduling ? pod_->scheduling->queue : ""} {}

  Explanation Run() && {
    if (IsNotWaiting()) return std::move(out_);
    if (!IsGated() && !LacksReservations() && !IsBinding()) ExplainDecision();
    if (!IsOurs()) Note("Its scheduler is {}; this is how Allot would judge it.", seen_.scheduler);
    if (!seen_.refusal.empty()) Note("The scheduler last said: {}", seen_.refusal);
    return std::move(out_);
  }

 private:
  template <typename... Args>
  bool Answer(std::string_view cause, fmt::format_string<Args...> format, Args&&... args) {
    out_.cause = cause;
    out_.answer = fmt::format(format, std::forward<Args>(args)...);
    return true;
  }
  template <typename... Args>
  void Note(fmt::format_string<Args...> format, Args&&... args) {
    out_.notes.push_back(fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void Remedy(fmt::format_string<Args...> format, Args&&... args) {
    out_.remedies.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  [[nodiscard]] bool IsOurs() const { return seen_.scheduler == "allot" || seen_.scheduler == kShareProfile; }

  bool IsNotWaiting() {
    if (pod_->finished())
      return Answer("Finished", "It has {}, and holds nothing.",
                    pod_->phase == Phase::kFailed ? "failed" : "succeeded");
    if (!pod_->bound()) return pod_->meta.deleting && Answer("Deleting", "It is being deleted.");
    NoteGpus();
    if (pod_->scheduling && cluster_.pending().contains(pod_->scheduling->lender))
      Note("Its room is on loan, and it is evicted when the pod that waits for that could run but for it.");
    for (const Finding& finding : Audit(cluster_)) {
      if (std::ranges::count(finding.pods, out_.pod, [](const PodPtr& pod) { return pod->meta.Key(); }) > 0)
        Note("{}.", finding.message);
    }
    if (pod_->phase == Phase::kRunning) return Answer("Running", "It is running on node {}.", pod_->node);
    return Answer("Starting",
                  "It is bound to node {}; starting it is up to the kubelet (kubectl describe pod).",
                  pod_->node);
  }

  void NoteGpus() {
    const Booking* entry = cluster_.ledger.Find(pod_->meta.uid);
    if (entry == nullptr) return;
    for (const Gpu& gpu : cluster_.ledger.FindNode(entry->node)->gpus) {
      const auto tenant = std::ranges::find(gpu.tenants, entry, &Tenant::booking);
      if (tenant == gpu.tenants.end()) continue;
      const std::string size =
          gpu.device.mib > 0 ? fmt::format("{} MiB", ToMib(tenant->load.memory)) : "a share";
      if (entry->grants.empty()) continue;
      Note("It has {} of {}, {}.", size, gpu.device.uuid.empty() ? "GPU group " + gpu.id : gpu.device.uuid,
           gpu.tenants.size() == 1 ? "alone" : "beside " + Counted(std::ssize(gpu.tenants) - 1, "other pod"));
      if (gpu.state != GpuState::kUnborn && gpu.state != GpuState::kStarting &&
          gpu.state != GpuState::kEnding)
        continue;
      const PodPtr holder = gpu.Primary();
      const std::string problem = holder ? holder->reservation->problem : "it has not been created";
      Note("That group's reservation pod is not ready{}{}.", problem.empty() ? "" : ": ", problem);
    }
  }

  bool IsGated() {
    if (!pod_->gated) return false;
    if (pod_->paced) {
      Remedy("wait: they are let through as fast as it can answer");
      return Answer("Gated",
                    "It came in a crowd of pods that do not fit, and waits its turn at kube-scheduler.");
    }
    if (pod_->awaits_terms && seen_.gates.size() == 1) {
      Remedy("see the pod's events, and `kubectl describe podgroup`");
      if (!pod_->minimum || pod_->minimum->source.empty())
        return Answer("Gated",
                      "It is held back until Allot has read its queue and priority from its owners.");
      return Answer("Gated", "It is held back until {} exists and is no longer Pending.",
                    pod_->minimum->source);
    }
    Remedy("have whoever set the gates remove them from spec.schedulingGates");
    return Answer("Gated", "It is held back by scheduling gates: {}.", SomeOf(seen_.gates));
  }

  bool LacksReservations() {
    if (!snapshot_.lacks_reservation_namespace || !pod_->UsesGroups() || !IsOurs()) return false;
    Remedy("have an administrator restore it, with its ServiceAccount and roles: `allot install` does");
    return Answer(
        "ReservationNamespaceMissing",
        "Namespace {}, in which Allot reserves GPUs for shares, does not exist or is being deleted.",
        snapshot_.settings.reservation.ns);
  }

  // A request that has failed does not end the search: the pod is placed anew.
  bool IsBinding() {
    const auto found = snapshot_.requests.find(out_.pod);
    if (found == snapshot_.requests.end()) return false;
    const BindRequest& request = *found->second;
    const auto refused = snapshot_.refusals.find(out_.pod);
    if (refused != snapshot_.refusals.end() || request.state == BindRequest::State::kFailed) {
      bind_error_ = fmt::format("Binding it to node {} failed: {}.", request.node,
                                refused != snapshot_.refusals.end() ? refused->second : request.reason);
      Note("{}", bind_error_);
    }
    if (!request.open() || refused != snapshot_.refusals.end()) return false;
    NoteGpus();
    if (bind_error_.empty())
      return Answer("Binding", "It has a place on node {}, and is being bound.", request.node);
    return Answer("BindError",
                  "It has a place on node {}, but binding has failed {} and is being tried again.",
                  request.node, Counted(request.failed_attempts, "time"));
  }

  void ExplainDecision() {
    const auto with_nodes = [this](const PodPtr& pod) {
      return PendingPod{pod, NodesOpenTo(snapshot_, *pod)};
    };
    const auto request = RequestOf(cluster_, with_nodes(pod_), with_nodes);
    const Reason reason = request ? Reason::kFits : request.error().reason;
    if (reason == Reason::kBadRequest) return ExplainBadRequest();
    if (reason == Reason::kQueueForbidden || reason == Reason::kQueueMissing ||
        reason == Reason::kQueueClosed)
      return ExplainBadQueue(reason);
    if (reason == Reason::kRulesUnreadable) return ExplainUnreadable();
    if (LacksAClaim()) return;
    if (!request) return ExplainUnreadyGang(request.error());
    gang_ = cluster_.GangOf(*pod_);
    if (!gang_ && pod_->minimum && !pod_->minimum->source.empty() &&
        !cluster_.gang_kinds.contains(Split(pod_->minimum->source, '/').front()))
      Note("It is judged alone: no object of the kind that would give its gang's size was read.");
    needed_ = request->needed;
    ExplainRoom({snapshot_, *request, *pod_});
  }

  void ExplainBadRequest() {
    Remedy("create the pod again, once the request is right and `allot doctor` finds the webhook in order");
    Answer("BadRequest", "Its GPU request cannot be served: {}.",
           pod_->sharing->error.empty() ? "the pod did not pass through Allot's admission"
                                        : pod_->sharing->error);
  }

  void ExplainUnreadable() {
    Remedy("give Allot's ServiceAccount that right back, or install the CRD; `allot install` does both");
    Answer("RulesUnreadable", "Allot places and evicts nothing while it cannot read its rules: {}.",
           cluster_.unreadable);
  }

  void ExplainBadQueue(Reason reason) {
    const QueueBook& queues = cluster_.queues;
    if (reason == Reason::kQueueForbidden) {
      Remedy("add {} to spec.namespaces of that queue and its parents, or use another queue", pod_->meta.ns);
      Answer("QueueForbidden", "Namespace {} may not use queue {}.", pod_->meta.ns, out_.queue);
    } else if (reason == Reason::kQueueClosed) {
      Remedy("open it again, as with `vcctl queue operate --action open`");
      Answer("QueueClosed", "Queue {}, or a parent of it, is closed.", out_.queue);
    } else if (queues.objects().contains(out_.queue)) {
      Remedy("correct spec.parent; `allot queues` shows the tree");
      Answer("QueueMissing", "A parent of queue {} does not exist, or its parents form a cycle.", out_.queue);
    } else {
      const auto is_no_hint = [this](const Account& known) {
        return known.name == out_.queue ||
               (!snapshot_.reader.empty() &&
                std::ranges::count(known.queue->namespaces, snapshot_.reader) == 0);
      };
      const auto nearest = std::ranges::min_element(queues.accounts(), {}, [&](const Account& known) {
        return std::pair(is_no_hint(known), Distance(known.name, out_.queue));
      });
      Remedy("create that Queue, or name one that exists{}",
             is_no_hint(*nearest) ? "" : ", such as " + nearest->name);
      Answer("QueueMissing", "Queue {} does not exist.", out_.queue);
    }
  }

  // kube-scheduler does not ask about such a pod.
  bool LacksAClaim() {
    for (const ClaimRef& ref : pod_->claims) {
      if (ref.object.empty()) {
        Remedy("create the ResourceClaimTemplate that spec.resourceClaims names for {}", ref.entry);
        return Answer("ClaimMissing", "No ResourceClaim has been made for its claim {}.", ref.entry);
      }
      if (cluster_.ledger.dra().FindClaim(KeyOf(pod_->meta.ns, ref.object))) continue;
      Remedy("create that ResourceClaim in namespace {}", pod_->meta.ns);
      return Answer("ClaimMissing", "Its ResourceClaim {} does not exist.", ref.object);
    }
    return false;
  }

  void ExplainUnreadyGang(const Wait& wait) {
    if (wait.reason == Reason::kGangSpecMissing) {
      Remedy("create that object, or give the pods the annotation allot.gpu/min-member");
      Answer("GangSpecMissing", "The object that gives its gang's size does not exist: {}.",
             pod_->minimum ? pod_->minimum->source : pod_->group_key);
      return;
    }
    if (wait.reason == Reason::kGangTooLarge) {
      Remedy("split the work into smaller gangs");
      Answer("GangTooLarge", "Gang {} has a minimum above {}, the largest that Allot starts.",
             pod_->group_key, kLargestGang);
      return;
    }
    if (wait.reason == Reason::kInLine)
      return void(Answer("GangIncomplete", "It is a spare, and waits until the minimum of gang {} is bound.",
                         pod_->group_key));
    if (!wait.role.empty()) {
      Remedy("create or ungate {} in that role", Counted(wait.gang_size - wait.gang_present, "more member"));
      return void(Answer("GangIncomplete", "Gang {} has {} of {} in the role {} that could be scheduled.",
                         pod_->group_key, wait.gang_present, Counted(wait.gang_size, "member"),
                         Quote(wait.role)));
    }
    Remedy("create or ungate {}", Counted(wait.gang_size - wait.gang_present, "more member"));
    Remedy("lower the gang's minimum to {}", wait.gang_present);
    Answer("GangIncomplete", "Gang {} has {} of {} members that could be scheduled.", pod_->group_key,
           wait.gang_present, wait.gang_size);
  }

  void ExplainRoom(const WhatIf& what_if) {
    if (const std::vector<Booking> places = what_if.Place(needed_); !places.empty()) {
      if (!LacksDevices(*what_if.members().front().nodes)) return ExplainFit(places.front().node);
      if (depth_ == Depth::kFull && pod_->scheduling && out_.cause == "NoRoom") ExplainReclaim(what_if);
      return;
    }
    const NodeSurvey survey = SurveyNodes(snapshot_, pod_, seen_.wishes);
    out_.refusals = survey.refusals;
    const std::optional<Misfit> misfit = WhyItNeverFits(snapshot_, *pod_, seen_.wishes);
    if (misfit) {
      Answer(misfit->cause, "{}", misfit->answer);
    } else if (!(IsOverLimit(what_if) || MeetsACordon(what_if) || LacksADomain(what_if) ||
                 (survey.summary.cause != "TooLarge" && GangDoesNotFit(what_if)))) {
      Answer(survey.summary.cause, "{}", survey.summary.answer);
    }
    if (pod_->scheduling && !pod_->scheduling->plan.empty()) {
      Note("{}", out_.answer);
      Answer("Reclaiming", "Pods are being evicted to make room for it.");
    }
    if (depth_ != Depth::kFull) return;
    if (pod_->scheduling && !misfit) ExplainReclaim(what_if);
    if (!misfit) ExplainMoves(what_if);
    std::ranges::move(what_if.Remedies(), std::back_inserter(out_.remedies));
    // It alone needs nobody's leave, and costs no room.
    const auto no_surge = std::ranges::find_if(
        out_.remedies, [](const std::string& remedy) { return remedy.starts_with(kStopSurging); });
    if (no_surge != out_.remedies.end()) std::rotate(out_.remedies.begin(), no_surge, no_surge + 1);
    if (misfit && out_.remedies.empty()) Remedy("{}", misfit->remedy);
    ExplainPassingStates(survey, *what_if.members().front().nodes);
    if (out_.cause == "NoConsumableCapacity") Remedy("{}", kSharingGates);
    if (out_.remedies.empty()) Remedy("add a node that it may use and that has room for {}", out_.request);
  }

  // What keeps a share off a node for now, though it may have room.
  void ExplainPassingStates(const NodeSurvey& survey, const NodeSet& open) {
    if (!pod_->UsesGroups()) return;
    std::vector<std::string> withdrawn;
    std::vector<std::string> unknown;
    std::vector<std::string> drained;
    for (const auto& book : cluster_.ledger.nodes()) {
      if (!book || !open.Contains(*book)) continue;
      const Reason reason = survey.verdicts[book->index];
      if (reason == Reason::kGpusWithdrawn) withdrawn.push_back(book->name);
      if (reason == Reason::kGpuMemoryUnknown) unknown.push_back(book->name);
      if (std::ranges::any_of(book->gpus, &Gpu::vacating)) drained.push_back(book->name);
    }
    if (!withdrawn.empty()) Remedy("bring the device plugin or its GPUs back on {}", SomeOf(withdrawn));
    if (!unknown.empty())
      Remedy("wait for a reservation to report the size of the GPUs on {}, or set that label",
             SomeOf(unknown));
    if (!drained.empty())
      Note("A GPU on {} takes no new pods, as its reservation is being evicted.", SomeOf(drained));
  }

  bool MeetsACordon(const WhatIf& what_if) {
    const NodePtr node = what_if.CordonInTheWay();
    if (!node) return false;
    if (!node->faults().empty()) {
      const GpuFault& fault = node->faults().front();
      Remedy("reset that GPU or reboot the node; its agent opens the GPU once it is well");
      return Answer("GpuFaulty", "It would fit on node {}, but GPU {} {}.", node->meta.name, fault.gpu,
                    fault.Text());
    }
    Remedy(
        "lift the cordon: kubectl annotate node {} allot.gpu/cordon- allot.gpu/drain- hami.io/device-cordon-",
        node->meta.name);
    return Answer("GpuCordoned", "It would fit on node {} but for the cordon on {}.", node->meta.name,
                  SomeOf(node->cordoned));
  }

  void ExplainFit(const std::string& node) {
    if (!bind_error_.empty()) {
      std::erase(out_.notes, bind_error_);
      Answer("BindError", "{} It would fit on node {} now.", bind_error_, node);
    } else if (seen_.refusal.empty() && !IsOurs()) {
      Answer("Fits", "It fits on node {}, and waits for its scheduler, {}.", node, seen_.scheduler);
      Remedy("start that scheduler, or create the pod again with schedulerName: allot");
    } else if (!snapshot_.reader.empty()) {
      Answer("Fits", "By the books it fits on node {}, yet it has not been placed.", node);
      Note("Volumes, device selectors and room that is held or kept for other pods are not judged here.");
      Remedy("read its FailedScheduling event; if there is none, have an administrator run `allot doctor`");
    } else if (seen_.refusal.empty()) {
      Answer("Fits", "It fits on node {}, and no scheduler has answered yet.", node);
      Remedy("if this lasts, run `allot doctor`");
    } else {
      Answer("Fits", "By the books it fits on node {}, yet the scheduler turned it away.", node);
      Note("Volumes, device selectors and room that is held or kept for other pods are not judged here.");
    }
  }

  // kube-scheduler allocates claims, so all that can be said is that there are too few devices.
  bool LacksDevices(const NodeSet& open) {
    std::int64_t wanted = 0;
    for (const ClaimRef& ref : pod_->claims) {
      const ResourceClaimPtr claim = cluster_.ledger.dra().FindClaim(KeyOf(pod_->meta.ns, ref.object));
      wanted += claim->allocated ? 0 : claim->gpus_wanted;
    }
    if (wanted == 0) return false;
    std::int64_t largest = 0;
    std::int64_t most = 0;
    for (const auto& book : cluster_.ledger.nodes()) {
      if (!book || (book->node && !open.Contains(*book))) continue;
      largest = std::max(largest, std::ssize(book->dra_gpus));
      most = std::max(
          most, std::ranges::count_if(book->dra_gpus, [](const DraGpu& gpu) { return gpu.used < kMillion; }));
    }
    if (most >= wanted) return false;
    if (largest == 0) {
      Remedy("install a DRA driver on a node that the pod may use");
      return Answer("NoNodeMatches", "No node that it may use offers GPUs through DRA.");
    }
    if (largest < wanted) {
      Remedy("ask for fewer devices, or add a larger node");
      return Answer("TooLarge", "Its claims want {}, and no node that it may use has more than {}.",
                    Counted(wanted, "DRA device"), largest);
    }
    Remedy("free a claim that holds a device; `allot gpus` shows whose they are");
    return Answer("NoRoom", "Its claims want {}, and no node that it may use has more than {} free.",
                  Counted(wanted, "DRA device"), most);
  }

  bool IsOverLimit(const WhatIf& what_if) {
    const std::vector<WhatIf::Overrun> overruns = what_if.Overruns();
    if (overruns.empty()) return false;
    std::vector<std::string> raises;
    for (const auto& [cap, needed] : overruns) {
      const std::string amount = FormatAmount(cap.resource, needed);
      if (cap.reason == Reason::kQueueLimit)
        raises.push_back(fmt::format("the {} limit of queue {} to {}", cap.resource, cap.holder, amount));
      if (cap.reason == Reason::kNamespaceQuota)
        raises.push_back(fmt::format("ResourceQuota {} to {} {}", cap.holder, amount, cap.resource));
      if (cap.reason == Reason::kQuotaOfOthers)
        raises.push_back(fmt::format("the {} quota of queue {} to {}", cap.resource, cap.holder, amount));
    }
    Remedy("raise {}", Join(raises, " and "));
    const auto& [cap, needed] = overruns.front();
    const std::string used = FormatAmount(cap.resource, cap.used);
    const std::string most = FormatAmount(cap.resource, cap.most);
    const std::string needs = fmt::format("{} needs {} more", needed_ > 1 ? "the gang" : "the pod",
                                          FormatAmount(cap.resource, needed - cap.used));
    if (cap.reason == Reason::kQueueLimit)
      return Answer("QueueLimit", "Queue {} uses {} of its {} limit of {}, and {}.", cap.holder, used,
                    cap.resource, most, needs);
    if (cap.reason == Reason::kNamespaceQuota) {
      return Answer("NamespaceQuota", "Namespace {} uses {} of the {} {} in ResourceQuota {}, and {}.",
                    pod_->meta.ns, used, most, cap.resource, cap.holder, needs);
    }
    Remedy(
        "let it be evicted: preemptible, in a reclaimable queue, and under no budget that allows no "
        "disruption");
    return Answer(
        "QuotaOfOthers",
        "It can never be evicted. Queue {} has {} {} of such work, other queues' quotas leave it {}, and {}.",
        cap.holder, used, cap.resource, most, needs);
  }

  bool LacksADomain(const WhatIf& what_if) {
    const std::string& level = cluster_.TopologyOf(*pod_).required;
    if (level.empty() || !what_if.FitsAnywhere()) return false;
    const std::shared_ptr<const Domains> domains = cluster_.DomainsAt(level);
    if (std::ranges::count(domains->of_node, Domains::kNone) == std::ssize(domains->of_node)) {
      Remedy("correct that, or {}",
             level.starts_with(kTierPrefix) ? "create the HyperNodes" : "label the nodes");
      return Answer("Topology", "It must stay within one domain of {}, and no node is in any.", Quote(level));
    }
    Remedy("make that topology a preference");
    const int home = TopologyFit(cluster_, *pod_).home();
    const auto named =
        std::ranges::find(domains->by_name, home, [](const auto& entry) { return entry.second; });
    if (named != domains->by_name.end())
      return Answer("Topology", "Group {} runs in {} {}, and there is room only elsewhere.", pod_->group_key,
                    level, named->first);
    if (needed_ == 1)
      return Answer("Topology", "There is room only on nodes that are in no domain of {}.", level);
    return Answer(
        "Topology",
        "Gang {} needs room for {} members within one domain of {}, and the roomiest has room for {}.",
        gang_->key, needed_, level, what_if.MostThatFit());
  }

  void ExplainMoves(const WhatIf& what_if) {
    const auto foreign = [](const PendingPod& member) { return !member.pod->scheduling; };
    if (out_.cause == "Reclaiming" || std::ranges::any_of(what_if.members(), foreign)) return;
    const std::optional<Plan> plan = PlanMoves(cluster_, what_if.members(), needed_, kMostMovesPerPlan, {},
                                               snapshot_.packer, snapshot_.now);
    if (!plan) return;
    PodNames moves(snapshot_);
    for (const Victim& move : plan->victims)
      moves.Add(*move.pod, move.pod->meta.Key() + " to " + move.room->node);
    const auto& defrag = snapshot_.settings.defrag;
    if (defrag.enabled) {
      Note("Once it has waited {} s, and as defrag.movesPerHour allows, Allot moves {}.", defrag.after / 1s,
           moves.Text());
    } else {
      Remedy("set defrag.enabled, and Allot moves {}, to run it on {}", moves.Text(),
             plan->places.front().node);
    }
  }

  bool GangDoesNotFit(const WhatIf& what_if) {
    if (needed_ == 1) return false;
    const int fit = static_cast<int>(what_if.MostThatFit());
    if (fit > 0) Remedy("lower the gang's minimum to {}", gang_->min_member - gang_->Missing() + fit);
    if (pod_->spread) Note("Its members ask for spread, so each needs a GPU of its own.");
    return Answer("GangDoesNotFit", "Gang {} needs room for {} members at once, and there is room for {}.",
                  gang_->key, needed_, fit);
  }

  void ExplainReclaim(const WhatIf& what_if) {
    const auto shares = std::make_shared<const FairShares>(cluster_);
    NoteAll(QuotaNotes(cluster_, *shares, *pod_));
    NoteAll(LineNotes(snapshot_, shares, *pod_));
    if (!pod_->scheduling->may_preempt) return Note("It may evict nobody: its preemptionPolicy is Never.");
    std::vector<PendingPod> members = what_if.members();
    for (PendingPod& member : members) {
      if (!member.pod->scheduling) return;
      member.vouched = false;
      if (!member.pod->claims.empty())
        member = Widen(cluster_, {member.pod, std::make_shared<const NodeSet>()});
    }
    const std::optional<Plan> plan =
        PlanReclaim(cluster_, *shares, members, needed_, snapshot_.packer, snapshot_.now);
    if (!plan) {
      Note("No eviction would make room, short of {}.",
           cluster_.queues.empty() ? "a pod that its priority or disruption budget protects"
                                   : "taking a queue below its quota or a pod that its priority, minRuntime "
                                     "or disruption budget protects");
      return NoteAll(ProtectionNotes(snapshot_, *shares, std::span(members).first(needed_)));
    }
    PodNames victims(snapshot_);
    for (const Victim& victim : plan->victims) {
      const std::string cause = victim.with_gang                           ? "with its gang"
                                : victim.cause == Victim::Cause::kPriority ? "lower priority"
                                : victim.cause == Victim::Cause::kLoan
                                    ? "on loan"
                                    : "queue " + victim.pod->scheduling->queue + " has borrowed";
      victims.Add(*victim.pod, fmt::format("{} ({})", victim.pod->meta.Key(), cause));
    }
    if (out_.cause != "Reclaiming") out_.notes.insert(out_.notes.begin(), out_.answer);
    const std::string& node = plan->places.front().node;
    if (victims.empty()) {
      Answer("Reclaiming", "It will fit on node {} once the pods that are terminating have gone.", node);
    } else {
      Answer("Reclaiming", "It can run on node {} by evicting {}.", node, victims.Text());
    }
  }

  void NoteAll(std::vector<std::string> notes) { std::ranges::move(notes, std::back_inserter(out_.notes)); }

  Snapshot& snapshot_;
  Cluster& cluster_;
  const SeenPod& seen_;
  const PodPtr pod_;
  const Depth depth_;
  Explanation out_;

  std::string bind_error_;
  std::optional<Gang> gang_;
  std::size_t needed_ = 1;
};

}  // namespace

Explanation Explain(Snapshot& snapshot, const SeenPod& seen, Depth depth) {
  return Explainer(snapshot, seen, depth).Run();
}

Result<SeenPodPtr> FindPod(const Snapshot& snapshot, std::string_view name, std::string_view ns) {
  const std::string given = Quote(name);
  if (const std::size_t slash = name.find('/'); slash != std::string_view::npos) {
    const std::string_view prefix = name.substr(0, slash);
    if (!MeansPod(prefix)) ns = prefix;
    name.remove_prefix(slash + 1);
  }
  std::vector<std::string> namesakes;
  for (const auto& [key, seen] : snapshot.pods) {
    if (seen->meta.name != name) continue;
    if (seen->meta.ns == ns) return seen;
    namesakes.push_back(key);
  }
  if (namesakes.empty()) return Fail("there is no pod {}; give NAME, pod/NAME or NAMESPACE/NAME", given);
  if (!ns.empty())
    return Fail("there is no pod {} in namespace {}; did you mean {}?", Quote(name), Quote(ns),
                SomeOf(namesakes));
  if (namesakes.size() > 1)
    return Fail("several pods have that name ({}); choose one with -n", SomeOf(namesakes));
  return snapshot.pods.at(namesakes.front());
}

}  // namespace allot::inspect
