#include "operator/runtime/http/http_client.h"

#include <cpprest/http_client.h>
#include <cpprest/rawptrstream.h>
#include <pplx/threadpool.h>
#include <pthread.h>

#include <boost/asio/post.hpp>
#include <cstdlib>
#include <future>

#include "operator/base/digest.h"
#include "operator/base/process.h"
#include "operator/base/text.h"
#include "operator/runtime/http/client_tls.h"

#undef U  // cpprestsdk's macro for string literals.

namespace allot {
namespace {

namespace rest = web::http;

// One thread runs all of cpprestsdk, cancellations included, so nothing in this file needs a lock.
template <typename Work>
void OnNetworkThread(Work work) {
  boost::asio::post(crossplat::threadpool::shared_instance().service(), std::move(work));
}

// By default Linux switches to this thread for each small piece of work that the loop hands it. After this
// call, on a busy machine, the pieces gather while the loop runs on.
void WakeWithoutPreempting() {
  const sched_param none{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &none);  // A sandbox may refuse, which costs only CPU.
}

void PrepareCpprest() {
  static std::once_flag once;
  std::call_once(once, [] {
    // cpprestsdk parses the system's CAs for each new connection: 30 ms, for a store that we then replace.
    std::ignore = StartupEnvironment();
    setenv(X509_get_default_cert_file_env(), "/dev/null", 1);
    OPENSSL_init_ssl(0, nullptr);  // First, so that at exit it is torn down after the thread.
    crossplat::threadpool::initialize_with_threads(1);
    OnNetworkThread(WakeWithoutPreempting);
  });
}

// The stream that a reply's body is written to. Unlike cpprestsdk's own, it can pause the socket. The client
// only puts blocks; for all else this is an empty buffer.
class InboxBuffer final : public Concurrency::streams::details::basic_rawptr_buffer<std::uint8_t> {
 public:
  explicit InboxBuffer(std::shared_ptr<Inbox> inbox) : inbox_(std::move(inbox)) {}

 private:
  pplx::task<std::size_t> _putn(const std::uint8_t* bytes, std::size_t count) override {
    inbox_->Append({reinterpret_cast<const char*>(bytes), count});
    if (!inbox_->Backlogged()) return pplx::task_from_result(count);
    const pplx::task_completion_event<std::size_t> taken;
    inbox_->WhenTaken([taken, count] { taken.set(count); });
    return pplx::create_task(taken);
  }

