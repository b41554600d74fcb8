#include "test/harness/sim/simulation.h"

#include <algorithm>

#include "crds/foreign_queue.h"
#include "crds/queue_codec.h"
#include "operator/agent/agent.h"
#include "operator/base/digest.h"
#include "operator/base/log.h"
#include "operator/codec/topology_codec.h"
#include "operator/codec/workloads.h"
#include "reconcilers/leader.h"
#include "test/harness/support/describe_ledger.h"
#include "webhooks/admission/admission.h"
#include "webhooks/admission/outlook.h"
#include "webhooks/allocation/allocation.h"
#include "webhooks/eviction/eviction.h"
#include "webhooks/extender/extender.h"

namespace allot::test {
namespace {

bool Logging() { return std::getenv("ALLOT_SIM_LOG") != nullptr; }

Task<> RegisterNodes(SimulatedNodes& nodes) {
  if (!co_await nodes.Register()) std::abort();
}

Task<> AnswerInto(Task<HttpResponse> call, std::function<void(std::string)> answer) {
  HttpResponse response = co_await call;
  answer(response.status == 200 ? std::move(response.body) : "");
}

}  // namespace

struct Simulation::Operator {
  // What a crash destroys.
  struct Running {
    Running(Api& api, const Settings& settings, Elector::Options election, Extender::Forward forward)
        : replica(api, settings, metrics, std::move(election)),
          extender(replica, metrics, std::move(forward)),
          scope(api.loop()) {}
    Metrics metrics;
    Replica replica;
    Extender extender;
    std::unique_ptr<Outlook> outlook;
    Scope scope;
  };

  explicit Operator(Simulation& simulation)
      : process(simulation.clock.AddProcess()),
        network(simulation.clock, simulation.world, process, simulation.api),
        api(process, network) {}

  SimClock::Process& process;
  SimTransport network;
  Api api;
  std::unique_ptr<Running> running;
};

struct Simulation::AgentHost {
  AgentHost(Simulation& simulation, const NodeSpec& node)
      : process(simulation.clock.AddProcess()),
        network(simulation.clock, simulation.world, process, simulation.api),
        api(process, network),
        sensor(simulation.api, node) {}

