#include "operator/runtime/http/http_server.h"

#include <array>
#include <atomic>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <thread>
#include <unordered_set>

#include "operator/base/log.h"
#include "operator/base/text.h"
#include "operator/runtime/http/endpoint.h"
#include "operator/runtime/http/http2_wire.h"
#include "operator/runtime/http/http_wire.h"
#include "operator/runtime/pki/tls.h"

namespace allot {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using IoError = boost::system::error_code;
using IoClock = std::chrono::steady_clock;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

// What all of a server's threads share.
struct ServerState {
  const HttpServer::Options options;
  const HttpHandler handler;
  std::atomic<std::size_t> connections = 0;
  std::atomic<std::size_t> buffered_bytes = 0;
};

class HttpSession;

// One thread and its connections, which no other thread touches. A Responder may keep it past its server.
class HttpWorker : public std::enable_shared_from_this<HttpWorker> {
 public:
  explicit HttpWorker(ServerState& server) : server_(server) {
    SweepLater();
    thread_ = std::thread([this] { io_.run(); });
  }

  asio::io_context& io() { return io_; }
  ServerState& server() { return server_; }
  [[nodiscard]] bool draining() const { return draining_; }

  void Adopt(Socket socket, const std::shared_ptr<asio::ssl::context>& tls, bool over_limit);
  void Forget(const std::shared_ptr<HttpSession>& session);
  // Lets go of `token` when the last connection has closed.
  void Drain(Duration timeout, std::shared_ptr<void> token);
  // From another thread: closes every connection and ends the worker's thread.
  void Join();

 private:
  void SweepLater();
  void Sweep();

  ServerState& server_;
  asio::io_context io_{1};
  asio::steady_timer sweep_timer_{io_};
  std::unordered_set<std::shared_ptr<HttpSession>> sessions_;
  bool draining_ = false;
  bool stopping_ = false;
  IoClock::time_point cutoff_ = IoClock::time_point::max();
  std::vector<std::shared_ptr<void>> drain_tokens_;
  std::thread thread_;
};

// One connection: read a request, wait for its answer, write that, and again. Or, by HTTP/2, many at once.
class HttpSession : public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(HttpWorker& worker, Socket socket, bool over_limit)
      : worker_(worker),
        limits_(worker.server().options.limits),
        socket_(std::move(socket)),
        over_limit_(over_limit) {}