  std::shared_ptr<Inbox> inbox_;
};

// Built from parts, because the resolver must get an IPv6 address without its brackets.
web::uri ToUri(const Endpoint& endpoint) {
  web::uri_builder uri;
  uri.set_scheme(endpoint.tls ? "https" : "http").set_host(endpoint.host).set_port(endpoint.port);
  return uri.set_path(endpoint.path).to_uri();
}

struct ProxyRoute {
  web::web_proxy proxy;
  std::string authorization;  // For each request, where there is no tunnel.
};

Result<ProxyRoute> ChooseProxy(const Connection& connection, const Endpoint& server) {
  const std::string url = ProxyFor(connection, server);
  if (url.empty()) return ProxyRoute{};
  const auto endpoint = ParseEndpoint(url, "http");
  if (!endpoint) return Fail("proxy: {}", endpoint.error());
  if (endpoint->tls) return Fail("proxy: only http:// is supported");
  ProxyRoute route{web::web_proxy(ToUri(*endpoint))};
  const std::string& info = endpoint->user_info;
  if (info.empty()) return route;

  const std::size_t colon = info.find(':');
  const std::string user = web::uri::decode(info.substr(0, colon));
  const std::string password = colon == std::string::npos ? "" : web::uri::decode(info.substr(colon + 1));
  // cpprestsdk leaks a string each time it uses the password, so it gets it only for opening tunnels.
  if (server.tls) {
    route.proxy.set_credentials({user, password});
  } else {
    route.authorization = "Basic " + Base64Encode(user + ":" + password);
  }
  return route;
}

// cpprestsdk's messages name the step that failed, but its error codes mislead.
std::string ExplainFailure(const std::string& step, const Endpoint& server, const ClientTls& tls) {
  const auto mentions = [&](std::string_view word) { return step.find(word) != std::string::npos; };
  const std::string where = server.Authority();
  if (mentions("proxy")) return fmt::format("cannot reach {} through the proxy: {}", where, step);
  if (mentions("resolving")) return fmt::format("cannot resolve the name {}", server.host);
  if (mentions("Failed to connect"))
    return fmt::format("cannot connect to {}: refused or unreachable", where);
  if (mentions("handshake")) return tls.HandshakeFailure(where);
  if (mentions("chunk") || mentions("body"))
    return fmt::format("the connection to {} broke in mid-transfer", where);
  if (mentions("status line")) return fmt::format("{} closed the connection without an HTTP reply", where);
  return fmt::format("the request to {} failed: {}", where, step);
}

std::optional<Duration> RetryAfter(const rest::http_headers& headers) {
  const auto header = headers.find("Retry-After");
  return header == headers.end() ? std::nullopt : ParseRetryAfter(header->second);
}

// The pool of connections to the server. After construction, it lives on the network thread.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(Connection connection, Endpoint server, ProxyRoute route)
      : connection_(std::move(connection)), server_(std::move(server)), route_(std::move(route)) {}

  ~Channel() {
    client_.reset();
    gone_.set_value();
  }

  std::future<void> Gone() { return gone_.get_future(); }

  // Another client certificate needs other connections.
  Result<> Use(const Credential& credential) {
    if (client_ && credential.certificate == certificate_) return {};
    const auto tls = MakeClientTls(connection_, server_, credential);
    if (!tls) return Fail(tls);
    rest::client::http_client_config config;
    config.set_max_redirects(0);  // It would take the token along.
    config.set_timeout(std::chrono::hours(1));
    config.set_proxy(route_.proxy);
    config.set_request_compressed_response(compress_);
    config.set_validate_certificates(!connection_.insecure);
    config.set_tlsext_sni_enabled(!connection_.tls_server_name.empty() || !ParseIp(server_.host));
    config.set_ssl_context_callback([tls = *tls](auto& context) {
      if (const Result<> applied = tls->Configure(context.native_handle()); !applied)
        throw std::runtime_error(applied.error());
    });
    client_.emplace(ToUri(server_), config);
    tls_ = *tls;
    certificate_ = credential.certificate;
    return {};
  }

  void Exchange(const ApiRequest& request, const Credential& credential, const std::shared_ptr<Inbox>& inbox,
                const pplx::cancellation_token& cancelled) {
    Guarded(*inbox, [&] {
      if (const auto usable = Use(credential); !usable) return inbox->Abort(usable.error());
      client_->request(Compose(request, credential, inbox), cancelled)
          .then([self = shared_from_this(), inbox](const Reply& head) { self->OnHead(head, inbox); });
    });
  }

 private:
  using Reply = pplx::task<rest::http_response>;

  // Every task must be asked for its exception: one that nobody saw ends the process.
  template <typename Step>
  void Guarded(Inbox& inbox, Step step) {
    try {
      step();
    } catch (const std::exception& error) {
      inbox.Abort(ExplainFailure(error.what(), server_, *tls_));
    }
  }

  void OnHead(const Reply& head, const std::shared_ptr<Inbox>& inbox) {
    Guarded(*inbox, [&] {
      const rest::http_response response = head.get();
      inbox->SetHead(response.status_code(), RetryAfter(response.headers()));
      response.content_ready().then([self = shared_from_this(), inbox](const Reply& whole) {
        self->Guarded(*inbox, [&] {
          whole.get();
          inbox->Finish();
        });
      });
    });
  }

