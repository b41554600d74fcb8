#include "test/bench/cost/client.h"

#include <atomic>
#include <future>
#include <stdexcept>

#include "test/harness/cluster/checked.h"

namespace allot::test {

ApiResponse KeepAlive::Call(const ApiRequest& request) {
  if (!socket_) socket_ = Socket::Dial(server_.port, server_.ca_file, request.timeout);
  if (!socket_) return {.body = "cannot connect to " + server_.Url()};
  socket_->Write(FrameRequest(request, server_.token));
  const auto head = ReadHead(*socket_);
  auto body = head ? ReadBody(*socket_, *head) : std::nullopt;
  if (body) return {.status = head->status, .body = std::move(*body)};
  socket_.reset();
  return {.body = "no reply from " + server_.Url()};
}

std::vector<std::string> CallMany(const LoopbackServer& server, const std::vector<ApiRequest>& requests) {
  std::vector<std::string> bodies(requests.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(16);
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      KeepAlive connection(server);
      for (std::size_t i = next++; i < requests.size(); i = next++) {
        ApiResponse reply;
        Eventually([&] { return (reply = connection.Call(requests[i])).status < 500; });
        bodies[i] = Checked(std::move(reply));
      }
    });
  }
  for (auto& worker : workers) worker.get();
  return bodies;
}

Watcher::Watcher(LoopbackServer api, std::string collection, std::function<void(JsonView)> handler)
    : api_(std::move(api)), collection_(std::move(collection)), handler_(std::move(handler)) {
  std::unique_ptr<Socket> first = Open();
  if (!first) throw std::runtime_error("cannot watch " + collection_);
  thread_ = std::jthread([this, socket = std::move(first)](const std::stop_token& stop) mutable {
    for (; socket; socket = stop.stop_requested() ? nullptr : Open()) Follow(stop, *socket);
  });
}

std::unique_ptr<Socket> Watcher::Open() const {
  auto socket = Socket::Dial(api_.port, api_.ca_file, 10min);
  if (!socket) return nullptr;
  socket->Write(FrameRequest({.path = collection_ + "?watch=true&resourceVersion=0"}, api_.token));
  const auto head = ReadHead(*socket);
  return head && head->status == 200 ? std::move(socket) : nullptr;
}

void Watcher::Follow(const std::stop_token& stop, Socket& socket) const {
  const std::stop_callback cut(stop, [&socket] { socket.Cut(); });
  std::string buffer;
  for (auto chunk = ReadChunk(socket); chunk && !chunk->empty(); chunk = ReadChunk(socket)) {
    buffer += *chunk;
    for (std::size_t end = 0; (end = buffer.find('\n')) != std::string::npos; buffer.erase(0, end + 1))
      handler_(JsonDocument(std::string_view(buffer).substr(0, end))["object"]);
  }
}

}  // namespace allot::test
