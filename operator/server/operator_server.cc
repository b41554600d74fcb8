#include "operator/server/operator_server.h"

#include <malloc.h>

#include <future>
#include <mutex>

#include "operator/base/log.h"
#include "operator/base/process.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/http/direct_client.h"
#include "operator/runtime/http/endpoint.h"
#include "operator/runtime/http/http_wire.h"
#include "operator/runtime/pki/certificate_keeper.h"
#include "operator/runtime/pki/token_authorizer.h"
#include "reconcilers/answers/answerer.h"
#include "reconcilers/leader.h"
#include "reconcilers/scheduling/crowding.h"
#include "webhooks/admission/admission.h"
#include "webhooks/admission/outlook.h"
#include "webhooks/admission/queue_review.h"
#include "webhooks/allocation/allocation.h"
#include "webhooks/eviction/eviction.h"
#include "webhooks/extender/extender.h"

namespace allot {
namespace {

constexpr Metric kAdmissionSeconds{"allot_admission_duration_seconds", "Time to answer an AdmissionReview."};
constexpr Metric kWatchLag{
    "allot_watch_lag_seconds",
    "How long the pod watch last took to show one of Allot's own writes, or has been taking."};
constexpr Metric kRulesUnreadable{
    "allot_rules_unreadable",
    "One while queues, quotas, budgets or claims cannot be listed, so that nothing is placed."};

class OperatorServer {
 public:
  OperatorServer(EventLoop& loop, Transport& transport, const Settings& settings,
                 std::vector<std::string> audiences)
      : loop_(loop),
        settings_(settings),
        api_(loop, transport),
        admission_(settings),
        authorizer_(api_, std::move(audiences)),
        scope_(loop) {
    const std::string service = "allot." + settings.ns + ".svc";
    certificate_options_ = {.ns = settings.ns,
                            .hosts = {service, service + ".cluster.local"},
                            .lifetime = settings.tls.lifetime,
                            .external = settings.tls.external};
    std::ranges::copy(settings.tls.extra_hosts, std::back_inserter(certificate_options_.hosts));
  }

  Result<> Start() {
    using Security = HttpServer::Security;
    Result<> listening =
        Listen(health_, {settings_.listen.health, Security::kPlain, 1, {.body_bytes = 0, .connections = 64}},
               &OperatorServer::OnHealth);
    if (listening)
      listening = Listen(webhook_, {settings_.listen.webhook, Security::kTls, 2}, &OperatorServer::OnWebhook);
    // Each bind call of a waiting gang keeps a connection, if a standby has passed it on.
    if (listening)
      listening = Listen(extender_server_,
                         {settings_.listen.extender, Security::kMutualTls, 1, {.connections = 16384}},
                         &OperatorServer::OnExtender);
    if (!listening) return listening;

    const std::string& advertised = settings_.listen.advertise;
    const Endpoint self{.host = advertised.empty() ? GetEnv("POD_IP", "127.0.0.1") : advertised,
                        .port = extender_server_->port()};
    replica_.emplace(api_, settings_, metrics_,
                     Elector::Options{.ns = settings_.ns,
                                      .replica = GetEnv("POD_NAME", "allot-" + FreshToken(loop_)),
                                      .address = self.Authority(),
                                      .duration = settings_.lease.duration});
    extender_.emplace(*replica_, metrics_, std::bind_front(&OperatorServer::Forward, this));
    answerer_.emplace(
        api_, replica_->caches(), settings_,
        [this]() -> const Cluster* {
          return replica_->leader() != nullptr ? &replica_->leader()->context.cluster : nullptr;
        },
        [this] { return replica_->leader() != nullptr && replica_->leader()->IsBehind(); });
    FeedAdmission();
    scope_.Spawn(KeepCertificates(api_, certificate_options_,
                                  std::bind_front(&OperatorServer::UseCertificates, this)));
    scope_.Spawn(KeepReadiness());
    scope_.Spawn(GiveMemoryBack());
    loop_.OnTermination([this] {
      if (!std::exchange(stopping_, true)) scope_.Spawn(Stop());
    });
    return {};
  }

