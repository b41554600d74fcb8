#include "operator/runtime/http/direct_client.h"

#include <algorithm>
#include <boost/asio/write.hpp>

#include "operator/base/text.h"
#include "operator/runtime/http/http_client.h"
#include "operator/runtime/http/reply_reader.h"
#include "operator/runtime/http/trunk.h"

namespace allot {
namespace direct {

constexpr int kBusyFrom = 8;  // Calls under way.
constexpr std::chrono::microseconds kNoNap{};

// Sets the loop's nap from how many calls are under way, and how long they take.
class Load {
 public:
  Load(EventLoop& loop, Batching batching)
      : loop_(batching.longest_nap > 0s ? &loop : nullptr), batching_(batching) {}

  [[nodiscard]] bool busy() const { return calls_ >= kBusyFrom; }
  void Begin() { ++calls_; }

  void End(Inbox::Clock::duration took) {
    usual_ += (std::chrono::duration_cast<std::chrono::microseconds>(took) - usual_) / 8;
    --calls_;
    const auto nap =
        std::min<std::chrono::microseconds>(usual_ / batching_.naps_per_call, batching_.longest_nap);
    if (loop_ != nullptr) loop_->SetNap(busy() ? nap : kNoNap);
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

// One request and its reply, over HTTP/1.1 unless a trunk carries it. Only the operation that is under way
// keeps it alive.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  // A watch has no `load`.
  Exchange(std::shared_ptr<Pool> pool, std::shared_ptr<Load> load, std::shared_ptr<const ApiRequest> request,
           CredentialSource::Shared credential, std::shared_ptr<Inbox> inbox)
      : pool_(std::move(pool)),
        load_(std::move(load)),
        request_(std::move(request)),
        credential_(std::move(credential)),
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
    link_->Open([self = shared_from_this()](const Result<>& opened) {
      opened ? self->Write() : self->inbox_->Abort(opened.error());
    });
  }

  void Start(const std::shared_ptr<Trunk>& trunk) {
    const auto otherwise = [self = shared_from_this()] { self->Start(self->pool_->Take()); };
    stream_ = trunk->Submit({request_, inbox_, otherwise}, credential_->token);
    trunk_ = trunk;
  }

  void Cancel() {
    if (link_) link_->Close();
    if (const auto trunk = trunk_.lock()) trunk->Cancel(stream_);
  }

 private:
  void Write() {
    const std::string& token = credential_->token;
    output_ = fmt::format(
        "{} {}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: allot\r\nAccept: {}\r\n{}{}{}"
        "Content-Type: {}\r\nContent-Length: {}\r\n\r\n{}",
        request_->method, pool_->server.path, request_->path, pool_->authority, request_->accept,
        token.empty() ? "" : "Authorization: Bearer ", token, token.empty() ? "" : "\r\n",
        request_->content_type, request_->body.size(), request_->body);
    auto then = [self = shared_from_this()](Error error, std::size_t) {
      if (!self->link_->closed) error ? self->OnClosed(error) : self->Read();
    };
    link_->tls ? asio::async_write(*link_->tls, asio::buffer(output_), std::move(then))
               : asio::async_write(link_->socket, asio::buffer(output_), std::move(then));
  }

  void Read() {
    if (unparsed_ == link_->input.size())
      return inbox_->Abort(fmt::format("{} sent a header of over {} bytes", pool_->authority, kReadBytes));
    const auto room = asio::buffer(link_->input) + unparsed_;
    auto then = [self = shared_from_this()](Error error, std::size_t count) {
      if (!self->link_->closed) error ? self->OnClosed(error) : self->Parse(count);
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
    inbox_->Abort(pool_->broken);
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<Load> load_;
  const Inbox::Clock::time_point began_ = Inbox::Clock::now();
  const std::shared_ptr<const ApiRequest> request_;
  const CredentialSource::Shared credential_;
  const std::shared_ptr<Inbox> inbox_;
  ReplyReader reader_{*inbox_};
  std::unique_ptr<Link> link_;
  std::weak_ptr<Trunk> trunk_;
  Trunk::Stream stream_ = 0;
  std::string output_;
  std::size_t unparsed_ = 0;  // At the front of the link's input.
  bool heard_ = false;
};

// A watch has a connection to itself, so that a busy loop stalls it alone, and so has each of the first few
// calls, which is quickest. A burst's others share the trunk, which is cheapest.
class Client final : public HttpClient {
 public:
  Client(std::shared_ptr<Pool> pool, EventLoop& loop, Batching batching)
      : pool_(std::move(pool)), load_(std::make_shared<Load>(loop, batching)) {}

  ~Client() override {
    load_->Detach();
    if (trunk_) trunk_->Retire();
  }

  Cancel Start(std::shared_ptr<const ApiRequest> request, CredentialSource::Shared credential,
               std::shared_ptr<Inbox> inbox) override {
    if (const Result<> usable = pool_->Use(*credential); !usable) {
      inbox->Abort(usable.error());
      return nullptr;
    }
    const bool is_call = inbox->mode() == Inbox::Mode::kWhole;
    const bool shares = is_call && load_->busy() && EnsureTrunk();
    const auto exchange = std::make_shared<Exchange>(pool_, is_call ? load_ : nullptr, std::move(request),
                                                     std::move(credential), std::move(inbox));
    shares ? exchange->Start(trunk_) : exchange->Start(pool_->Take());
    return [weak = std::weak_ptr(exchange)] {
      if (const auto under_way = weak.lock()) under_way->Cancel();
    };
  }

 private:
  // Whether there is one with room.
  bool EnsureTrunk() {
    if (trunk_ && !trunk_->IsFit()) std::exchange(trunk_, nullptr)->Retire();
    if (!trunk_ && pool_->may_speak_http2) trunk_ = Trunk::Open(pool_);
    return trunk_ && !trunk_->IsFull();
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<Load> load_;
  std::shared_ptr<Trunk> trunk_;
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