  void Start(asio::ssl::context* tls) {
    Allow(limits_.request_timeout);
    if (tls == nullptr) return Read();
    tls_.emplace(socket_, *tls);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](IoError error) { self->OnHandshake(error); });
  }

  void Answer(Http2Wire::Stream stream, HttpResponse response) {
    if (http2_) {
      http2_->Answer(stream, std::move(response));
      return Flush();
    }
    if (worker_.draining()) framing_.keep_alive = false;
    Allow(limits_.request_timeout);
    Write(FormatResponse(response, framing_),
          framing_.keep_alive ? &HttpSession::AwaitNext : &HttpSession::Close);
  }

  void Close() {
    if (!socket_.is_open()) return;
    IoError ignored;
    std::ignore = socket_.close(ignored);
    Charge(0);
    worker_.Forget(shared_from_this());
  }

  // Closes it once no request is under way.
  void Retire() {
    if (!http2_) return idle() ? Close() : void();
    http2_->GoAway();
    Flush();
  }

  // Between requests, with not even a byte of the next one waiting in the kernel.
  [[nodiscard]] bool idle() const {
    IoError ignored;
    return between_requests_ && socket_.available(ignored) == 0;
  }

  [[nodiscard]] IoClock::time_point deadline() const { return deadline_; }

 private:
  using Step = void (HttpSession::*)();
  static constexpr std::size_t kReadBytes = 16 << 10;

  void Allow(Duration time) { deadline_ = IoClock::now() + time; }

  void OnHandshake(IoError error) {
    if (error) {
      log::Debug("TLS handshake failed", {{"error", error.message()}});
      return Linger();  // Or a reset could overtake the alert that tells the client why.
    }
    if (const X509* peer = SSL_get0_peer_certificate(tls_->native_handle()))
      peer_name_ = openssl::CommonName(peer);
    const unsigned char* protocol = nullptr;
    unsigned int length = 0;
    SSL_get0_alpn_selected(tls_->native_handle(), &protocol, &length);
    if (length > 0) {
      if (over_limit_) return Close();
      http2_.emplace(limits_, std::bind_front(&HttpSession::Handle, this));
      Flush();
    }
    Read();
  }

  void ParseFrames(std::size_t count) {
    parsing_ = true;
    const bool sound = http2_->Feed({input_.data(), count}) && Charge(http2_->buffered_bytes());
    parsing_ = false;
    if (!sound) return Close();
    Flush();
    Read();
  }

  void Flush() {
    if (parsing_ || !output_.empty() || !socket_.is_open()) return;
    if (std::string frames = http2_->TakeOutput(); !frames.empty()) {
      Allow(limits_.request_timeout);
      return Write(std::move(frames), &HttpSession::Flush);
    }
    if (http2_->finished()) return Close();
    Allow(http2_->buffered_bytes() > 0 ? limits_.request_timeout : limits_.idle_timeout);
    if (http2_->answering()) deadline_ = IoClock::time_point::max();
  }

  void AwaitNext() {
    if (unparsed_ > 0) return Parse();
    between_requests_ = true;
    if (worker_.draining() && idle()) return Close();
    Allow(limits_.idle_timeout);
    Read();
  }

  void Read() {
    if (input_.size() < unparsed_ + kReadBytes) input_.resize(unparsed_ + kReadBytes);
    const auto room = asio::buffer(input_) + unparsed_;
    auto then = [self = shared_from_this()](IoError error, std::size_t count) { self->OnRead(error, count); };
    tls_ ? tls_->async_read_some(room, std::move(then)) : socket_.async_read_some(room, std::move(then));
  }

  void OnRead(IoError error, std::size_t count) {
    if (error || !socket_.is_open()) return Close();
    if (http2_) return ParseFrames(count);
    if (std::exchange(between_requests_, false)) Allow(limits_.request_timeout);
    unparsed_ += count;
    Parse();
  }

  void Parse() {
    if (over_limit_) return Refuse(PlainResponse(503, "the server has too many connections"));
    const std::size_t taken = reader_.Feed({input_.data(), unparsed_});
    unparsed_ -= taken;
    std::memmove(input_.data(), input_.data() + taken, unparsed_);
    if (reader_.refusal()) return Refuse(*reader_.refusal());
    if (reader_.done()) return Dispatch();
    if (!Charge(reader_.request().body.size())) {
      return Refuse(PlainResponse(503, "the server is reading too many large requests"));
    }
    if (reader_.TakeExpectation()) return Write("HTTP/1.1 100 Continue\r\n\r\n", &HttpSession::Read);
    Read();
  }

  // Sets this connection's share of the bytes in unfinished bodies. False if it grew past the limit.
  bool Charge(std::size_t bytes) {
    if (bytes == charged_) return true;
    const std::size_t change = bytes - std::exchange(charged_, bytes);  // Wraps around to subtract.
    return (worker_.server().buffered_bytes += change) <= limits_.buffered_bytes;
  }

  void Dispatch();
  void Handle(Http2Wire::Stream stream, HttpRequest request);

  void Refuse(const HttpResponse& response) {
    log::Debug("refused a request", {{"reason", Trim(response.body)}});
    Allow(limits_.request_timeout);
    Write(FormatResponse(response, {.keep_alive = false}), &HttpSession::Linger);
    reader_.Reset();
    Charge(0);
  }

  void Write(std::string bytes, Step next) {
    output_ = std::move(bytes);
    auto then = [self = shared_from_this(), next](IoError error, std::size_t) {
      std::string().swap(self->output_);
      std::invoke(error || !self->socket_.is_open() ? &HttpSession::Close : next, self);
    };
    const auto all = asio::buffer(output_);
    tls_ ? asio::async_write(*tls_, all, std::move(then)) : asio::async_write(socket_, all, std::move(then));
  }

  // Closing with bytes unread sends a reset, and the client may then never see why it was refused.
  void Linger() {
    IoError ignored;
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
    Allow(std::min<Duration>(limits_.request_timeout, 2s));
    input_.resize(kReadBytes);
    Discard();
  }

  void Discard() {
    socket_.async_read_some(asio::buffer(input_), [self = shared_from_this()](IoError error, std::size_t) {
      error ? self->Close() : self->Discard();
    });
  }

  HttpWorker& worker_;
  const HttpLimits& limits_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  const bool over_limit_;
  std::string peer_name_;
  IoClock::time_point deadline_;  // Checked by the worker's sweep, so moving it costs no system call.
  bool between_requests_ = false;

  std::vector<char> input_;
  std::size_t unparsed_ = 0;  // At the front of `input_`.
  RequestReader reader_{limits_};
  std::size_t charged_ = 0;
  Framing framing_;
  std::string output_;
  std::optional<Http2Wire> http2_;
  bool parsing_ = false;  // A handler may answer at once, and nghttp2 cannot write while it reads.
};