 private:
  Result<> Listen(std::unique_ptr<HttpServer>& server, HttpServer::Options options,
                  void (OperatorServer::*handler)(HttpRequest, Responder)) {
    return HttpServer::Start(std::move(options), std::bind_front(handler, this)).map([&server](auto started) {
      server = std::move(started);
    });
  }

  void FeedAdmission() {
    crowding_.emplace(loop_, replica_->caches().pods, std::bind_front(&Admission::SetCrowded, &admission_));
    subscriptions_.push_back(
        replica_->caches().namespaces.Subscribe([this](const auto& before, const auto& after) {
          admission_.SetNamespace(Latest(before, after), after != nullptr);
        }));
    subscriptions_.push_back(
        replica_->caches().queues.Subscribe([this](const QueuePtr& before, const QueuePtr& after) {
          admission_.SetQueue(Latest(before, after).meta.name, after);
        }));
    for (const auto& [origin, source] : replica_->caches().queue_sources) {
      subscriptions_.push_back(source->Subscribe([this](const QueuePtr& before, const QueuePtr& after) {
        after ? admission_.known_queues().Observe(after) : admission_.known_queues().Forget(*before);
      }));
    }
    subscriptions_.push_back(
        replica_->caches().local_queues.Subscribe([this](const auto& before, const auto& after) {
          admission_.SetLocalQueue(Latest(before, after).meta, after != nullptr);
        }));
    subscriptions_.push_back(replica_->caches().policies.Subscribe([this](const auto&, const auto&) {
      admission_.SetOperatorInjection(replica_->caches().OperatorInjection());
    }));
    subscriptions_.push_back(replica_->caches().device_classes.Subscribe([this](const auto&, const auto&) {
      bool served = false;
      replica_->caches().device_classes.ForEach(
          [&served](const DeviceClassPtr& known) { served |= known->serves_whole_gpus; });
      admission_.SetWholeGpusByDra(served);
    }));
  }

  void UseCertificates(const Certificates& certificates) {
    for (HttpServer* server : {webhook_.get(), extender_server_.get()}) {
      if (const Result<> set = server->SetIdentity(certificates.serving); !set)
        return log::Error("bad certificate", {{"error", set.error()}});
    }
    client_identity_ = certificates.client;
    peer_address_.clear();
  }

  Task<> KeepReadiness() {
    while (!client_identity_ || !replica_->caches().Synced()) co_await Sleep(loop_, 20ms);
    for (; !stopping_; co_await Sleep(loop_, 250ms)) {
      const std::string unreadable = replica_->caches().Unreadable();
      metrics_.Set(kRulesUnreadable, {}, unreadable.empty() ? 0 : 1);
      if (!SetUnready(unreadable)) continue;
      unreadable.empty() ? log::Info("ready")
                         : log::Error("placing and evicting nothing", {{"error", unreadable}});
    }
  }

  // True if that is a change.
  bool SetUnready(const std::string& why) {
    const std::lock_guard lock(unready_mutex_);
    return std::exchange(unready_, why) != why;
  }

  // The allocator keeps what a burst has taken unless it is asked, so it is asked once the pods are fewer,
  // and again when their connections and timers have had time to go.
  Task<> GiveMemoryBack() {
    std::size_t most = 0;
    for (int trims_due = 0;; co_await Sleep(loop_, 10s)) {
      const std::size_t pods = replica_->caches().pods.size();
      most = std::max(most, pods);
      if (most - pods > 100 + pods / 4) std::tie(most, trims_due) = std::pair(pods, 15);
      if (trims_due == 0) continue;
      --trims_due;
      malloc_trim(0);
    }
  }

  // The Lease goes first, so that a standby leads while this replica still passes calls on to it.
  Task<> Stop() {
    log::Info("stopping");
    SetUnready("stopping");
    scope_.Spawn(replica_->elector().Resign());
    co_await Sleep(loop_, std::max<Duration>(settings_.listen.drain_delay, 250ms));
    for (HttpServer* server : {webhook_.get(), extender_server_.get()}) {
      Future<bool> drained;
      server->Drain(5s, [this, resolve = drained.Resolver()] { loop_.Post([resolve] { resolve(true); }); });
      co_await drained;
    }
    loop_.Stop();
  }

