#include "test/harness/sim/storm.h"

#include <array>

#include "operator/backends/registry.h"
#include "test/harness/sim/fake_kai.h"
#include "test/harness/sim/misuse_storm.h"
#include "test/harness/sim/simulation.h"

namespace allot::test {
namespace {

constexpr std::array kKaiClaims{"first", "second", "third"};

Simulation::Options DrawCluster(std::uint64_t seed) {
  SimClock dice(~seed);
  constexpr std::array kPools{"reservation", "reservation", "reservation", "reservation",
                              "hami",        "volcano",     "mixed",       "dra"};
  constexpr std::array kMixed{"reservation", "dra", "hami"};
  const std::string pool = kPools[dice.Below(kPools.size())];
  Simulation::Options options{.replicas = dice.Chance(0.7) ? 2 : 1, .seed = seed};
  // Most clusters are tiny, since it takes a shortage to bring most faults out.
  const int count = dice.Chance(0.04) ? 4 + dice.Below(17) : pool == "mixed" ? 3 : 1 + dice.Below(2);
  for (int i = 0; i < count; ++i) {
    options.nodes.push_back({.name = fmt::format("node-{}", i),
                             .gpus = 1 + dice.Below(2),
                             .backend = pool == "mixed" ? kMixed[i % 3] : pool,
                             .cpu_milli = 8000});
  }
  options.settings.backend = ParseBackend(pool).value_or(kReservationBackend);
  if (pool == "mixed" && dice.Chance(0.4)) options.settings.backend.reset();
  for (NodeSpec& node : options.nodes) {
    if (node.backend == "dra" && (pool == "dra" || !options.settings.backend)) node.mode = "shared";
  }
  options.settings.policy = dice.Chance(0.3)   ? Policy::kSpread
                            : dice.Chance(0.5) ? Policy::kBinpack
                                               : Policy::kFragmentation;
  options.settings.lease.duration = 6s;
  options.settings.reservation.timeout = 8s;
  options.settings.reservation.lost_deadline = dice.Chance(0.7) ? 0s : 10s;
  options.settings.gang.deadline = 8s;
  options.settings.starvation_after = dice.Chance(0.3) ? 5s : 5min;
  if (dice.Chance(0.08)) options.settings.overuse = Settings::Overuse::kEvict;
  options.settings.defrag.enabled = dice.Chance(0.15);
  options.settings.defrag.after = dice.UpTo(2s);
  if (options.settings.defrag.enabled) options.nodes.front().gpus = 2 + dice.Below(2);
  if (dice.Chance(0.1)) options.settings.fair_share.half_life = 30s;
  if (dice.Chance(0.15)) {
    options.settings.scheduler = Settings::Scheduler::kKai;
    options.settings.backend = kReservationBackend;
    options.nodes = {{.name = "node-0", .gpus = 2, .cpu_milli = 8000}};
    for (int i = 1, last = dice.Chance(0.2) ? 0 : 1 + dice.Below(2); i <= last; ++i)
      options.nodes.push_back({.name = fmt::format("node-{}", i),
                               .gpus = 1 + dice.Below(2),
                               .backend = "dra",
                               .cpu_milli = 8000});
  } else if (dice.Chance(0.15)) {
    options.settings.queue_sources = {Origin::kVolcano};
  }
  return options;
}

class Storm {
 public:
  explicit Storm(std::uint64_t seed)
      : options_(DrawCluster(seed)), sim_(options_), dice_(sim_.clock), draining_(seed % 16 == 0) {
    if (options_.settings.scheduler == Settings::Scheduler::kKai) {
      kai_.emplace(sim_.world, sim_.api, dice_);
      for (const char* claim : kKaiClaims) sim_.Create(kClaimKind, ClaimJson(claim));
      return;
    }
    mixed_ = options_.nodes.size() > 1 && options_.nodes[1].backend == "dra" &&
             options_.settings.backend != Backend(kDraBackend);
    names_ = std::max(names_, 3 * static_cast<int>(options_.nodes.size()) - 2);
    reservations_ = options_.settings.backend == Backend();
    dra_ = options_.settings.backend == Backend(kDraBackend);
    volcano_ = options_.settings.Reads(Origin::kVolcano);
    if (volcano_) sim_.Install(std::array{kVolcanoGroups, kVolcanoQueues});
    contested_ = dice_.Chance(volcano_ ? 0.7 : 0.4);
    replicas_ = !volcano_ && options_.settings.overuse == Settings::Overuse::kReport &&
                dice_.Chance(options_.settings.defrag.enabled            ? 0.9
                             : options_.settings.starvation_after < 1min ? 0.4
                                                                         : 0.05);
    plain_ = dice_.Chance(0.1);
    racked_ = options_.nodes.size() > 1 && dice_.Chance(0.2);
  }

