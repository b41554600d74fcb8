#include "test/harness/real/real_testbed.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <fstream>
#include <stdexcept>

#include "operator/base/digest.h"
#include "operator/base/text.h"
#include "operator/runtime/kube/connection.h"

namespace allot::test {
namespace {

template <typename T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

Task<bool> Poll(Loop& loop, std::function<bool()> condition, Duration timeout) {
  for (const Instant end = loop.Now() + timeout; !condition(); co_await Sleep(loop, 15ms)) {
    if (loop.Now() >= end) co_return false;
  }
  co_return true;
}

Task<> Drain(Api& api, std::vector<ApiRequest>& requests, std::size_t& next, int& workers,
             std::vector<std::string>& errors) {
  while (next < requests.size()) {
    const ApiResponse reply = co_await api.Call(requests[next++]);
    if (!reply.ok()) errors.push_back(reply.Message());
  }
  --workers;
}

std::string DefinitionOf(const CustomKind& kind) {
  return JsonOf(fmt::format(R"(
metadata: {{name: {}}}
spec:
  group: {}
  scope: {}
  names: {{plural: {}, kind: {}}}
  versions:
    - name: {}
      served: true
      storage: true
      subresources: {{{}}}
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}})",
                            kind.name(), kind.group(), kind.namespaced ? "Namespaced" : "Cluster",
                            kind.resource.plural, kind.kind, Split(kind.resource.group_version, '/').back(),
                            kind.status_subresource ? "status: {}" : ""));
}

// Here 429 is an answer, and no request to slow down.
Task<ApiResponse> CallOnce(Api& api, ApiRequest request) {
  co_return co_await api.CallOnce(std::move(request));
}

}  // namespace

ControlPlane::ControlPlane(ClusterOptions options) {
  spreads_all_groups = std::ranges::count(options.settings, "podGroupDeviceSpread=true") > 0;
  options.operator_server = [this](const LoopbackServer& api_server, int) {
    return proxies.emplace_back(Must(FaultProxy::Start(api_server)))->url();
  };
  const bool installed = options.install;
  cluster = Must(LocalCluster::Up(std::move(options)));
  const auto create = [this](std::string path, std::string body) {
    const ApiResponse reply = cluster->api().Call({"POST", std::move(path), std::move(body)});
    if (!reply.ok()) throw std::runtime_error(reply.Message());
  };
  for (const int value : {0, 1, 2, 10}) {
    create("/apis/scheduling.k8s.io/v1/priorityclasses",
           fmt::format(R"({{"metadata":{{"name":"priority-{0}"}},"value":{0}}})", value));
  }
  create("/api/v1/namespaces", R"({"metadata":{"name":"other"}})");
  if (!installed) return;
  create("/api/v1/namespaces/other/serviceaccounts", R"({"metadata":{"name":"prometheus"}})");
  create(
      "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
      R"({"metadata":{"name":"prometheus"},"roleRef":{"kind":"ClusterRole","name":"allot-metrics-reader"},)"
      R"("subjects":[{"kind":"ServiceAccount","namespace":"other","name":"prometheus"}]})");
  metrics_token = Must(cluster->Token("other", "prometheus"));
}

RealTestbed::RealTestbed(std::shared_ptr<ControlPlane> plane, const std::vector<NodeSpec>& nodes)
    : plane_(std::move(plane)),
      transport_(Must(Connect(loop_, Must(LoadConnection(cluster().kubeconfig(), ""))))) {
  api_.emplace(loop_, *transport_);
  if (plane_->spreads_all_groups) oracle.SpreadAllGroups();
  for (const Resource& kind : {kNodes, kPods, kRequestKind, kQueueKind, kClaimKind, kBudgetKind, kQuotaKind,
                               kLeases, kSliceKind, Resource{"v1", "events"}})
    Mirror(std::string(kind.plural), kind);
  AwaitMirrors();
  if (!nodes.empty()) Must(loop_.Await(nodes_.emplace(*api_, nodes).Register()));
}

void RealTestbed::Mirror(const std::string& name, const Resource& kind) {
  Cache<Object>& mirror =
      mirrors_.try_emplace(name, *api_, Reflector::Source{{kind}, true}, Object::From).first->second;
  subscriptions_.push_back(mirror.Subscribe([this, name](const ObjectPtr& before, const ObjectPtr& after) {
    // After an API server restart the pods come in a list, whose items have no kind and no useful order. The
    // oracle is then shown the reservations first, as the watch would have.
    const bool listed =
        name == "pods" && after && !(*after)["kind"] && after->meta.ns != kReservationNamespace;
    if (listed) return scope_.Post([this, name, before, after] { oracle.Observe(name, before, after); });
    oracle.Observe(name, before, after);
  }));
  scope_.Spawn(mirror.Run());
}

