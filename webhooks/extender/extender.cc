#include "webhooks/extender/extender.h"

#include <algorithm>

#include "operator/base/json_value.h"
#include "operator/base/json_writer.h"
#include "operator/runtime/http/http_wire.h"
#include "reconcilers/leader.h"

namespace allot {
namespace {

constexpr Metric kExtenderCalls{"allot_extender_calls_total",
                                "Calls from kube-scheduler that this replica answered as leader."};

// Below the 5 s that kube-scheduler gives a filter call.
constexpr Duration kLeaderPatience = 4s;
constexpr int kMaxExtenderScore = 10;

std::string ErrorJson(std::string_view message) { return Dump({{"Error", message}}); }

// kube-scheduler's copy of the pod may be newer than ours. Null if ours says that it is gone.
PodPtr PodOf(Context& context, JsonView arguments) {
  context.caches.pods.Offer(arguments["Pod"]);
  return context.Current(ReadMeta(arguments["Pod"]));
}

struct NamedNode {
  std::string_view name;
  std::optional<std::size_t> index;  // In the ledger.
};

// "Unresolvable" keeps kube-scheduler from adding remarks about a preemption that it does not do.
std::string RefusalJson(const std::vector<NamedNode>& nodes, const Wait& wait) {
  JsonWriter reply(nodes.size() * 96);
  reply.Object().Text("NodeNames").Raw("[]").Text("FailedAndUnresolvableNodes").Object();
  for (const auto& [name, index] : nodes) {
    const Reason reason = wait.reason != Reason::kNoNode ? wait.reason
                          : index                        ? wait.by_node[*index]
                                                         : Reason::kUnknownNode;
    // The API server has validated the names that the ledger knows.
    index ? reply.PlainField(name, TextOf(reason)) : reply.Field(name, TextOf(reason));
  }
  return reply.EndObject().EndObject().Done();
}

// Node autoscalers buy a node for any pod that is marked Unschedulable, though it would not run there either
// if its queue is what stops it. An error is marked otherwise. Shares on reservations ask for nothing that a
// new node would have, so they are spared the retries that an error brings.
Reason ErrorOf(const Cluster& cluster, const Pod& pod, const Wait& wait) {
  const bool spared = !pod.scheduling || pod.UsesGroups() || wait.reason == Reason::kReclaiming ||
                      cluster.ledger.Find(pod.meta.uid) != nullptr;
  return spared ? Reason::kFits : QueueObstacle(cluster, pod);
}

// Resolves with nothing if the term ends first.
class PendingReply {
 public:
  PendingReply(Loop& loop, std::function<void(std::optional<std::string>)> resolve)
      : loop_(loop), resolve_(std::move(resolve)) {}
  PendingReply(const PendingReply&) = delete;
  ~PendingReply() {
    loop_.Post([resolve = resolve_, reply = reply] { resolve(reply); });
  }
  std::optional<std::string> reply;