  StormReport Run() {
    if (contested_ && dice_.Chance(0.7)) CreateQueues();
    if (contested_ && dice_.Chance(0.15))
      sim_.Create(kQuotaKind, dice_.Chance(0.5) ? QuotaJson("requests.nvidia.com/gpu", "2")
                                                : QuotaJson("limits.nvidia.com/gpumem", "30000"));
    // A pod that misuses its GPU would be replaced by another that does.
    if (options_.settings.overuse == Settings::Overuse::kEvict) {
      misuse_.emplace(sim_, options_.nodes);
    } else if (replicas_ || (contested_ && dice_.Chance(0.5))) {
      ReplaceEvictedPods();
    }
    if (!kai_ && dice_.Chance(0.1)) LetSomeNodesEnforce();
    for (std::size_t i = 0; racked_ && i < options_.nodes.size(); ++i)
      sim_.Patch(kNodes.Path("", options_.nodes[i].name),
                 fmt::format(R"({{"metadata":{{"labels":{{"rack":"r{}"}}}}}})", i % 3));
    if (contested_) {
      sim_.Create(kBudgetKind, R"({"metadata":{"name":"guarded","namespace":"default"},)"
                               R"("spec":{"minAvailable":1,"selector":{"matchLabels":{"app":"guarded"}}}})");
    }
    if (dra_ && !contested_) sim_.StartRival(dice_.UpTo(dice_.Chance(0.5) ? 20ms : 5s));
    if (mixed_) sim_.Create(kClaimKind, ClaimJson("shared"));
    if (mixed_) sim_.Create(kClassKind, R"({"metadata":{"name":"other"}})");
    sim_.Create(MakePod("bystander"));  // P7's: it waits for a scheduler that is not there.
    for (int replica = 0; replica < options_.replicas; ++replica) BrewWeather(replica);
    for (int step = 0, steps = 10 + dice_.Below(2 * names_); step < steps; ++step) {
      dice_.Chance(0.8) ? ActAsUser() : Strike();
      if (contested_ && dice_.Chance(0.15)) ChangeTheRules();
      if (replicas_ && dice_.Chance(0.15)) OrderAMove();
      if (draining_ && !contested_ && !replicas_ && !kai_ && dice_.Chance(0.3)) DrainAGpu();
      if (misuse_) faults_ += misuse_->Stir();
      sim_.RunFor(dice_.UpTo(dice_.Chance(0.5) ? 30ms : dice_.Chance(0.7) ? 1s : 8s));
    }
    over_ = true;
    if (misuse_) misuse_->Calm();
    std::vector<std::string> problems = sim_.Settle();
    if (contested_ && problems.empty()) problems = AwaitFairness();
    StormReport report{std::move(problems), sim_.api.digest(), sim_.oracle.binds(), sim_.oracle.evictions(),
                       faults_};
    for (const auto& [uid, pod] : sim_.oracle.pods()) {
      const bool rejected = (*pod.object)["status"]["reason"].View() == "UnexpectedAdmissionError";
      if (pod.vgpu && rejected && sim_.api.Find("nodes", pod.node))
        report.problems.push_back("the vGPU plugin rejected " + pod.meta().Key());
      if (pod.pending && (*pod.object)["spec"]["schedulingGates"] &&
          sim_.clock.WallNow() - pod.meta().created > 5s)
        report.problems.push_back("P9: Allot still holds back " + pod.meta().Key());
    }
    return report;
  }

