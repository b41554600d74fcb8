#include "operator/runtime/http/direct_client.h"

#include <algorithm>
#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <deque>

#include "operator/base/text.h"
#include "operator/runtime/http/client_tls.h"
#include "operator/runtime/http/http_client.h"
#include "operator/runtime/http/reply_reader.h"

namespace allot {
namespace direct {

namespace asio = boost::asio;
using asio::ip::tcp;
using Error = boost::system::error_code;

// A load balancer may drop a quiet connection and tell neither end.
constexpr Duration kLongestIdle = 30s;
constexpr std::size_t kMostIdle = 80;
constexpr int kBusyFrom = 8;  // Calls under way.
constexpr std::chrono::microseconds kNoNap{};
constexpr std::size_t kReadBytes = 16 << 10;

// The TLS context for one client certificate.
struct Identity {
  std::shared_ptr<ClientTls> tls;
  std::string certificate;
  asio::ssl::context context{asio::ssl::context::tls_client};
};

// One connection.
struct Link {
  using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

  Link(asio::io_context& io, std::shared_ptr<Identity> identity)
      : identity(std::move(identity)), socket(io) {}

  const std::shared_ptr<Identity> identity;
  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> tls;
  std::vector<char> input = std::vector<char>(kReadBytes);
  std::optional<Inbox::Clock::time_point> idle_since;  // Nothing if it is new.
};

// The server, and the connections to it that are not in use.
class Pool {
 public:
  Pool(asio::io_context& io, Connection connection, Endpoint server)
      : io(io), connection(std::move(connection)), server(std::move(server)) {}

  // Another client certificate needs other connections.
  Result<> Use(const Credential& credential) {
    if (identity_ && credential.certificate == identity_->certificate) return {};
    auto tls = MakeClientTls(connection, server, credential);
    if (!tls) return Fail(tls);
    const auto identity = std::make_shared<Identity>(*std::move(tls), credential.certificate);
    if (Result<> applied = identity->tls->Configure(identity->context.native_handle()); !applied)
      return applied;
    identity_ = identity;
    idle_.clear();
    return {};
  }

  std::unique_ptr<Link> Fresh() { return std::make_unique<Link>(io, identity_); }

  std::unique_ptr<Link> Take() {
    while (!idle_.empty() && Inbox::Clock::now() - *idle_.front()->idle_since > kLongestIdle)
      idle_.pop_front();
    if (idle_.empty()) return Fresh();
    std::unique_ptr<Link> link = std::move(idle_.back());
    idle_.pop_back();
    return link;
  }

  void Give(std::unique_ptr<Link> link) {
    if (link->identity != identity_ || idle_.size() == kMostIdle) return;
    link->idle_since = Inbox::Clock::now();
    idle_.push_back(std::move(link));
  }

  asio::io_context& io;
  const Connection connection;
  const Endpoint server;
  const std::string authority = server.Authority();

 private:
  std::shared_ptr<Identity> identity_;
  std::deque<std::unique_ptr<Link>> idle_;  // The oldest first.
};

// Sets the loop's nap from how many calls are under way, and how long they take.
class Load {
 public:
  Load(EventLoop& loop, Batching batching)
      : loop_(batching.longest_nap > 0s ? &loop : nullptr), batching_(batching) {}

  void Begin() { ++calls_; }

  void End(Inbox::Clock::duration took) {
    usual_ += (std::chrono::duration_cast<std::chrono::microseconds>(took) - usual_) / 8;
    --calls_;
    const auto nap =
        std::min<std::chrono::microseconds>(usual_ / batching_.naps_per_call, batching_.longest_nap);
    if (loop_ != nullptr) loop_->SetNap(calls_ >= kBusyFrom ? nap : kNoNap);
  }

  // Exchanges may outlive the client, and end with the loop.
  void Detach() {
    if (loop_ != nullptr) std::exchange(loop_, nullptr)->SetNap(kNoNap);
  }

 private:
  EventLoop* loop_;
  const Batching batching_;
  int calls_ = 0;
  std::chrono::microseconds usual_{};
};

// One request and its reply. Only the operation that is under way keeps it alive.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  // A watch has no `load`.
  Exchange(std::shared_ptr<Pool> pool, std::shared_ptr<Load> load, std::string request,
           std::shared_ptr<Inbox> inbox)
      : pool_(std::move(pool)),
        load_(std::move(load)),
        request_(std::move(request)),
        inbox_(std::move(inbox)) {
    if (load_) load_->Begin();
  }
  Exchange(const Exchange&) = delete;

  ~Exchange() {
    if (load_) load_->End(Inbox::Clock::now() - began_);
  }

  void Start(std::unique_ptr<Link> link) {
    link_ = std::move(link);
    if (link_->idle_since) return Write();
    resolver_.emplace(pool_->io).async_resolve(
        pool_->server.host, std::to_string(pool_->server.port), tcp::resolver::numeric_service,
        [self = shared_from_this()](Error error, const tcp::resolver::results_type& addresses) {
          if (!self->cancelled_) self->Dial(error, addresses);
        });
  }

  void Cancel() {
    cancelled_ = true;
    Error ignored;
    if (link_) std::ignore = link_->socket.close(ignored);
  }

 private:
  auto Then(void (Exchange::*step)(Error)) {
    return [self = shared_from_this(), step](Error error, const auto&...) {
      if (!self->cancelled_) std::invoke(step, self, error);
    };
  }

  void Dial(Error error, const tcp::resolver::results_type& addresses) {
    if (error) return inbox_->Abort(fmt::format("cannot resolve the name {}", pool_->server.host));
    asio::async_connect(link_->socket, addresses, Then(&Exchange::OnConnected));
  }