// What the copies of one Responder share.
class PendingAnswer {
 public:
  PendingAnswer(std::shared_ptr<HttpWorker> worker, std::weak_ptr<HttpSession> session,
                Http2Wire::Stream stream)
      : worker_(std::move(worker)), session_(std::move(session)), stream_(stream) {}
  PendingAnswer(const PendingAnswer&) = delete;

  ~PendingAnswer() {
    if (!sent_.test()) Send(PlainResponse(503, "the request was dropped"));
  }

  void Send(HttpResponse response) {
    if (sent_.test_and_set()) return;
    asio::dispatch(worker_->io(),
                   [weak = session_, stream = stream_, response = std::move(response)]() mutable {
                     if (const auto session = weak.lock()) session->Answer(stream, std::move(response));
                   });
  }

 private:
  std::shared_ptr<HttpWorker> worker_;
  std::weak_ptr<HttpSession> session_;
  Http2Wire::Stream stream_;
  std::atomic_flag sent_;
};

void HttpSession::Dispatch() {
  HttpRequest request = std::move(reader_.request());
  framing_ = {.keep_alive = reader_.keep_alive(), .head_only = request.method == "HEAD"};
  reader_.Reset();
  Charge(0);
  deadline_ = IoClock::time_point::max();
  Handle(0, std::move(request));
}

void HttpSession::Handle(Http2Wire::Stream stream, HttpRequest request) {
  request.peer_name = peer_name_;
  auto answer = std::make_shared<PendingAnswer>(worker_.shared_from_this(), weak_from_this(), stream);
  worker_.server().handler(std::move(request), [answer = std::move(answer)](HttpResponse response) {
    answer->Send(std::move(response));
  });
}

void HttpWorker::Adopt(Socket socket, const std::shared_ptr<asio::ssl::context>& tls, bool over_limit) {
  IoError ignored;
  std::ignore = socket.set_option(tcp::no_delay(true), ignored);
  const auto session = std::make_shared<HttpSession>(*this, std::move(socket), over_limit);
  sessions_.insert(session);
  session->Start(tls.get());
}

void HttpWorker::Forget(const std::shared_ptr<HttpSession>& session) {
  --server_.connections;
  sessions_.erase(session);
  if (sessions_.empty()) drain_tokens_.clear();
}

void HttpWorker::Drain(Duration timeout, std::shared_ptr<void> token) {
  draining_ = true;
  cutoff_ = std::min(cutoff_, IoClock::now() + timeout);
  if (!sessions_.empty()) drain_tokens_.push_back(std::move(token));
  sweep_timer_.cancel();
}

void HttpWorker::Join() {
  asio::post(io_, [this] {
    stopping_ = true;
    Drain(0s, nullptr);
  });
  thread_.join();
}

void HttpWorker::SweepLater() {
  const HttpLimits& limits = server_.options.limits;
  const Duration period =
      std::clamp<Duration>(std::min(limits.request_timeout, limits.idle_timeout) / 4, 1ms, 1s);
  sweep_timer_.expires_at(
      std::min(IoClock::now() + period, sessions_.empty() ? IoClock::time_point::max() : cutoff_));
  sweep_timer_.async_wait([this](IoError) {
    Sweep();
    if (!stopping_) SweepLater();
  });
}

void HttpWorker::Sweep() {
  const auto now = IoClock::now();
  for (const auto& session : std::vector(sessions_.begin(), sessions_.end())) {
    if (now >= std::min(session->deadline(), cutoff_)) session->Close();
    if (draining_) session->Retire();
  }
}