 private:
  // From the spec of one of Allot's Queues.
  static std::string InVolcanosWords(std::string spec) {
    for (const auto& [ours, theirs] : {std::pair<std::string_view, const char*>{"quota", "deserved"},
                                       {"limit", "capability"},
                                       {R"("gpu")", R"("nvidia.com/gpu")"}}) {
      for (std::size_t at = 0; (at = spec.find(ours)) != std::string::npos;)
        spec.replace(at, ours.size(), theirs);
    }
    return R"({"spec":)" + spec + "}";
  }

  void CreateQueues() {
    const auto create = [this](const char* name, const char* spec) {
      volcano_ ? sim_.Create(kVolcanoQueues, name, InVolcanosWords(spec))
               : sim_.Create(kQueueKind, QueueJson(name, spec));
    };
    switch (dice_.Below(4)) {
      case 0: create("red", R"({"weight":3})"); return create("blue", "{}");
      case 1:
        create("purple", R"({"limit":{"gpu":"1.5"}})");
        create("red", R"({"parent":"purple","quota":{"gpu":"1"}})");
        return create("blue", R"({"parent":"purple","quota":{"gpu":"0.5"}})");
      default:
        create("red", R"({"quota":{"gpu":"1"}})");
        return create("blue", R"({"quota":{"gpu":"0.5"},"limit":{"gpu":"2"}})");
    }
  }

  void LetSomeNodesEnforce() {
    enforcing_ = true;
    for (const NodeSpec& node : options_.nodes) {
      if (dice_.Chance(0.6))
        sim_.Patch(kNodes.Path("", node.name),
                   R"({"metadata":{"labels":{"allot.gpu/enforces-memory":"true"}}})");
    }
  }

  // As a controller does, so that demand stays what it was.
  void ReplaceEvictedPods() {
    steady_ = true;
    sim_.api.AddObserver([this](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
      if (kind != "pods" || !before || !after || before->evicted() || !after->evicted()) return;
      const auto model = models_.extract(after->meta.name);
      if (!model) return;
      sim_.world.Post(
          [this, json = model.mapped()] { CreateFrom(json, fmt::format("again-{}", replaced_++)); },
          dice_.UpTo(1s));
    });
  }

  void CreateFrom(const std::string& model, const std::string& name) {
    if (sim_.Create(kPods, MergeJson(model, fmt::format(R"({{"metadata":{{"name":"{}"}}}})", name))).ok() &&
        steady_)
      models_[name] = model;
  }

  // P9: all that are owed room get it, and then evictions end.
  std::vector<std::string> AwaitFairness() {
    // With a half-life, room is meant to change hands as the past does.
    const bool ends = steady_ && options_.settings.fair_share.half_life == 0s;
    const Duration calm = ends && sim_.oracle.evictions() > 0 ? 6s : 0s;
    Instant last_eviction = sim_.clock.Now();
    const auto settled = [&, evictions = sim_.oracle.evictions()]() mutable {
      if (std::exchange(evictions, sim_.oracle.evictions()) != sim_.oracle.evictions())
        last_eviction = sim_.clock.Now();
      return sim_.clock.Now() - last_eviction >= calm && sim_.oracle.Starved().empty();
    };
    if (sim_.RunUntil(settled, 2min, 1s)) return sim_.oracle.violations();
    std::vector<std::string> starved = sim_.oracle.Starved();
    return starved.empty() ? std::vector<std::string>{"P9: evictions go on under steady demand"} : starved;
  }

  // Each call to the API server is an await, at which the replica may crash or stop, and the call go wrong.
  void BrewWeather(int replica) {
    const double mishaps = dice_.Chance(0.2) ? 0 : dice_.Chance(0.5) ? 0.03 : 0.15;
    const double stops = dice_.Chance(0.3) ? 0 : 0.02;
    sim_.network(replica).weather.fate = [this, replica, mishaps, stops](const ApiRequest& request) {
      const bool routine = request.path.find("limit=") != std::string::npos ||
                           (request.path.find("/leases") != std::string::npos && dice_.Chance(0.8));
      if (routine && dice_.Chance(0.9)) return Fate::kServed;
      if (!routine && dice_.Chance(stops)) Stop(replica);
      if (!dice_.Chance(mishaps)) return Fate::kServed;
      ++faults_;
      const auto fate = static_cast<Fate>(1 + dice_.Below(static_cast<int>(Fate::kServerError)));
      sim_.Note(fmt::format("fault {} for replica {}: {} {}", static_cast<int>(fate), replica, request.method,
                            request.path));
      return fate == Fate::kConflict && request.method == "GET" ? Fate::kServerError : fate;
    };
    for (const char* plural : {"pods", "bindrequests", "nodes", "queues", "resourceclaims",
                               "poddisruptionbudgets", "resourcequotas", "podgroups"}) {
      if (dice_.Chance(0.4))
        sim_.network(replica).weather.watch_delay[plural] = dice_.UpTo(dice_.Chance(0.7) ? 3s : 30s);
    }
  }