void RealTestbed::AwaitMirrors() {
  Await([this] {
    return std::ranges::all_of(mirrors_, [](const auto& mirror) { return mirror.second.synced(); });
  });
}

void RealTestbed::Install(std::span<const CustomKind> kinds) {
  bool any_new = false;
  for (const CustomKind& kind : kinds) {
    const auto served = [&] { return cluster().api().Call({.path = kind.resource.Path()}).ok(); };
    if (served()) continue;
    any_new = true;
    Call({"POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", DefinitionOf(kind)});
    if (!Eventually(served)) throw std::runtime_error(kind.name() + " is not served");
  }
  for (const CustomKind& kind : kinds) Mirror(kind.name(), kind.resource);
  installed_.insert(installed_.end(), kinds.begin(), kinds.end());
  AwaitMirrors();
  if (any_new) Must(cluster().RestartOperator());
}

RealTestbed::~RealTestbed() = default;

// The oracle must see the history in order, so a write is awaited on the watch, not taken from its reply.
ApiResponse RealTestbed::Call(ApiRequest request) {
  const bool on_pod = request.method != "GET" && request.path.starts_with("/api/v1/namespaces/") &&
                      request.path.find("/pods") != std::string::npos &&
                      request.path.find("dryRun") == std::string::npos;
  ApiResponse reply =
      loop_.Await(request.path.ends_with("/eviction") ? CallOnce(*api_, request) : api_->Call(request));
  const JsonDocument body(reply.body);
  if (nodes_ && body["kind"].View() == "Node") nodes_->Notice(reply);
  if (on_pod && body["kind"].View() == "Pod")
    loop_.Await(mirrors_.at("pods").CatchUp(ReadVersion(body.root()), 30s));
  return reply;
}

std::vector<std::string> RealTestbed::CallAll(std::vector<ApiRequest> requests) {
  std::vector<std::string> errors;
  std::size_t next = 0;
  int workers = 16;
  Scope burst(loop_);
  for (int i = 0; i < workers; ++i) burst.Spawn(Drain(*api_, requests, next, workers, errors));
  if (!AwaitWithin(10min, [&workers] { return workers == 0; }))
    errors.emplace_back("the calls did not finish");
  return errors;
}

std::vector<std::string> RealTestbed::CreateAll(const std::vector<MakePod>& pods) {
  std::vector<ApiRequest> requests;
  requests.reserve(pods.size());
  for (const MakePod& pod : pods) requests.push_back({"POST", kPods.Path(pod.ns()), pod.Json()});
  return CallAll(std::move(requests));
}

ObjectPtr RealTestbed::Find(const std::string& kind, const std::string& key) const {
  return mirrors_.at(kind).Find(key);
}

std::vector<ObjectPtr> RealTestbed::All(const std::string& kind) const {
  std::vector<ObjectPtr> all;
  mirrors_.at(kind).ForEach([&all](const ObjectPtr& object) { all.push_back(object); });
  return all;
}

bool RealTestbed::AwaitWithin(Duration timeout, const std::function<bool()>& condition) {
  return loop_.Await(Poll(loop_, condition, timeout));
}

std::string RealTestbed::WhyPending(const std::string& pod) const {
  return (*Pod(pod))["status"]["conditions"].First()["message"].Str();
}

void RealTestbed::DelayWatch(const std::string& plural, Duration delay) {
  for (const auto& proxy : plane_->proxies) proxy->DelayWatch(plural, delay);
}

void RealTestbed::DropWatches() {
  for (const auto& proxy : plane_->proxies) proxy->CutWatches();
}

void RealTestbed::LoseReplies(std::string method, std::string path_part, int count) {
  plane_->proxies.front()->DropReplies(std::move(method), std::move(path_part), count,
                                       FaultProxy::Loss::kGatewayTimeout);
}

void RealTestbed::Forbid(std::string method, std::string path_part, int count) {
  plane_->proxies.front()->FailRequests(std::move(method), std::move(path_part), 403, count);
}

void RealTestbed::CrashOperator() {
  const int replica = std::max(Leader(), 0);
  cluster().Operator(replica).Signal(SIGKILL);
  Must(cluster().RestartOperator(replica));
}

std::vector<std::string> RealTestbed::Settle() {
  for (const auto& proxy : plane_->proxies) proxy->Heal();
  HealNodes();
  std::vector<std::string> problems;
  Instant next_scrape;
  AwaitWithin(30s, [&] {
    if (loop_.Now() < next_scrape) return false;
    next_scrape = loop_.Now() + 100ms;
    problems = oracle.Leftovers();
    if (std::string difference = problems.empty() ? CompareWithLedger() : ""; !difference.empty())
      problems.push_back(std::move(difference));
    return problems.empty();
  });
  std::ranges::copy(oracle.violations(), std::back_inserter(problems));
  return problems;
}

