#include "reconcilers/answers/answerer.h"

#include <ctime>
#include <thread>

#include "operator/base/log.h"

namespace allot {
namespace {

constexpr Resource kNoticeEvents{"v1", "events"};
constexpr Duration kBetweenRounds = 2s;
// While binds queue up. The first is within the 10 s that a command waits for a pod's answer.
constexpr Duration kBetweenAnswersInABurst = 6s;
constexpr Duration kBetweenReportsInABurst = 30s;
constexpr Duration kBetweenQuietRounds = 1min;
constexpr Duration kBetweenUsageRounds = 10s;
constexpr Duration kLeastTimeToExplain = 200ms;
constexpr int kRestPerWork = 10;

// Of the calling thread. A busy machine is then no reason to say less, or to rest longer.
Duration ProcessorTime() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return 1s * used.tv_sec + 1ms * (used.tv_nsec / 1'000'000);
}

// On a thread of its own, for which cancelling the task waits. Gives the processor time that it took.
Task<Duration> RunAside(Loop& loop, std::function<void()> work) {
  Future<Duration> done;
  const std::jthread thread([&loop, &work, resolve = done.Resolver()] {
    work();
    loop.Post([resolve, took = ProcessorTime()] { resolve(took); });
  });
  co_return co_await done;
}

template <typename T>
void GatherAll(const Cache<T>& cache, std::vector<std::shared_ptr<const T>>& objects) {
  objects.reserve(objects.size() + cache.size());
  cache.ForEach([&objects](const auto& object) { objects.push_back(object); });
}

// Lets the pods that wait be asked about.
void SeeUnbound(inspect::Objects& objects) {
  std::erase_if(objects.other_pods, [&objects](const PodPtr& pod) {
    if (pod->bound()) return false;
    inspect::SeenPod seen{.meta = pod->meta, .pod = pod};
    if (pod->scheduling) std::tie(seen.scheduler, seen.wishes) = std::pair("allot", pod->scheduling->wishes);
    objects.pods.push_back(std::make_shared<const inspect::SeenPod>(std::move(seen)));
    return true;
  });
}

}  // namespace

Answerer::Answerer(Api& api, Caches& caches, const Settings& settings, std::function<const Cluster*()> books,
                   std::function<bool()> behind)
    : api_(api),
      caches_(caches),
      settings_(settings),
      books_(std::move(books)),
      behind_(std::move(behind)),
      agents_(api, caches.pods, settings, [this] { return books_() != nullptr; }),
      scope_(api.loop()) {
  subscriptions_.push_back(caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    const Pod& pod = after ? *after : *before;
    changed_ = changed_ || pod.scheduling || pod.MayUseGpus();
  }));
  for (const auto& [origin, source] : caches.queue_sources)
    subscriptions_.push_back(
        source->Subscribe([this](const QueuePtr&, const QueuePtr&) { changed_ = true; }));
  scope_.Spawn(KeepAnswering());
  scope_.Spawn(KeepReportingUsage());
}

Task<> Answerer::KeepAnswering() {
  for (;; co_await Sleep(api_.loop(), kBetweenRounds)) co_await AnswerWhileLeading();
}

Task<> Answerer::KeepReportingUsage() {
  for (;; co_await Sleep(api_.loop(), kBetweenRounds)) co_await ReportUsageWhileLeading();
}

Task<> Answerer::AnswerWhileLeading() {
  Loop& loop = api_.loop();
  WaitingAnswers waiting;
  Outbox answers(/*writes_per_second=*/4);
  Outbox reports(/*writes_per_second=*/2);
  changed_ = true;
  for (Instant last = loop.Now(); books_() != nullptr; co_await Sleep(loop, kBetweenRounds)) {
    const bool any_waits = !books_()->pending().empty();
    if (behind_() && loop.Now() - last < (any_waits ? kBetweenAnswersInABurst : kBetweenReportsInABurst))
      continue;
    const Duration quiet = agents_.readings().empty() ? kBetweenQuietRounds : kBetweenUsageRounds;
    const bool due = any_waits || reports.behind() || loop.Now() - last >= quiet;
    if (!std::exchange(changed_, false) && !due) continue;
    last = loop.Now();
    inspect::Objects objects = co_await Gather();
    const Tenants namespaces = LiveNamespaces();
    const AgentPoller::ByNode heard = agents_.readings();
    const WallTime now = loop.WallNow();
    const Duration took = co_await RunAside(loop, [&] {
      SeeUnbound(objects);
      inspect::Snapshot snapshot(std::move(objects), settings_, now);
      inspect::Readings readings;
      for (const auto& [node, of_node] : heard) readings.by_node[node] = *of_node;
      reports.BeginRound(now);
      ReportHoldings(snapshot, readings, namespaces, reports);
      const Duration enough = 2 * ProcessorTime() + kLeastTimeToExplain;
      answers.BeginRound(now);
      waiting.Round(snapshot, [enough] { return ProcessorTime() < enough; }, answers);
    });
    co_await Send(answers);
    co_await Send(reports);
    co_await Sleep(loop, kRestPerWork * took);
  }
}

