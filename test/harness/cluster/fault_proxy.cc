#include "test/harness/cluster/fault_proxy.h"

#include <algorithm>
#include <deque>

namespace allot::test {
namespace {

// Empty unless the request is a watch.
std::string WatchedPlural(std::string_view target) {
  if (target.find("watch=true") == std::string::npos && target.find("watch=1") == std::string::npos)
    return {};
  const std::string_view path = target.substr(0, target.find('?'));
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string InjectedReply(int status) {
  const std::string body = fmt::format(
      R"({{"kind":"Status","apiVersion":"v1","status":"Failure","message":"injected fault","code":{}}})",
      status);
  return fmt::format(
      "HTTP/1.1 {} Injected\r\nContent-Type: application/json\r\n{}Content-Length: {}\r\n\r\n{}", status,
      status == 429 ? "Retry-After: 1\r\n" : "", body.size(), body);
}

}  // namespace

Result<std::unique_ptr<FaultProxy>> FaultProxy::Start(const LoopbackServer& api_server) {
  std::unique_ptr<FaultProxy> proxy(new FaultProxy(api_server));
  auto listener = Listener::Start(0, [self = proxy.get()](Socket& client) {
    std::unique_ptr<Socket> server;
    while (self->RelayRequest(client, server)) {
    }
  });
  if (!listener) return Fail(listener);
  proxy->listener_ = std::move(*listener);
  return proxy;
}

void FaultProxy::DelayWatch(const std::string& plural, Duration delay) {
  const std::lock_guard lock(mutex_);
  delays_[plural] = delay;
}

void FaultProxy::BlockWatch(const std::string& plural) {
  const std::lock_guard lock(mutex_);
  blocked_.insert(plural);
}

void FaultProxy::ReleaseWatch(const std::string& plural) {
  const std::lock_guard lock(mutex_);
  std::erase_if(blocked_, [&](const std::string& blocked) { return plural.empty() || blocked == plural; });
}

void FaultProxy::CutWatches() {
  const std::lock_guard lock(mutex_);
  for (const Socket* watcher : watchers_) watcher->Cut();
}

void FaultProxy::DropReplies(std::string method, std::string path_part, int count, Loss loss) {
  const std::lock_guard lock(mutex_);
  faults_.push_back({.method = std::move(method),
                     .path_part = std::move(path_part),
                     .count = count,
                     .forward = true,
                     .status = loss == Loss::kGatewayTimeout ? 504 : 0});
}

void FaultProxy::FailRequests(std::string method, std::string path_part, int status, int count) {
  const std::lock_guard lock(mutex_);
  faults_.push_back({.method = std::move(method),
                     .path_part = std::move(path_part),
                     .count = count,
                     .forward = false,
                     .status = status});
}

int FaultProxy::faults_injected() const {
  const std::lock_guard lock(mutex_);
  return faults_injected_;
}

void FaultProxy::Heal() {
  const std::lock_guard lock(mutex_);
  delays_.clear();
  blocked_.clear();
  faults_.clear();
}

bool FaultProxy::RelayRequest(Socket& client, std::unique_ptr<Socket>& server) {
  const auto request = ReadHead(client);
  const auto body = request ? ReadBody(client, *request) : std::nullopt;
  if (!body) return false;
  const std::optional<Fault> fault = TakeFault(*request);
  const auto inject = [&] { return fault->status != 0 && client.Write(InjectedReply(fault->status)); };
  if (fault && !fault->forward) return inject();

  // An idle connection that can be read has been closed.
  if (!server || server->AwaitEither(*server, 0ms)) server = Socket::Dial(upstream_.port, upstream_.ca_file);
  if (!server || !server->Write(FrameMessage(*request, *body))) return false;
  const auto reply = ReadHead(*server);
  if (!reply) return false;

  const std::string plural = WatchedPlural(request->target);
  if (!plural.empty() && reply->status == 200 && reply->chunked) {
    if (fault) {
      server.reset();
      return inject();
    }
    std::unique_lock lock(mutex_);
    watchers_.insert(&client);
    lock.unlock();
    const bool ended_cleanly = client.Write(reply->text) && RelayEvents(plural, *server, client);
    lock.lock();
    watchers_.erase(&client);
    return ended_cleanly;
  }
  const auto content = ReadBody(*server, *reply);
  if (!content) return false;
  return fault ? inject() : client.Write(FrameMessage(*reply, *content));
}

bool FaultProxy::RelayEvents(const std::string& plural, Socket& server, Socket& client) {
  using Clock = std::chrono::steady_clock;
  struct Arrival {
    std::optional<std::string> chunk;  // Empty at a clean end; absent at a broken one.
    Clock::time_point time = Clock::now();
  };
  std::deque<Arrival> held;
  bool ended = false;
  while (true) {
    const Socket* ready = client.AwaitEither(ended ? client : server, held.empty() ? 1min : 5ms);
    if (ready == &client) return false;
    if (ready == &server) {
      const auto& chunk = held.emplace_back(Arrival{ReadChunk(server)}).chunk;
      ended = !chunk || chunk->empty();
    }
    while (!held.empty() && IsDue(plural, std::chrono::floor<Duration>(Clock::now() - held.front().time))) {
      const auto& chunk = held.front().chunk;
      if (!chunk || !client.Write(FrameChunk(*chunk))) return false;
      if (chunk->empty()) return true;
      held.pop_front();
    }
  }
}

std::optional<FaultProxy::Fault> FaultProxy::TakeFault(const HttpHead& request) {
  const std::lock_guard lock(mutex_);
  const auto fault = std::ranges::find_if(faults_, [&](const Fault& f) {
    return f.count > 0 && (f.method.empty() || f.method == request.method) &&
           request.target.find(f.path_part) != std::string::npos;
  });
  if (fault == faults_.end()) return std::nullopt;
  --fault->count;
  ++faults_injected_;
  return *fault;
}

bool FaultProxy::IsDue(const std::string& plural, Duration age) const {
  const std::lock_guard lock(mutex_);
  const auto holds = [&](const std::string& key) {
    return blocked_.contains(key) || (delays_.contains(key) && age < delays_.at(key));
  };
  return !holds(plural) && !holds("");
}

}  // namespace allot::test