int ChooseHttp2(SSL*, const unsigned char** chosen, unsigned char* length, const unsigned char* offered,
                unsigned int size, void*) {
  static constexpr std::array<unsigned char, 3> kH2{2, 'h', '2'};
  const int found = SSL_select_next_proto(const_cast<unsigned char**>(chosen), length, kH2.data(), kH2.size(),
                                          offered, size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

Result<std::shared_ptr<asio::ssl::context>> ServerContext(const TlsIdentity& identity, bool mutual) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX* const native = context->native_handle();
  TlsSettings settings;
  Result<> valid = settings.Present(identity.certificate, identity.key);
  if (valid && mutual) valid = settings.Trust(identity.ca);
  if (valid) valid = settings.ApplyTo(native);
  if (!valid) return Fail(valid);
  if (mutual) SSL_CTX_set_verify(native, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // kube-scheduler keeps two idle connections, so by HTTP/1.1 a burst costs a handshake for each bind call.
  if (mutual) SSL_CTX_set_alpn_select_cb(native, &ChooseHttp2, nullptr);
  // No resumption: every connection proves itself against the present CA.
  SSL_CTX_set_options(native, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(native, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(native, 0);
  return context;
}

// Accepts on the first worker's thread, and deals connections out to all workers in turn.
class AsioHttpServer final : public HttpServer {
 public:
  AsioHttpServer(Options options, HttpHandler handler)
      : state_{std::move(options), std::move(handler)},
        workers_{std::make_shared<HttpWorker>(state_)},
        acceptor_(workers_.front()->io()),
        retry_timer_(workers_.front()->io()) {
    while (std::ssize(workers_) < state_.options.threads)
      workers_.push_back(std::make_shared<HttpWorker>(state_));
  }

  ~AsioHttpServer() override {
    asio::post(acceptor_.get_executor(), [this] { StopAccepting(); });
    for (const auto& worker : workers_) worker->Join();
  }

  Result<> Listen(const HostPort& address) {
    try {
      Bind(address);
    } catch (const boost::system::system_error& error) {
      return Fail("cannot listen on {}: {}", state_.options.address, error.code().message());
    }
    asio::post(acceptor_.get_executor(), [this] { Accept(); });
    return {};
  }

  [[nodiscard]] int port() const override { return port_; }

  Result<> SetIdentity(const TlsIdentity& identity) override {
    auto context = ServerContext(identity, state_.options.security == Security::kMutualTls);
    if (!context) return Fail(context);
    asio::post(acceptor_.get_executor(), [this, tls = *std::move(context)] { tls_ = tls; });
    return {};
  }

  void Drain(Duration timeout, std::function<void()> done) override {
    asio::post(acceptor_.get_executor(), [this, timeout, done = std::move(done)] {
      StopAccepting();
      const std::shared_ptr<void> token(nullptr, [done](void*) { done(); });
      for (const auto& worker : workers_) {
        asio::post(worker->io(), [&worker, timeout, token] { worker->Drain(timeout, token); });
      }
    });
  }

 private:
  // Connections over the limit that may wait for their 503. Any more are just closed.
  static constexpr std::size_t kRefusalSlots = 64;

  void Bind(const HostPort& address) {
    tcp::endpoint endpoint(tcp::v6(), *address.port);
    if (!address.host.empty()) {
      endpoint.address(asio::ip::make_address(address.host == "localhost" ? "127.0.0.1" : address.host));
    } else if (IoError no_ipv6; acceptor_.open(tcp::v6(), no_ipv6)) {
      endpoint.address(asio::ip::address_v4::any());
    } else {
      acceptor_.set_option(asio::ip::v6_only(false));
    }
    if (!acceptor_.is_open()) acceptor_.open(endpoint.protocol());
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    acceptor_.bind(endpoint);
    acceptor_.listen();
    port_ = acceptor_.local_endpoint().port();
  }

  void Accept() {
    HttpWorker& worker = *workers_[accepted_++ % workers_.size()];
    acceptor_.async_accept(worker.io(), [this, &worker](IoError error, Socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) return AcceptLater(error);
      HandOver(worker, std::move(socket));
      Accept();
    });
  }

  // Out of descriptors, most likely; trying again at once would spin.
  void AcceptLater(IoError error) {
    log::Warning("cannot accept a connection", {{"error", error.message()}});
    retry_timer_.expires_after(250ms);
    retry_timer_.async_wait([this](IoError) { Accept(); });
  }

  void StopAccepting() {
    IoError ignored;
    std::ignore = acceptor_.close(ignored);
    retry_timer_.cancel();
  }

  void HandOver(HttpWorker& worker, Socket socket) {
    const std::size_t limit = state_.options.limits.connections;
    const bool plain = state_.options.security == Security::kPlain;
    const auto tls = plain ? nullptr : tls_;
    if ((!plain && !tls) || state_.connections >= limit + kRefusalSlots) return;
    const bool over_limit = ++state_.connections > limit;
    asio::dispatch(worker.io(), [&worker, socket = std::move(socket), tls, over_limit]() mutable {
      worker.Adopt(std::move(socket), tls, over_limit);
    });
  }

  ServerState state_;
  std::vector<std::shared_ptr<HttpWorker>> workers_;
  tcp::acceptor acceptor_;
  asio::steady_timer retry_timer_;
  std::size_t accepted_ = 0;
  int port_ = 0;
  std::shared_ptr<asio::ssl::context> tls_;  // Only the accepting thread touches it.
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(Options options, HttpHandler handler) {
  const auto address = ParseHostPort(options.address);
  if (!address || !address->port)
    return Fail("cannot listen on {}: write host:port or :port", Quote(options.address));
  auto server = std::make_unique<AsioHttpServer>(std::move(options), std::move(handler));
  if (const auto listening = server->Listen(*address); !listening) return Fail(listening);
  return server;
}

}  // namespace allot