 private:
  Loop& loop_;
  std::function<void(std::optional<std::string>)> resolve_;
};

Task<> AnswerBind(Leader& leader, Meta pod, std::string node, std::shared_ptr<PendingReply> pending) {
  const Result<> bound = co_await leader.bind_calls.Bind(std::move(pod), std::move(node));
  pending->reply = ErrorJson(bound ? "" : bound.error());
}

Task<> AnswerInDueCourse(Brake& brake, FilterAnswer answer, std::shared_ptr<PendingReply> pending) {
  if (answer.kind == FilterAnswer::Kind::kPass) co_await brake.AfterPass();
  if (answer.kind == FilterAnswer::Kind::kRepeatedRefusal) co_await brake.AfterRepeatedRefusal();
  pending->reply = std::move(answer.json);
}

}  // namespace

FilterAnswer AnswerFilter(Leader& leader, JsonView arguments) {
  const Ledger& ledger = leader.context.ledger;
  const PodPtr pod = PodOf(leader.context, arguments);
  if (!pod) return {ErrorJson("the pod no longer exists")};
  const bool refused_before = leader.brake.NoteCall(pod->meta.uid);

  auto offered =
      std::make_shared<NodeSet>(NodeSet{std::vector<bool>(ledger.nodes().size()), ledger.revision()});
  std::vector<NamedNode> nodes;
  nodes.reserve(arguments["NodeNames"].Size());
  for (const JsonView item : arguments["NodeNames"].Items()) {
    const std::string_view name = item.View();
    const std::optional<std::size_t> index = ledger.IndexOfNode(name);
    if (index) offered->members[*index] = true;
    nodes.push_back({name, index});
  }
  const Verdict verdict = leader.scheduler.Filter({pod, std::move(offered)});
  if (!verdict) {
    const Reason error = ErrorOf(leader.context.cluster, *pod, verdict.error());
    if (error != Reason::kFits) return {ErrorJson(TextOf(error))};
    return {RefusalJson(nodes, verdict.error()),
            refused_before ? FilterAnswer::Kind::kRepeatedRefusal : FilterAnswer::Kind::kRefusal};
  }
  if (verdict->size() == 1) leader.binder.Expect(pod->meta.uid);
  Json names = Json::array();
  for (const NodeBook* book : *verdict) names.push_back(book->name);
  return {Dump({{"NodeNames", std::move(names)}}), FilterAnswer::Kind::kPass};
}

std::string AnswerPrioritize(Leader& leader, JsonView arguments) {
  Context& context = leader.context;
  const PodPtr pod = PodOf(context, arguments);
  if (!pod) return "[]";
  const Ledger::Transaction trial(context.ledger);
  context.ledger.Release(pod->meta.uid);
  Fitter fitter(context.cluster, pod, context.packer);
  std::vector<std::pair<double, std::string_view>> costs;
  for (const JsonView name : arguments["NodeNames"].Items()) {
    const NodeBook* book = context.ledger.FindNode(name.View());
    if (book != nullptr && fitter.Try(*book) == Reason::kFits) costs.emplace_back(fitter.Cost(), name.View());
  }
  if (costs.empty()) return "[]";

  const auto [best, worst] = std::ranges::minmax(costs);
  Json scores = Json::array();
  for (const auto& [cost, name] : costs) {
    const double merit = worst.first > best.first ? (worst.first - cost) / (worst.first - best.first) : 1;
    scores.push_back({{"Host", name}, {"Score", static_cast<int>(merit * kMaxExtenderScore)}});
  }
  return Dump(scores);
}

Extender::Extender(Replica& replica, Metrics& metrics, Forward forward)
    : replica_(replica), metrics_(metrics), forward_(std::move(forward)) {}

Task<HttpResponse> Extender::Call(std::string verb, std::string body, bool forwarded) {
  if (verb != "filter" && verb != "prioritize" && verb != "bind")
    co_return PlainResponse(404, "the verbs are /filter, /prioritize and /bind");
  const JsonDocument arguments(body);
  if (!arguments.error().empty())
    co_return PlainResponse(400, fmt::format("the body is not JSON: {}", arguments.error()));
  if (verb == "bind" ? arguments["PodName"].View().empty() : !arguments["NodeNames"].IsArray()) {
    co_return PlainResponse(
        400, verb == "bind" ? "PodName is missing" : "NodeNames is missing: set nodeCacheCapable");
  }

  Loop& loop = replica_.loop();
  for (Instant deadline = loop.Now() + kLeaderPatience; loop.Now() < deadline; co_await Sleep(loop, 50ms)) {
    const Instant began = loop.Now();
    if (replica_.leader() != nullptr) {
      if (std::optional<std::string> reply = co_await CallLeader(verb, arguments.root()))
        co_return HttpResponse{.body = std::move(*reply)};
    } else if (const std::string address = replica_.elector().leader_address();
               !address.empty() && !forwarded) {
      ApiResponse reply = co_await forward_(address, verb, body);
      if (reply.ok()) co_return HttpResponse{.body = std::move(reply.body)};
    } else if (!address.empty()) {
      co_return PlainResponse(503, "this replica does not lead");
    }
    if (verb == "bind" && loop.Now() - began > 1s) deadline = loop.Now() + kLeaderPatience;
  }
  co_return HttpResponse{.body =
                             verb == "prioritize" ? "[]" : ErrorJson("Allot has no leader at the moment")};
}

Task<std::optional<std::string>> Extender::CallLeader(const std::string& verb, JsonView arguments) {
  Leader& leader = *replica_.leader();
  metrics_.Count(kExtenderCalls, {{"verb", verb}});
  if (verb == "prioritize") co_return AnswerPrioritize(leader, arguments);
  Future<std::optional<std::string>> reply;
  auto pending = std::make_shared<PendingReply>(replica_.loop(), reply.Resolver());
  if (verb == "filter") {
    leader.scope.Spawn(AnswerInDueCourse(leader.brake, AnswerFilter(leader, arguments), std::move(pending)));
  } else {
    Meta pod{arguments["PodNamespace"].Str(), arguments["PodName"].Str(), arguments["PodUID"].Str()};
    leader.scope.Spawn(AnswerBind(leader, std::move(pod), arguments["Node"].Str(), std::move(pending)));
  }
  co_return co_await reply;
}

}  // namespace allot