// P4, through the gauges that the leader makes from its ledger.
std::string RealTestbed::CompareWithLedger() const {
  const std::string metrics = Leader() < 0 ? "" : Metrics(Leader());
  if (metrics.find("allot_pending_pods") == std::string::npos)
    return "P4: no leader's metrics could be read: " + metrics.substr(0, 200);
  std::map<std::string, double> shares = oracle.Shares();
  for (const std::string_view line : Split(metrics, '\n')) {
    if (!line.starts_with("allot_gpu_booked_ratio{")) continue;
    const std::string_view from_gpu = line.substr(line.find("gpu=\"") + 5);
    const std::string uuid(from_gpu.substr(0, from_gpu.find('"')));
    const double booked = std::stod(std::string(line.substr(line.rfind(' '))));
    if (std::abs(booked - shares[uuid]) > 1e-3)
      return fmt::format("P4: the ledger has {} of GPU {} booked, and pods hold {}", booked, uuid,
                         shares[uuid]);
    shares.erase(uuid);
  }
  return shares.empty() ? "" : "P4: the ledger does not have GPU " + shares.begin()->first;
}

bool RealTestbed::Clear() {
  HealNodes();
  const auto remove_all = [this](const Resource& kind, std::string_view ns) {
    // On a busy machine a large collection can outlast the server's own time limit, and is then only partly
    // gone.
    const ApiRequest request{
        .method = "DELETE", .path = kind.Path(ns), .body = R"({"gracePeriodSeconds":0})", .timeout = 2min};
    for (int tries = 0; tries < 5 && !loop_.Await(api_->Call(request)).ok(); ++tries)
      fmt::print(stderr, "deleting {} again\n", kind.plural);
  };
  for (const CustomKind& kind : installed_) remove_all(kind.resource, kind.namespaced ? "default" : "");
  for (const std::string_view ns : {"default", "other"}) {
    for (const Resource& kind : {kPods, kRequestKind, kClaimKind, kBudgetKind, kQuotaKind, kConfigMapKind})
      remove_all(kind, ns);
  }
  remove_all(kQueueKind, "");
  const bool cleared = Await([this] { return All("pods").empty() && All("resourceclaims").empty(); });
  for (const ObjectPtr& pod : All("pods"))
    fmt::print(stderr, "left over: {}\n", pod->document->root().Dump());
  remove_all(kNodes, "");
  remove_all({"resource.k8s.io/v1alpha3", "devicetaintrules"}, "");
  for (const std::string_view plural : {"resourceslices", "deviceclasses"})
    remove_all({"resource.k8s.io/v1", plural}, "");
  remove_all({"v1", "events"}, "default");
  return cleared;
}

Output RealTestbed::Allot(Command args) const {
  args.insert(args.begin(), ALLOT_PROGRAM);
  args.insert(args.end(), {"--kubeconfig", cluster().kubeconfig()});
  return RunCommand(args);
}

int RealTestbed::Leader() const {
  const ObjectPtr lease = Find("leases", "allot-system/allot");
  const std::string_view holder = lease ? (*lease)["spec"]["holderIdentity"].View() : "";
  return holder.starts_with("allot-") ? holder[6] - '0' : -1;
}

LoopbackServer RealTestbed::Server(int port, std::string token) const {
  const Object secret(
      cluster().api().Call({.path = "/api/v1/namespaces/allot-system/secrets/allot-tls"}).body);
  const std::string ca_file = cluster().dir() / fmt::format("allot-ca-{}.crt", secret.meta.version);
  std::ofstream(ca_file) << Base64Decode(secret["data"]["ca.crt"].View()).value_or("");
  return {port, ca_file, std::move(token)};
}

std::string RealTestbed::Metrics(int replica) const {
  return Server(cluster().ports().webhook(replica), plane_->metrics_token)
      .Call({.path = "/metrics", .timeout = 5s})
      .body;
}

std::vector<std::string> RealTestbed::OperatorWrites() const {
  std::vector<std::string> writes;
  std::ifstream log(cluster().audit_log());
  for (std::string line; std::getline(log, line);) {
    const JsonDocument entry(line);
    const std::string verb = entry["verb"].Str();
    const JsonView object = entry["objectRef"];
    const bool reads = verb == "get" || verb == "list" || verb == "watch";
    const bool upkeep = object["resource"].View() == "leases" ||
                        object["resource"].View() == "subjectaccessreviews" ||
                        object["name"].View().starts_with("allot-usage") ||
                        object["name"].View().starts_with("allot.report.");
    if (entry["user"]["username"].View() != "system:serviceaccount:allot-system:allot" || reads || upkeep)
      continue;
    writes.push_back(verb + " " + object["resource"].Str() +
                     (object["subresource"] ? "/" + object["subresource"].Str() : ""));
    if (entry["responseStatus"]["code"].Int() == 409) writes.back() += " (conflict)";
  }
  return writes;
}

}  // namespace allot::test