  // The three handlers run on the servers' threads. What needs the caches is handed to the loop.
  void OnHealth(HttpRequest request, Responder respond) {
    if (request.path == "/readyz") {
      const std::lock_guard lock(unready_mutex_);
      return respond(unready_.empty() ? PlainResponse(200, "ready") : PlainResponse(503, unready_));
    }
    if (request.path != "/healthz") return respond(PlainResponse(404, "the paths are /healthz and /readyz"));
    loop_.Post([respond] { respond(PlainResponse(200, "alive")); });  // Only if the loop turns.
  }

  void OnWebhook(HttpRequest request, Responder respond) {
    if (request.path == "/metrics")
      return OnLoop(&OperatorServer::ServeMetrics, std::move(request), std::move(respond));
    if (request.method != "POST") return respond(PlainResponse(405, "webhooks take POST"));
    if (request.path == "/evict-reservation")
      return OnLoop(&OperatorServer::CallEvictionWebhook, std::move(request), std::move(respond));
    if (request.path == "/allocate-claim")
      return OnLoop(&OperatorServer::CallAllocationWebhook, std::move(request), std::move(respond));
    if (request.path == "/warn-queue")
      return OnLoop(&OperatorServer::CallQueueWebhook, std::move(request), std::move(respond));
    const auto began = std::chrono::steady_clock::now();
    std::optional<HttpResponse> response = admission_.Review(request.path, request.body, /*may_defer=*/true);
    if (!response) return OnLoop(&OperatorServer::ReviewOnLoop, std::move(request), std::move(respond));
    metrics_.ObserveSeconds(kAdmissionSeconds, {},
                            std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    respond(std::move(*response));
  }

  void OnExtender(HttpRequest request, Responder respond) {
    if (request.peer_name != certificate_options_.client_name)
      return respond(PlainResponse(403, "only Allot's kube-scheduler may call the extender"));
    if (request.method != "POST") return respond(PlainResponse(405, "the extender takes POST"));
    OnLoop(&OperatorServer::CallExtender, std::move(request), std::move(respond));
  }

  using LoopHandler = Task<HttpResponse> (OperatorServer::*)(HttpRequest);

  void OnLoop(LoopHandler handler, HttpRequest request, Responder respond) {
    loop_.Post([this, handler, request = std::move(request), respond = std::move(respond)]() mutable {
      scope_.Spawn(Answer((this->*handler)(std::move(request)), std::move(respond)));
    });
  }

  static Task<> Answer(Task<HttpResponse> response, Responder respond) { respond(co_await response); }

  Task<HttpResponse> CallExtender(HttpRequest request) {
    return extender_->Call(request.path.substr(request.path.rfind('/') + 1), std::move(request.body),
                           request.query == "forwarded");
  }

  Task<HttpResponse> CallEvictionWebhook(HttpRequest request) {
    return ReviewEviction(api_, replica_->caches().pods, std::move(request.body));
  }

  Task<HttpResponse> CallAllocationWebhook(HttpRequest request) {
    return ReviewAllocation(replica_->caches(), settings_, std::move(request.body));
  }

  Task<HttpResponse> CallQueueWebhook(HttpRequest request) {
    const auto books = [this]() -> const Cluster& {
      return replica_->leader() != nullptr ? replica_->leader()->context.cluster : EnsureOutlook().cluster();
    };
    return ReviewQueue(replica_->caches(), books, std::move(request.body));
  }

  // It costs as much as a ledger, so a replica that no review has needed one of has none.
  Outlook& EnsureOutlook() {
    if (!outlook_) outlook_ = std::make_unique<Outlook>(loop_, replica_->caches(), settings_);
    return *outlook_;
  }

  Task<HttpResponse> ReviewOnLoop(HttpRequest request) {
    const std::string ns = JsonDocument(request.body)["request"]["namespace"].Str();
    Cache<Namespace>& namespaces = replica_->caches().namespaces;
    for (int waits = 0; waits < 10 && !namespaces.Find(ns); ++waits) co_await Sleep(loop_, 20ms);
    // Defaults that cannot be read are not taken to be absent.
    if (!namespaces.Find(ns)) {
      if (const Result<> read = co_await namespaces.Refresh(); !read)
        co_return PlainResponse(503, read.error());
    }
    if (auto response = admission_.Review(request.path, request.body, /*may_defer=*/false, outlook_.get()))
      co_return *std::move(response);
    co_return *admission_.Review(request.path, request.body, /*may_defer=*/false, &EnsureOutlook());
  }

  Task<HttpResponse> ServeMetrics(HttpRequest request) {
    HttpResponse verdict = co_await authorizer_.Authorize(request.authorization, request.path);
    if (verdict.status != 200) co_return verdict;
    metrics_.Set(kWatchLag, {}, std::chrono::duration<double>(replica_->caches().pods.Lag()).count());
    std::string gauges;
    if (Leader* leader = replica_->leader()) {
      std::future<std::string> rendered =
          std::async(std::launch::async, &Gauges::Render, co_await leader->reporter.ReadGauges());
      while (rendered.wait_for(0s) != std::future_status::ready) co_await Sleep(loop_, 2ms);
      gauges = rendered.get();
    }
    co_return HttpResponse{.body = metrics_.Render() + gauges, .content_type = "text/plain; version=0.0.4"};
  }

  Task<ApiResponse> Forward(std::string address, std::string verb, std::string body) {
    if (!client_identity_) co_return ApiResponse{.body = "no certificate yet"};
    if (address != peer_address_) {
      auto connected = ConnectDirect(loop_, {.server = "https://" + address,
                                             .ca = client_identity_->ca,
                                             .tls_server_name = certificate_options_.hosts.front(),
                                             .client_certificate = client_identity_->certificate,
                                             .client_key = client_identity_->key});
      if (!connected) co_return ApiResponse{.body = connected.error()};
      peer_ = std::move(*connected);
      peer_address_ = address;
    }
    const std::shared_ptr<Transport> peer = peer_;
    Future<ApiResponse> reply;
    peer->Send({.method = "POST",
                .path = "/" + verb + "?forwarded",
                .body = std::move(body),
                .timeout = verb == "bind" ? 115s : 3s},
               reply.Resolver());
    // A paused leader never answers, so the call is given up as soon as there is another.
    Scope watchdog(loop_);
    watchdog.Spawn(AbandonWhenDeposed(address, reply.Resolver()));
    co_return co_await reply;
  }

  Task<> AbandonWhenDeposed(std::string address, std::function<void(ApiResponse)> abandon) {
    const Elector& elector = replica_->elector();
    while (!elector.leading() && (elector.leader_address() == address || elector.leader_address().empty()))
      co_await Sleep(loop_, 500ms);
    loop_.Post([abandon] { abandon({.body = "the leader has changed"}); });
  }

  EventLoop& loop_;
  const Settings& settings_;
  Api api_;
  Metrics metrics_;
  Admission admission_;
  std::unique_ptr<Outlook> outlook_;
  TokenAuthorizer authorizer_;
  CertificateOptions certificate_options_;
  std::optional<TlsIdentity> client_identity_;
  std::string peer_address_;
  std::shared_ptr<Transport> peer_;
  std::mutex unready_mutex_;
  std::string unready_ = "starting";  // Why, or empty if it is ready.
  bool stopping_ = false;
  std::optional<Replica> replica_;
  std::optional<Extender> extender_;
  std::optional<Crowding> crowding_;
  std::optional<Answerer> answerer_;
  std::vector<Subscription> subscriptions_;
  std::unique_ptr<HttpServer> health_;
  std::unique_ptr<HttpServer> webhook_;
  std::unique_ptr<HttpServer> extender_server_;
  Scope scope_;
};

// kube-scheduler's calls would end long naps, but for those after the last, which delay the end of a burst.
Batching BatchingFor(const Settings& settings) {
  return settings.scheduler == Settings::Scheduler::kKai ? Batching{2, 100ms} : Batching{6, 20ms};
}

}  // namespace

Result<> RunOperator(const Settings& settings, Connection connection) {
  EventLoop loop;
  std::vector<std::string> audiences = TokenAudiences(connection);
  const Result<std::unique_ptr<Transport>> transport =
      ConnectDirect(loop, std::move(connection), BatchingFor(settings));
  if (!transport) return Fail(transport);
  OperatorServer server(loop, **transport, settings, std::move(audiences));
  return server.Start().map([&loop] { loop.Run(); });
}

}  // namespace allot
