#include "operator/inspect/live_source.h"

#include "operator/base/log.h"
#include "operator/runtime/kube/elector.h"
#include "reconcilers/usage/usage_store.h"

namespace allot::inspect {
namespace {

template <typename T>
void AppendAll(const Cache<T>& cache, std::vector<std::shared_ptr<const T>>& objects) {
  cache.ForEach([&objects](const auto& object) { objects.push_back(object); });
}

Cache<ForeignQueue> QueuesOf(Api& api, const Predecessor& scheduler) {
  return {api,
          {.versions = {{scheduler.queues, "queues"}}, .optional = true, .dispensable = true},
          [&scheduler](JsonView queue) { return ReadForeignQueue(queue, scheduler.origin); }};
}

}  // namespace

Result<std::unique_ptr<LiveSource>> LiveSource::Open(EventLoop& loop, const SourceOptions& options) {
  const Result<Settings> given = ChooseSettings(options, {});
  if (!given) return Fail(given);
  const Result<Connection> connection = LoadConnection(options.kubeconfig, options.context);
  if (!connection) return Fail(connection);
  Result<std::unique_ptr<Transport>> transport = Connect(loop, *connection);
  if (!transport) return Fail(transport);
  auto source = std::make_unique<LiveSource>(loop, std::move(*transport), *connection);

  const ApiResponse reply = loop.Await(source->api_.Get(kConfigMaps.Path(given->ns, "allot")));
  if (reply.status == 0 || reply.status == 401)
    return Fail("cannot read {}: {}", source->server_, reply.Message());
  // A pipe can be read only once.
  Result<Settings> settings =
      options.settings_file.empty() ? ChooseSettings(options, JsonDocument(reply.body).root()) : given;
  if (!settings) return Fail(settings);
  source->settings_ = std::move(*settings);
  return source;
}

LiveSource::LiveSource(EventLoop& loop, std::unique_ptr<Transport> transport, const Connection& connection)
    : loop_(loop),
      transport_(std::move(transport)),
      server_(connection.server),
      default_namespace_(connection.default_namespace),
      api_(loop, *transport_),
      caches_(api_, settings_, Schedulers::kAll),
      nodes_(api_, {{kNodes}}, [this](JsonView node) { return SeeNode(node, settings_); }),
      pods_(api_, {{kPods}}, [this](JsonView pod) { return SeePod(pod, settings_); }),
      kai_queues_(QueuesOf(api_, kKai)),
      volcano_queues_(QueuesOf(api_, kVolcano)),
      scope_(loop) {}

Result<> LiveSource::List(Wanted wanted) {
  for (Reflector* reflector : Reflectors(wanted)) {
    if (const Result<> listed = loop_.Await(reflector->List()); !listed) return Fail(listed);
  }
  const ApiResponse lease = loop_.Await(api_.Get(kLeases.Path(settings_.ns, "allot")));
  unreadable_ = JsonDocument(lease.body)["metadata"]["annotations"][kLeaderTrouble].Str();
  if (settings_.fair_share.half_life == 0s) return {};
  UsageStore store(api_, settings_.ns);
  if (const auto stored = loop_.Await(store.Read(std::string(kOpenUsage)))) {
    recent_use_ = stored->usage.recent;
  } else {
    log::Warning("fair shares are shown without past use", {{"error", stored.error()}});
  }
  return {};
}

void LiveSource::Follow() {
  confirmed_ = loop_.WallNow();
  for (Reflector* reflector : Reflectors(Wanted::kEverything)) scope_.Spawn(reflector->Run());
  scope_.Spawn(WatchForTrouble());
  scope_.Spawn(FollowAgents());
}

// Reflectors retry in silence, so the server is asked.
Task<> LiveSource::WatchForTrouble() {
  for (;;) {
    co_await Sleep(loop_, 2s);
    const WallTime asked = loop_.WallNow();
    const ApiResponse reply = co_await api_.CallOnce({.path = kNodes.Path() + "?limit=1", .timeout = 5s});
    trouble_ = reply.ok() ? "" : reply.Message();
    for (const Reflector* reflector : Reflectors(Wanted::kEverything)) {
      if (trouble_.empty()) trouble_ = reflector->refusal();
    }
    if (!trouble_.empty()) continue;
    confirmed_ = asked;
    const ApiResponse lease =
        co_await api_.CallOnce({.path = kLeases.Path(settings_.ns, "allot"), .timeout = 5s});
    if (lease.ok()) unreadable_ = JsonDocument(lease.body)["metadata"]["annotations"][kLeaderTrouble].Str();
  }
}

Task<Readings> LiveSource::Measure() {
  std::vector<SeenPodPtr> pods;
  AppendAll(pods_, pods);
  return AskAgents(api_, settings_, AgentsAmong(pods, settings_));
}

// Each agent is one call through the API server, so many are asked less often.
Task<> LiveSource::FollowAgents() {
  for (;;) {
    readings_ = co_await Measure();
    co_await Sleep(loop_, settings_.agent.interval + 20ms * std::ssize(readings_.by_node));
  }
}

Objects LiveSource::Current() const {
  Objects objects;
  AppendAll(nodes_, objects.nodes);
  AppendAll(pods_, objects.pods);
  AppendAll(kai_queues_, objects.foreign_queues);
  AppendAll(volcano_queues_, objects.foreign_queues);
  AppendAll(caches_.requests, objects.requests);
  AppendAll(caches_.queues, objects.queues);
  AppendAll(caches_.budgets, objects.budgets);
  AppendAll(caches_.quotas, objects.quotas);
  AppendAll(caches_.namespaces, objects.namespaces);
  AppendAll(caches_.slices, objects.slices);
  AppendAll(caches_.claims, objects.claims);
  AppendAll(caches_.device_classes, objects.device_classes);
  AppendAll(caches_.taint_rules, objects.taint_rules);
  AppendAll(caches_.policies, objects.policies);
  AppendAll(caches_.hyper_nodes, objects.hyper_nodes);
  objects.recent_use = recent_use_.gpus;
  for (const Cache<GangSpec>& specs : caches_.gang_specs) AppendAll(specs, objects.gang_specs);
  Cluster kinds(settings_);
  caches_.NoteStanding(kinds);
  objects.unreadable = unreadable_;
  objects.gang_kinds = std::move(kinds.gang_kinds);
  return objects;
}

std::vector<Reflector*> LiveSource::Reflectors(Wanted wanted) {
  std::vector<Reflector*> all{&kai_queues_, &volcano_queues_};
  if (wanted == Wanted::kForeignQueues) return all;
  std::ranges::copy(caches_.Booked(), std::back_inserter(all));
  all.insert(all.end(), {&nodes_, &pods_});
  return all;
}

}  // namespace allot::inspect