  SimClock::Process& process;
  SimTransport network;
  Api api;
  FakeSensor sensor;
  std::optional<Agent> agent;
};

Simulation::Simulation(Options options)
    : clock(options.seed),
      world(clock.AddProcess()),
      api([this] { return clock.WallNow(); }),
      scheduler(world, api,
                [this](std::string verb, std::string body, Duration timeout) {
                  return CallExtender(clock.Below(options_.replicas), std::move(verb), std::move(body),
                                      timeout, false);
                }),
      options_(std::move(options)),
      admission_(std::make_unique<Admission>(options_.settings)),
      node_network_(clock, world, world, api),
      node_api_(world, node_network_),
      nodes_(node_api_, options_.nodes,
             {.delay = [this] { return clock.UpTo(clock.Chance(0.1) ? 500ms : 20ms); }}),
      scope_(world) {
  if (Logging()) {
    api.AddObserver([this](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
      Note(fmt::format("{} {}", kind,
                       after ? after->document->root().Dump() : "deleted " + before->meta.Key()));
    });
  }
  log::Configure(Logging() ? log::Level::kDebug : log::Level::kOff, log::Format::kText);
  if (options_.settings.overuse == Settings::Overuse::kEvict) oracle.EvictOveruse();
  if (options_.settings.defrag.enabled) oracle.ExpectMoves();
  if (options_.settings.pod_group_device_spread) oracle.SpreadAllGroups();
  api.AddObserver(std::bind_front(&Oracle::Observe, &oracle));
  api.AddObserver([this](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
    if (kind == "queues") {
      const auto queue = std::make_shared<const Queue>(ReadQueue((after ? after : before)->document->root()));
      after ? admission_->known_queues().Observe(queue) : admission_->known_queues().Forget(*queue);
    }
    if (kind == "namespaces" && after) admission_->SetNamespace(ReadNamespace(after->document->root()));
    if (kind != "clusterpolicies") return;
    admission_->SetOperatorInjection(
        after ? std::optional(ReadClusterPolicy(after->document->root()).injection) : std::nullopt);
  });
  api.SetAdmitter(std::bind_front(&Simulation::Admit, this));
  scope_.Spawn(RegisterNodes(nodes_));
  RunUntil([this] { return api.All("nodes").size() == options_.nodes.size(); });
  for (int i = 0; i < options_.replicas; ++i) {
    operators_.push_back(std::make_unique<Operator>(*this));
    Boot(i);
  }
  RunUntil([this] { return Leader() >= 0; });
}

Simulation::~Simulation() = default;

ApiResponse Simulation::Call(ApiRequest request) {
  const bool guarded =
      request.path.starts_with(kPods.Path(kReservationNamespace)) && request.path.ends_with("/eviction");
  return guarded ? EvictReservation(request) : api.Handle(request);
}

// The API server asks any replica's webhook, for at most 10 s, and fails if it gets no answer.
ApiResponse Simulation::EvictReservation(const ApiRequest& request) {
  const auto answer = std::make_shared<std::string>();
  if (Operator& host = *operators_[clock.Below(options_.replicas)]; host.running) {
    std::string review =
        fmt::format(R"({{"request":{{"uid":"1","namespace":"{}","name":"{}","object":{}}}}})",
                    kReservationNamespace, Object(request.body).meta.name, request.body);
    host.running->scope.Spawn(
        AnswerInto(ReviewEviction(host.api, host.running->replica.caches().pods, std::move(review)),
                   [answer](std::string text) { *answer = std::move(text); }));
  }
  if (!RunUntil([&] { return !answer->empty(); }, 10s, 1ms)) return {500, "failed calling webhook"};
  const JsonDocument review(*answer);
  const JsonView status = review["response"]["status"];
  return status ? ApiResponse{static_cast<int>(*status["code"].Int()), status.Dump()} : api.Handle(request);
}

Result<std::string> Simulation::Admit(std::string_view kind, std::string object) {
  if (kind != "pods" && kind != "bindrequests") return object;
  const Object parsed(object);
  // A pod that names its node, or that KAI's admission has wired, stands for one from before Allot was
  // installed.
  if (kind == "pods" && (!parsed.node().empty() || parsed.Annotation("runai/shared-gpu-configmap")))
    return object;
  // The webhook's match conditions, roughly.
  if (kind == "pods" && !parsed["spec"]["schedulerName"] && !parsed["metadata"]["annotations"] &&
      !parsed["metadata"]["labels"] && !parsed["spec"]["containers"].First()["resources"]["limits"]) {
    return object;
  }
  const std::string_view path = kind == "pods" ? "/mutate-pod" : "/mutate-bindrequest";
  const std::string request = fmt::format(R"({{"request":{{"uid":"{}","namespace":"{}","object":{}}}}})",
                                          ++reviews_, parsed.meta.ns, object);
  std::optional<HttpResponse> answer = admission_->Review(path, request);
  if (!answer) {
    Operator& host = *operators_[clock.Below(options_.replicas)];
    if (!host.running) return Fail("failed calling webhook");
    auto& outlook = host.running->outlook;
    if (!outlook)
      outlook = std::make_unique<Outlook>(host.process, host.running->replica.caches(), options_.settings);
    answer = admission_->Review(path, request, /*may_defer=*/false, outlook.get());
  }
  const JsonDocument review(answer->body);
  const JsonView response = review["response"];
  if (!response["allowed"].IsTrue()) return Fail("{}", response["status"]["message"].View());
  return response["patch"] ? PatchJson(object, *Base64Decode(response["patch"].View())) : object;
}

void Simulation::Boot(int replica) {
  Operator& host = *operators_[replica];
  if (host.running) return;
  host.running =
      std::make_unique<Operator::Running>(host.api, options_.settings,
                                          Elector::Options{.ns = "allot-system",
                                                           .replica = fmt::format("allot-{}", replica),
                                                           .address = std::to_string(replica),
                                                           .duration = options_.settings.lease.duration},
                                          std::bind_front(&Simulation::Forward, this, replica));
}

void Simulation::Crash(int replica, Duration downtime) {
  calm_after_ = std::max(calm_after_, clock.Now() + downtime);
  scope_.Post([this, replica] { operators_[replica]->running.reset(); });
  scope_.Post([this, replica] { Boot(replica); }, downtime);
}

void Simulation::StopCleanly(int replica) {
  if (const auto& running = operators_[replica]->running)
    running->scope.Spawn(running->replica.elector().Resign());
  calm_after_ = std::max(calm_after_, clock.Now() + 3s);
  scope_.Post([this, replica] { Crash(replica); }, 3s);
}

Future<std::string> Simulation::CallExtender(int replica, std::string verb, std::string body,
                                             Duration timeout, bool forwarded) {
  return CallReplica(replica, timeout, [&](Operator& host) {
    return host.running->extender.Call(std::move(verb), std::move(body), forwarded);
  });
}

RivalScheduler& Simulation::StartRival(Duration lag) {
  return rival_.emplace(world, api, clock, lag, [this](std::string review) {
    return CallReplica(clock.Below(options_.replicas), 5s, [&](Operator& host) {
      return ReviewAllocation(host.running->replica.caches(), options_.settings, std::move(review));
    });
  });
}

Future<std::string> Simulation::CallReplica(int replica, Duration timeout, const Handler& handler) {
  Future<std::string> reply;
  const auto answer = [this, resolve = reply.Resolver()](std::string text) {
    world.Post([resolve, text = std::move(text)] { resolve(text); }, 1ms);
  };
  world.Post([answer] { answer(""); }, timeout);
  Operator& host = *operators_[replica];
  // A call whose server dies is cut off, as its connection would be.
  const std::shared_ptr<void> connection(nullptr, [answer](void*) { answer(""); });
  if (host.running) {
    host.running->scope.Spawn(
        AnswerInto(handler(host), [answer, connection](std::string text) { answer(std::move(text)); }));
  }
  return reply;
}

Task<ApiResponse> Simulation::Forward(int from, std::string address, std::string verb, std::string body) {
  const Duration timeout = verb == "bind" ? 20s : 3s;
  std::string reply =
      co_await CallExtender(std::stoi(address), std::move(verb), std::move(body), timeout, true);
  co_await Sleep(operators_[from]->process, 0s);  // Back on the caller's own loop, which may be paused.
  co_return ApiResponse{reply.empty() ? 0 : 200, std::move(reply)};
}

std::string Simulation::WhyPending(const std::string& pod) const {
  const auto reason = scheduler.rejections.find(PodKey(pod));
  return reason == scheduler.rejections.end() ? "" : reason->second;
}

void Simulation::Install(std::span<const CustomKind> kinds) {
  for (const CustomKind& kind : kinds) api.Serve(installed_.emplace_back(kind));
  for (int replica = 0; replica < options_.replicas; ++replica) Crash(replica);
  RunFor(1ms);
  Await([this] { return Leader() >= 0; });
}

void Simulation::DelayWatch(const std::string& plural, Duration delay) {
  for (const auto& host : operators_) host->network.weather.watch_delay[plural] = delay;
}

void Simulation::DropWatches() {
  for (const auto& host : operators_) host->network.DropWatches();
}

void Simulation::Doom(const std::string& method, const std::string& path_part, int count, Fate fate) {
  network().weather.fate = [=, others = network().weather.fate](const ApiRequest& request) mutable {
    if (request.method == method && request.path.find(path_part) != std::string::npos && count-- > 0)
      return fate;
    return others ? others(request) : Fate::kServed;
  };
}

void Simulation::CrashOperator() {
  Crash(Leader());
  RunFor(1ms);
  Await([this] { return Leader() >= 0; });
}

void Simulation::Note(std::string_view what) const {
  if (Logging()) fmt::print(stderr, "{} {}\n", clock.Now().time_since_epoch().count(), what);
}

void Simulation::RemoveNode(const std::string& node) {
  oracle.Excuse(node);
  api.Handle({"DELETE", kNodes.Path("", node)});
  // Pod garbage collection, which also gets those that are bound to it later.
  const auto collect = [this, node](const ObjectPtr& pod) {
    if (pod && pod->node() == node)
      scope_.Post(
          [this, pod] {
            api.Handle(
                {"DELETE", PodPath(pod->meta.Key()),
                 fmt::format(R"({{"gracePeriodSeconds":0,"preconditions":{{"uid":"{}"}}}})", pod->meta.uid)});
          },
          2s);
  };
  std::ranges::for_each(api.All("pods"), collect);
  api.AddObserver([collect](std::string_view, const ObjectPtr&, const ObjectPtr& after) { collect(after); });
}

bool Simulation::RunUntil(const std::function<bool()>& condition, Duration timeout, Duration step) {
  for (const Instant end = clock.Now() + timeout; !condition(); RunFor(step)) {
    if (clock.Now() >= end) return false;
  }
  return true;
}

Simulation::AgentHost& Simulation::HostOfAgent(const std::string& node) {
  std::unique_ptr<AgentHost>& host = agents_[node];
  if (!host)
    host = std::make_unique<AgentHost>(*this, *std::ranges::find(options_.nodes, node, &NodeSpec::name));
  return *host;
}

void Simulation::StartAgent(const std::string& node) {
  AgentHost& host = HostOfAgent(node);
  host.agent.emplace(host.api, options_.settings, node, host.sensor);
}

void Simulation::StopAgent(const std::string& node) { HostOfAgent(node).agent.reset(); }
FakeSensor& Simulation::sensor(const std::string& node) { return HostOfAgent(node).sensor; }
SimClock::Process& Simulation::agent_process(const std::string& node) { return HostOfAgent(node).process; }
SimTransport& Simulation::agent_network(const std::string& node) { return HostOfAgent(node).network; }

SimClock::Process& Simulation::process(int replica) { return operators_[replica]->process; }
SimTransport& Simulation::network(int replica) { return operators_[replica]->network; }

int Simulation::Leader() const {
  const ObjectPtr lease = api.Find("leases", "allot-system/allot");
  const auto holder = lease ? ParseInt(lease->Annotation("allot.gpu/leader-address").View()) : std::nullopt;
  return holder && operators_[*holder]->running && operators_[*holder]->running->replica.leader() != nullptr
             ? static_cast<int>(*holder)
             : -1;
}

const Cluster& Simulation::Books() const {
  return operators_.at(Leader())->running->replica.leader()->context.cluster;
}

std::string Simulation::LeadersMetrics() const { return operators_.at(Leader())->running->metrics.Render(); }

std::vector<std::string> Simulation::Settle() {
  HealNodes();
  for (const auto& host : operators_) {
    calm_after_ = std::max({calm_after_, host->network.weather.calm_after, host->process.resumes()});
    host->network.weather = {};
  }
  clock.RunUntil(calm_after_);

  std::vector<std::string> problems;
  // Work that was held up goes on for a while and leaves marks of its own. So P3 is that nothing which was
  // there when the faults stopped is there throughout the 30 s; and in the end all must be quiet.
  problems = oracle.Leftovers();
  RunUntil(
      [&] {
        const std::vector<std::string> now = oracle.Leftovers();
        std::erase_if(problems, [&now](const std::string& left) {
          return !left.starts_with("P3") || std::ranges::count(now, left) == 0;
        });
        return problems.empty();
      },
      30s, 250ms);
  std::vector<std::string> unrest;
  int quiet = 0;
  RunUntil(
      [&] {
        unrest = oracle.Leftovers();
        if (unrest.empty()) unrest = CompareWithRebuilt();
        quiet = unrest.empty() ? quiet + 1 : 0;
        return quiet == 3;
      },
      3min, 2s);
  std::ranges::copy(unrest, std::back_inserter(problems));
  std::ranges::copy(oracle.violations(), std::back_inserter(problems));
  return problems;
}

void Simulation::Rebuild(Cluster& rebuilt) const {
  const Settings& settings = options_.settings;
  const auto observe = [&](const std::string& kind, auto read) {
    for (const ObjectPtr& object : api.All(kind))
      rebuilt.Observe(std::make_shared<const decltype(read(JsonView()))>(read(object->document->root())));
  };
  observe("pods", [&settings](JsonView pod) { return ReadPod(pod, settings); });
  observe("nodes", [&settings](JsonView node) { return ReadNode(node, settings); });
  if (settings.Reads(Origin::kAllot)) observe("queues", ReadQueue);
  for (const auto& [origin, kind] :
       {std::pair(Origin::kKai, kKaiQueues), std::pair(Origin::kVolcano, kVolcanoQueues)}) {
    if (settings.Reads(origin))
      observe(kind.name(),
              [&](JsonView queue) { return LiveQueue(ReadForeignQueue(queue, origin), settings); });
  }
  for (const CustomKind& custom : installed_) {
    for (const WorkloadKind& kind : WorkloadKinds()) {
      if (kind.plural != custom.resource.plural ||
          std::ranges::count(kind.versions, custom.resource.group_version) == 0)
        continue;
      observe(custom.name(), [&kind](JsonView object) { return kind.Read(object); });
      rebuilt.gang_kinds.emplace(kind.name);
    }
  }
  observe(kHyperNodes.name(), ReadHyperNode);
  observe("poddisruptionbudgets", ReadDisruptionBudget);
  observe("resourcequotas", [&settings](JsonView quota) { return ReadNamespaceQuota(quota, settings); });
  observe("clusterpolicies", ReadClusterPolicy);
  observe("deviceclasses", ReadDeviceClass);
  observe("devicetaintrules", ReadDeviceTaintRule);
  observe("resourceslices", ReadResourceSlice);
  observe("resourceclaims", [&settings](JsonView claim) { return ReadResourceClaim(claim, settings); });
}

// P4, and that nobody who could run has been left waiting.
std::vector<std::string> Simulation::CompareWithRebuilt() {
  if (Leader() < 0) return {"there is no leader"};
  const Settings& settings = options_.settings;
  Cluster rebuilt(settings);
  Rebuild(rebuilt);
  if (const std::string live = Describe(Books().ledger); live != Describe(rebuilt.ledger)) {
    return {"P4: the live ledger is\n" + live + "\nand the rebuilt one is\n" + Describe(rebuilt.ledger)};
  }

  Packer packer(Policy::kBinpack);
  auto nodes = std::make_shared<NodeSet>(NodeSet::All(rebuilt.ledger));
  for (const auto& book : rebuilt.ledger.nodes())
    nodes->members[book->index] =
        book->node && !book->node->unschedulable && !(*api.Find("nodes", book->name))["spec"]["taints"];
  for (const auto& [uid, pod] : rebuilt.pending()) {
    const bool constrained = (*Pod(pod->meta.Key()))["spec"]["nodeSelector"] || !pod->claims.empty();
    // Room may be kept for another.
    const auto overdue = [&](const auto& other) {
      return other.second != pod && clock.WallNow() - other.second->meta.created >= settings.starvation_after;
    };
    if (constrained || std::ranges::any_of(rebuilt.pending(), overdue)) continue;
    const auto anywhere = [&nodes](const PodPtr& member) { return PendingPod{member, nodes}; };
    const auto request = RequestOf(rebuilt, anywhere(pod), anywhere);
    if (request && !PlaceGang(rebuilt, request->members, request->needed, packer).empty()) {
      return {fmt::format("pod {} fits and is still waiting: {}", pod->meta.Key(),
                          scheduler.rejections[pod->meta.Key()])};
    }
  }
  return {};
}

}  // namespace allot::test