  void Stop(int replica) {
    ++faults_;
    const Duration time = dice_.UpTo(dice_.Chance(0.3) ? 1s : 20s);
    const int how = dice_.Below(4);
    sim_.Note(fmt::format("replica {} {} for {} ms", replica,
                          std::array{"crashes", "pauses", "freezes", "freezes"}[how], time.count()));
    if (how == 0) return sim_.Crash(replica, time);
    how == 1 ? sim_.process(replica).Pause(time) : sim_.process(replica).Freeze(time);
  }

  void Strike() {
    ++faults_;
    const int replica = dice_.Below(options_.replicas);
    const std::string& node = AnyNode();
    const std::vector<ObjectPtr> reservations = sim_.Reservations();
    const std::string reservation =
        reservations.empty() ? "" : reservations[dice_.Below(std::ssize(reservations))]->meta.Key();
    const int kind = dice_.Below(12);
    sim_.Note(fmt::format("strike {} at replica {} or {}", kind, replica, node));
    switch (kind) {
      case 0: sim_.api.Compact(); [[fallthrough]];
      case 1: return sim_.network(replica).DropWatches(dice_.Chance(0.5) ? "pods" : "");
      case 2: return sim_.StopCleanly(replica);
      case 3: return sim_.SetFault(node, std::array{"reject", "mute", "stall", ""}[dice_.Below(4)]);
      case 4: return dice_.Chance(0.3) ? sim_.RemoveNode(node) : void();
      case 5:
        if (!reservation.empty()) sim_.Delete(reservation, dice_.Chance(0.5));
        return CovetLostGpu();
      case 6:
      case 7: return SplitBrain();
      case 8: sim_.Reboot(node); return CovetLostGpu();
      case 9: return reservation.empty() ? void() : void(sim_.Evict(reservation));
      case 10: return RefuseAKind(replica);
      default: return Stop(replica);
    }
  }

  // Only a CRD can be missing.
  void RefuseAKind(int replica) {
    constexpr std::array kKinds{
        "bindrequests",         "queues",        "pods", "nodes", "leases", "resourceclaims",
        "poddisruptionbudgets", "resourcequotas"};
    const int kind = dice_.Below(kKinds.size());
    Refuse(replica, kKinds[kind], std::array{401, 403, 404}[dice_.Below(kind < 2 ? 3 : 2)]);
  }

  void Refuse(int replica, const char* plural, int status) {
    SimTransport& network = sim_.network(replica);
    network.weather.refusals[plural] = status;
    sim_.Note(fmt::format("{} for {}", status, plural));
    if (dice_.Chance(0.5)) network.DropWatches(plural);
    sim_.world.Post([&network, plural] { network.weather.refusals.erase(plural); }, dice_.UpTo(20s));
  }

  // The kubelet takes a GPU whose reservation is lost to be free.
  void CovetLostGpu() {
    if (!reservations_ || dice_.Chance(0.5)) return;
    sim_.RunFor(dice_.UpTo(1s));
    sim_.Create(DrawPod(fmt::format("pod-{}", dice_.Below(names_))).WholeGpus(1));
  }

  // With the Lease deleted, the standby leads before the leader has noticed. Pods rush in just then.
  void SplitBrain() {
    sim_.api.Handle({"DELETE", kLeases.Path("allot-system", "allot")});
    sim_.RunFor(dice_.UpTo(700ms));
    for (int i = 0; i < 3; ++i) CreatePod(fmt::format("pod-{}", dice_.Below(names_)));
  }