Task<> Answerer::ReportUsageWhileLeading() {
  Loop& loop = api_.loop();
  Outbox reports(/*writes_per_second=*/1);
  std::map<std::string, std::string> maps;  // By name. Empty for one that does not exist.
  for (Instant due; books_() != nullptr; co_await Sleep(loop, kBetweenUsageRounds)) {
    const ApiResponse open = co_await api_.Get(kConfigMaps.Path(settings_.ns, kOpenUsage));
    if (!open.ok() || (open.body == maps[std::string(kOpenUsage)] && loop.Now() < due)) continue;
    // A day enters its month before it leaves the open ones, and only the last two months still gain days.
    std::vector<std::string> bodies;
    bool whole = true;
    for (int age = kUsageMonths - 1; age >= 0 && whole; --age) {
      const std::string name = UsageArchiveOf(MonthOf(DayOf(loop.WallNow())) - std::chrono::months(age));
      if (age < 2 || !maps.contains(name)) {
        const ApiResponse month = co_await api_.Get(kConfigMaps.Path(settings_.ns, name));
        whole = month.ok() || month.absent();
        if (whole) maps[name] = month.ok() ? month.body : "";
      }
      if (whole && !maps[name].empty()) bodies.push_back(maps[name]);
    }
    if (!whole) continue;
    bodies.push_back(maps[std::string(kOpenUsage)] = open.body);
    const Tenants namespaces = LiveNamespaces();
    reports.BeginRound(loop.WallNow());
    const Duration took = co_await RunAside(loop, [&] { ReportUsage(bodies, namespaces, reports); });
    co_await Send(reports);
    due = loop.Now() + (reports.behind() ? 0min : 5min);
    co_await Sleep(loop, 5 * kRestPerWork * took);
  }
}

// The two kinds that may number a hundred thousand have a turn each.
Task<inspect::Objects> Answerer::Gather() {
  inspect::Objects objects;
  if (books_()->recent_use) objects.recent_use = *books_()->recent_use;
  objects.gang_kinds = books_()->gang_kinds;
  objects.unreadable = books_()->unreadable;
  caches_.nodes.ForEach([&objects](const NodePtr& node) {
    objects.nodes.push_back(std::make_shared<const inspect::SeenNode>(inspect::SeenNode{node->meta, node}));
  });
  for (const auto& [origin, source] : caches_.queue_sources) GatherAll(*source, objects.live_queues);
  GatherAll(caches_.budgets, objects.budgets);
  GatherAll(caches_.quotas, objects.quotas);
  GatherAll(caches_.namespaces, objects.namespaces);
  GatherAll(caches_.slices, objects.slices);
  GatherAll(caches_.claims, objects.claims);
  GatherAll(caches_.device_classes, objects.device_classes);
  GatherAll(caches_.taint_rules, objects.taint_rules);
  GatherAll(caches_.policies, objects.policies);
  GatherAll(caches_.hyper_nodes, objects.hyper_nodes);
  for (const Cache<GangSpec>& specs : caches_.gang_specs) GatherAll(specs, objects.gang_specs);
  co_await Sleep(api_.loop(), 0s);
  caches_.requests.ForEach([&objects](const BindRequestPtr& request) {
    if (request->state != BindRequest::State::kSucceeded) objects.requests.push_back(request);
  });
  co_await Sleep(api_.loop(), 0s);
  GatherAll(caches_.pods, objects.other_pods);
  co_await Sleep(api_.loop(), 0s);
  co_return objects;
}

Tenants Answerer::LiveNamespaces() const {
  Tenants names;
  caches_.namespaces.ForEach([&names](const NamespacePtr& ns) {
    if (!ns->meta.deleting) names.emplace(ns->meta.name, ns->queue.name);
  });
  return names;
}

// One at a time, so that no bind waits behind these for a connection.
Task<> Answerer::Send(Outbox& outbox) {
  for (const Outbox::Write& write : outbox.TakeWrites()) {
    if (books_() == nullptr) break;
    const auto send = [&](bool exists) {
      return exists ? api_.Patch(kNoticeEvents.Path(write.ns, write.name), write.event)
                    : api_.Create(kNoticeEvents.Path(write.ns), write.event);
    };
    ApiResponse reply = co_await send(write.known);
    if (write.known ? reply.not_found() : reply.conflict()) reply = co_await send(!write.known);
    if (reply.ok()) continue;
    log::Debug("event not written", {{"error", reply.Message()}});
    if (!reply.refused()) outbox.Failed(write);
  }
}

}  // namespace allot