  [[nodiscard]] rest::http_request Compose(const ApiRequest& request, const Credential& credential,
                                           const std::shared_ptr<Inbox>& inbox) const {
    rest::http_request message(request.method);
    message.set_request_uri(request.path);
    rest::http_headers& headers = message.headers();
    headers["Host"] = host_header_;
    headers["User-Agent"] = "allot";
    headers["Accept"] = request.accept;
    if (!route_.authorization.empty()) headers["Proxy-Authorization"] = route_.authorization;
    if (compress_) headers["Accept-Encoding"] = "gzip";
    if (!credential.token.empty()) headers["Authorization"] = "Bearer " + credential.token;
    for (const auto& [name, value] : connection_.headers) headers[name] = value;
    if (!request.body.empty()) message.set_body(request.body, request.content_type);
    message.set_response_stream(
        Concurrency::streams::streambuf<std::uint8_t>(std::make_shared<InboxBuffer>(inbox)));
    return message;
  }

  // cpprestsdk also sends this header as the TLS server name, where a port does not belong.
  [[nodiscard]] std::string HostHeader() const {
    if (!connection_.tls_server_name.empty()) return connection_.tls_server_name;
    return server_.tls && !ParseIp(server_.host) ? server_.host : server_.Authority();
  }

  const Connection connection_;
  const Endpoint server_;
  const ProxyRoute route_;
  const std::string host_header_ = HostHeader();
  const bool compress_ = !server_.IsLoopback();
  std::string certificate_;
  std::shared_ptr<ClientTls> tls_;
  std::optional<rest::client::http_client> client_;
  std::promise<void> gone_;
};

class CpprestClient final : public HttpClient {
 public:
  explicit CpprestClient(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  // Waits briefly for cancelled exchanges to wind down.
  ~CpprestClient() override {
    const std::future<void> gone = channel_->Gone();
    OnNetworkThread([channel = std::move(channel_)] {});
    gone.wait_for(1s);  // Name look-ups cannot be cancelled.
  }

  Cancel Start(std::shared_ptr<const ApiRequest> request, CredentialSource::Shared credential,
               std::shared_ptr<Inbox> inbox) override {
    const pplx::cancellation_token_source source;
    OnNetworkThread([channel = channel_, request = std::move(request), credential = std::move(credential),
                     inbox = std::move(inbox), cancelled = source.get_token()] {
      channel->Exchange(*request, *credential, inbox, cancelled);
    });
    return [source] { OnNetworkThread([source] { source.cancel(); }); };
  }

 private:
  std::shared_ptr<Channel> channel_;
};

}  // namespace

std::string ProxyFor(const Connection& connection, const Endpoint& server) {
  return connection.proxy_url.empty() ? ProxyFromEnvironment(server) : connection.proxy_url;
}

std::optional<Duration> ParseRetryAfter(std::string_view value) {
  const auto seconds = ParseInt(value);
  if (!seconds || *seconds < 0) return std::nullopt;
  return std::chrono::seconds(std::min<std::int64_t>(*seconds, 3600));
}

Result<std::unique_ptr<HttpClient>> MakeCpprestClient(const Connection& connection) {
  const auto server = ParseEndpoint(connection.server, "https");
  if (!server) return Fail("server {}: {}", Quote(connection.server), server.error());
  PrepareCpprest();
  try {
    const auto proxy = ChooseProxy(connection, *server);
    if (!proxy) return Fail(proxy);
    auto channel = std::make_shared<Channel>(connection, *server, *proxy);
    const auto usable =
        channel->Use({.certificate = connection.client_certificate, .key = connection.client_key});
    if (!usable) return Fail(usable);
    return std::make_unique<CpprestClient>(std::move(channel));
  } catch (const web::uri_exception&) {
    return Fail("the URL of the server {} or of its proxy is malformed", Quote(connection.server));
  }
}

}  // namespace allot