  // What may be evicted changes while plans are under way.
  void ChangeTheRules() {
    if (dice_.Chance(0.1)) {
      // Without the queues, this pod could evict any other.
      ++faults_;
      for (int replica = 0; replica < options_.replicas; ++replica) Refuse(replica, "queues", 403);
      const std::string name = fmt::format("pod-{}", dice_.Below(names_));
      CreateFrom(DrawPod(name).Priority(2).Fraction("0.6").Json(), name + "-urgent");
    } else if (dice_.Chance(0.5)) {
      sim_.api.Handle({"PATCH", kBudgetKind.Path("default", "guarded") + "/status",
                       fmt::format(R"({{"status":{{"disruptionsAllowed":{}}}}})", dice_.Below(3))});
    } else {
      const char* queue = AnyQueue();
      const std::string spec =
          fmt::format(R"({{"{}":{{"gpu":"{}"}}}})", dice_.Chance(0.7) ? "quota" : "limit", dice_.Below(3));
      volcano_ ? sim_.Patch(kVolcanoQueues, queue, InVolcanosWords(spec))
               : sim_.Patch(kQueueKind.Path("", queue), R"({"spec":)" + spec + "}");
    }
  }

  // As `allot defrag --apply` would, but with no regard for whether it makes sense.
  void OrderAMove() {
    std::vector<const PodFacts*> sharing;
    for (const auto& [uid, pod] : sim_.oracle.pods()) {
      if (pod.live && !pod.reservation && !pod.told.empty()) sharing.push_back(&pod);
    }
    if (sharing.size() < 2) return;
    const PodFacts& moved = *sharing[dice_.Below(std::ssize(sharing))];
    const PodFacts& host = *sharing[dice_.Below(std::ssize(sharing))];
    const std::string order = fmt::format(
        R"({{"at":"{}","moves":[{{"namespace":"default","name":"{}","uid":"{}","node":"{}","gpus":["{}"]}}]}})",
        FormatTime(sim_.clock.WallNow()), moved.meta().name, moved.meta().uid, host.node,
        (host.by_uuid ? host.told : host.gpu_groups).front());
    sim_.Patch(kNodes.Path("", moved.node), AnnotationPatch("allot.gpu/moves", order));
  }

  // It is called off before the end, and often before it is done.
  void DrainAGpu() {
    const NodeSpec& node = options_.nodes[dice_.Below(std::ssize(options_.nodes))];
    const std::string path = kNodes.Path("", node.name);
    sim_.Patch(path, AnnotationPatch("allot.gpu/drain", node.Uuid(dice_.Below(node.gpus))));
    sim_.RunFor(dice_.UpTo(dice_.Chance(0.5) ? 30ms : 1s));
    ActAsUser();
    sim_.RunFor(dice_.UpTo(dice_.Chance(0.5) ? 30ms : 8s));
    sim_.Patch(path, AnnotationPatch("allot.gpu/drain", ""));
  }

  void ActAsUser() {
    const std::string name = fmt::format("pod-{}", dice_.Below(names_));
    const ObjectPtr pod = sim_.Pod(name);
    if (!pod && !kai_ && dice_.Chance(0.15)) return volcano_ ? CreateVolcanoGang() : CreateGang();
    if (!pod) return CreatePod(name);
    if (const int fate = dice_.Below(8); fate == 0)
      return sim_.Annotate(name, kExitCode, dice_.Chance(0.5) ? "0" : "1");
    if (dice_.Chance(0.1)) DeleteRequest(name);
    if (dice_.Chance(0.15) && !pod->meta.deleting) Finalize(name);
    sim_.Delete(name);
    if (dice_.Chance(0.5)) sim_.world.Post([this, name] { CreatePod(name + "-next"); }, dice_.UpTo(600ms));
  }

  // As Job's controller does, it keeps the pod's object for a while after its deletion.
  void Finalize(const std::string& name) {
    const std::string path = kPods.Path("default", name);
    sim_.Patch(path, R"({"metadata":{"finalizers":["example.com/tracking"]}})");
    sim_.world.Post([this, path] { sim_.Patch(path, R"({"metadata":{"finalizers":null}})"); },
                    dice_.UpTo(10s));
  }