  void OnConnected(Error error) {
    if (error)
      return inbox_->Abort(fmt::format("cannot connect to {}: {}", pool_->authority, error.message()));
    std::ignore = link_->socket.set_option(tcp::no_delay(true), error);
    if (!pool_->server.tls) return Write();
    link_->tls.emplace(link_->socket, link_->identity->context);
    const std::string& given = pool_->connection.tls_server_name;
    if (const std::string& name = given.empty() ? pool_->server.host : given; !ParseIp(name))
      SSL_set_tlsext_host_name(link_->tls->native_handle(), name.c_str());
    link_->tls->async_handshake(asio::ssl::stream_base::client, Then(&Exchange::OnSecured));
  }

  void OnSecured(Error error) {
    error ? inbox_->Abort(link_->identity->tls->HandshakeFailure(pool_->authority)) : Write();
  }

  void Write() {
    const auto all = asio::buffer(request_);
    link_->tls ? asio::async_write(*link_->tls, all, Then(&Exchange::OnWritten))
               : asio::async_write(link_->socket, all, Then(&Exchange::OnWritten));
  }

  void OnWritten(Error error) { error ? OnClosed(error) : Read(); }

  void Read() {
    if (unparsed_ == link_->input.size())
      return inbox_->Abort(fmt::format("{} sent a header of over {} bytes", pool_->authority, kReadBytes));
    const auto room = asio::buffer(link_->input) + unparsed_;
    auto then = [self = shared_from_this()](Error error, std::size_t count) {
      if (!self->cancelled_) error ? self->OnClosed(error) : self->Parse(count);
    };
    link_->tls ? link_->tls->async_read_some(room, std::move(then))
               : link_->socket.async_read_some(room, std::move(then));
  }

  // The inbox hands lines to the loop before the next read is served, so a busy loop stalls the server.
  void Parse(std::size_t count) {
    heard_ = true;
    char* const input = link_->input.data();
    const Result<std::size_t> taken = reader_.Feed({input, unparsed_ += count});
    if (!taken)
      return inbox_->Abort(fmt::format("{} sent no valid HTTP: {}", pool_->authority, taken.error()));
    std::memmove(input, input + *taken, unparsed_ -= *taken);
    if (!reader_.done()) return Read();
    if (reader_.keep_alive() && unparsed_ == 0) pool_->Give(std::move(link_));
    inbox_->Finish();
  }

  void OnClosed(Error error) {
    if (!heard_ && link_->idle_since) return Start(pool_->Fresh());
    if (!heard_)
      return inbox_->Abort(fmt::format("{} closed the connection without an HTTP reply", pool_->authority));
    if (error == asio::error::eof && reader_.EndsAtClose()) return inbox_->Finish();
    inbox_->Abort(fmt::format("the connection to {} broke in mid-transfer", pool_->authority));
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<Load> load_;
  const Inbox::Clock::time_point began_ = Inbox::Clock::now();
  const std::string request_;
  const std::shared_ptr<Inbox> inbox_;
  ReplyReader reader_{*inbox_};
  std::unique_ptr<Link> link_;
  std::optional<tcp::resolver> resolver_;
  std::size_t unparsed_ = 0;  // At the front of the link's input.
  bool heard_ = false;
  bool cancelled_ = false;
};

class Client final : public HttpClient {
 public:
  Client(std::shared_ptr<Pool> pool, EventLoop& loop, Batching batching)
      : pool_(std::move(pool)), load_(std::make_shared<Load>(loop, batching)) {}
  ~Client() override { load_->Detach(); }

  Cancel Start(std::shared_ptr<const ApiRequest> request, CredentialSource::Shared credential,
               std::shared_ptr<Inbox> inbox) override {
    if (const Result<> usable = pool_->Use(*credential); !usable) {
      inbox->Abort(usable.error());
      return nullptr;
    }
    std::shared_ptr<Load> load = inbox->mode() == Inbox::Mode::kWhole ? load_ : nullptr;
    const auto exchange = std::make_shared<Exchange>(pool_, std::move(load),
                                                     Compose(*request, credential->token), std::move(inbox));
    exchange->Start(pool_->Take());
    return [weak = std::weak_ptr(exchange)] {
      if (const auto under_way = weak.lock()) under_way->Cancel();
    };
  }

 private:
  [[nodiscard]] std::string Compose(const ApiRequest& request, const std::string& token) const {
    return fmt::format(
        "{} {}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: allot\r\nAccept: {}\r\n{}{}{}"
        "Content-Type: {}\r\nContent-Length: {}\r\n\r\n{}",
        request.method, pool_->server.path, request.path, pool_->authority, request.accept,
        token.empty() ? "" : "Authorization: Bearer ", token, token.empty() ? "" : "\r\n",
        request.content_type, request.body.size(), request.body);
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<Load> load_;
};

}  // namespace direct

Result<std::unique_ptr<Transport>> ConnectDirect(EventLoop& loop, Connection connection, Batching batching) {
  const Result<Endpoint> server = ParseEndpoint(connection.server, "https");
  if (!server) return Fail("server {}: {}", Quote(connection.server), server.error());
  if (!ProxyFor(connection, *server).empty() || !connection.headers.empty())
    return Connect(loop, std::move(connection));
  if (std::ranges::any_of(server->path, [](char c) { return c <= ' ' || c > '~'; }))
    return Fail("the URL of the server {} is malformed", Quote(connection.server));
  const auto pool = std::make_shared<direct::Pool>(loop.io(), connection, *server);
  const Result<> usable =
      pool->Use({.certificate = connection.client_certificate, .key = connection.client_key});
  if (!usable) return Fail(usable);
  return TransportOver(loop, std::move(connection), std::make_unique<direct::Client>(pool, loop, batching));
}

}  // namespace allot