  MakePod DrawPod(const std::string& name) {
    MakePod pod(name);
    if (dice_.Chance(0.3)) pod.Cpu("3");
    if (volcano_) pod.Scheduler("volcano");
    if (contested_) pod.Priority(dice_.Below(3));
    if (contested_)
      volcano_ ? pod.Annotate("scheduling.volcano.sh/queue-name", AnyQueue()) : pod.Queue(AnyQueue());
    if (contested_ && dice_.Chance(0.1)) pod.Annotate("allot.gpu/preemptible", "false");
    if (contested_ && dice_.Chance(0.03)) pod.Annotate(kLinger, "true");
    if (enforcing_ && dice_.Chance(0.4)) pod.Annotate("allot.gpu/enforce", "true");
    if (misuse_ && dice_.Chance(0.5)) pod.Annotate("allot.gpu/idle-timeout", "1m");
    if (replicas_ && dice_.Chance(0.8)) pod.ReplicaOf(name);
    if (replicas_ && dice_.Chance(0.2)) pod.Deadline(3600 * (1 + dice_.Below(3)));
    if (racked_ && dice_.Chance(0.6))
      pod.Annotate(dice_.Chance(0.8) ? "allot.gpu/topology-required" : "allot.gpu/topology-preferred",
                   "rack");
    return pod;
  }

  void CreatePod(const std::string& name) {
    MakePod pod = DrawPod(name);
    if (kai_) return CreateForKai(pod.Scheduler("kai-scheduler"));
    if (contested_ && dice_.Chance(0.3)) pod.Label("app", "guarded");
    const int kind = dice_.Below(12);
    if (kind <= (plain_ ? 7 : 0) && reservations_) {
      pod.WholeGpus(1);
    } else if (kind <= 2 && mixed_) {
      pod.Scheduler().Claim(contested_ && kind == 2 ? CreateClaim() : "shared");
    } else if (kind >= 8 && dra_ && !contested_) {
      return CreateRival(name);
    } else if (kind == 3) {
      pod.Limit("nvidia.com/gpumem", std::array{"600", "12288", "20000"}[dice_.Below(3)]);
    } else {
      pod.Fraction(std::array{"0.5", "0.5", "0.3", "0.6"}[dice_.Below(4)]);
    }
    if (kind == 4) pod.Annotate("gpu-fraction-num-devices", "2");
    if (kind == 5 && (reservations_ || dra_)) pod.Annotate("allot.gpu/share-with", "pair");
    if (kind == 6) pod.Group("apart").Annotate("allot.gpu/spread", "true");
    if (kind == 8 && contested_) pod.HostPort();
    if (kind == 7 && mixed_) pod.Annotate("allot.gpu/backend", "hami");
    // As KAI's scheduler or a person would ask, with no regard for room.
    if (kind >= (contested_ ? 11 : 9) && reservations_)
      return sim_.BindByHand(pod, AnyNode(), {dice_.Chance(0.7) ? "left" : "right"});
    // As admission does in a crowd, which no storm is large enough to make.
    const char* paced =
        dice_.Chance(0.05) ? R"({"spec":{"schedulingGates":[{"name":"allot.gpu/pace"}]}})" : "{}";
    CreateFrom(MergeJson(pod.Json(), paced), name);
  }

  // Of the class that Allot knows, or of one whose price shows only in the allocation.
  std::string CreateClaim() {
    const std::string name = fmt::format("claim-{}", claims_++);
    sim_.Create(kClaimKind,
                ClaimJson(name, dice_.Chance(0.5) ? kOneGpu : R"("exactly":{"deviceClassName":"other"})"));
    return name;
  }

  // For the cluster's own scheduler. A share that wants the same room often comes with it.
  void CreateRival(const std::string& name) {
    const std::string claim = fmt::format("claim-{}", claims_++);
    sim_.Create(kClaimKind, ClaimJson(claim, PartOfAGpu(std::array{6144, 16384, 24576}[dice_.Below(3)])));
    sim_.RunFor(dice_.UpTo(dice_.Chance(0.5) ? 20ms : 5s));
    sim_.Create(MakePod(name).Claim(claim));
    if (dice_.Chance(0.6)) sim_.Create(MakePod(name + "-too").Fraction("0.6"));
  }

  void CreateForKai(MakePod& pod) {
    const int kind = dice_.Below(options_.nodes.size() > 1 ? 12 : 6);
    if (kind >= 6) {
      pod.Claim(kKaiClaims[dice_.Below(kKaiClaims.size())]);
    } else if (kind >= 4) {
      pod.Limit("nvidia.com/gpu", "1");
    } else {
      pod.Fraction(dice_.Chance(0.6) ? "0.5" : "0.3");
    }
    if (kind <= 1) pod.WiredByKai();
    if (kind < 4 && dice_.Chance(0.2)) pod.Annotate("gpu-fraction-num-devices", "2");
    sim_.Create(pod);
    if (dice_.Chance(0.5)) Interrupt(pod.name());
  }

  // Deletes the pod's BindRequest a few calls after a binder has begun on its claim.
  void Interrupt(const std::string& name) {
    sim_.api.AddObserver(
        [this, name, done = false](std::string_view kind, const ObjectPtr&, const ObjectPtr&) mutable {
          if (over_ || kind != "resourceclaims" || !sim_.Request(name) || std::exchange(done, true)) return;
          sim_.world.Post([this, name] { DeleteRequest(name); }, dice_.UpTo(15ms));
          if (dice_.Chance(0.3))
            sim_.world.Post([this] { Stop(std::max(sim_.Leader(), 0)); }, dice_.UpTo(15ms));
        });
  }

  void DeleteRequest(const std::string& name) {
    sim_.api.Handle({"DELETE", kRequestKind.Path("default", name)});
  }

  void CreateGang() {
    const std::string gang = fmt::format("gang-{}", gangs_++);
    const int size = 2 + dice_.Below(2);
    const std::string model = DrawPod("member").Fraction("0.5").Gang(gang, size).Json();
    for (int i = 0; i < size; ++i) {
      const std::string name =
          i == 0 ? fmt::format("pod-{}", dice_.Below(names_)) : fmt::format("{}-{}", gang, i);
      CreateFrom(model, name);
    }
  }

  // A master without a GPU, and workers of which one may be a spare. The PodGroup comes before them or after.
  void CreateVolcanoGang() {
    const std::string gang = fmt::format("gang-{}", gangs_++);
    const int workers = 1 + dice_.Below(2);
    const MakePod model = DrawPod("member");
    const std::string group = fmt::format(
        "spec: {{minMember: {}, minTaskMember: {{master: 1}}, queue: {}}}", 1 + workers,
        contested_ ? Object(model.Json()).Annotation("scheduling.volcano.sh/queue-name").View() : "default");
    if (dice_.Chance(0.5)) sim_.Create(kVolcanoGroups, gang, group);
    for (int i = 0, spares = dice_.Below(2); i < workers + spares; ++i)
      CreateFrom(MakePod(model).InVolcanoGroup(gang, "worker").Fraction("0.5").Json(),
                 fmt::format("{}-{}", gang, i));
    sim_.RunFor(dice_.UpTo(300ms));
    sim_.Create(kVolcanoGroups, gang, group);
    CreateFrom(MakePod(model).InVolcanoGroup(gang, "master").Json(),
               fmt::format("pod-{}", dice_.Below(names_)));
  }

  const char* AnyQueue() { return dice_.Chance(0.5) ? "red" : "blue"; }
  const std::string& AnyNode() { return options_.nodes[dice_.Below(std::ssize(options_.nodes))].name; }

  const Simulation::Options options_;
  Simulation sim_;
  SimClock& dice_;
  const bool draining_;
  std::optional<FakeKai> kai_;
  std::optional<MisuseStorm> misuse_;
  bool enforcing_ = false;
  bool mixed_ = false;
  bool reservations_ = false;
  bool dra_ = false;
  bool volcano_ = false;  // Allot replaces its scheduler.
  bool contested_ = false;
  bool replicas_ = false;  // Most pods have a controller, and so may be moved or lent room.
  bool racked_ = false;
  bool plain_ = false;  // Most pods want a whole GPU.
  bool over_ = false;   // P3 counts from the last fault, so none may come after.
  int names_ = 7;       // How many that pods are drawn from.
  int gangs_ = 0;
  int claims_ = 0;
  int replaced_ = 0;
  bool steady_ = false;
  std::map<std::string, std::string> models_;  // What each pod that would be replaced was created from.
  int faults_ = 0;
};

}  // namespace

StormReport RunStorm(std::uint64_t seed) { return Storm(seed).Run(); }

}  // namespace allot::test
