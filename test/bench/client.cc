#include "test/bench/client.h"

#include <atomic>
#include <future>
#include <stdexcept>

#include "test/kai/checked.h"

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

Watcher::Watcher(const LoopbackServer& api, const std::string& collection,
                 std::function<void(JsonView)> handler)
    : socket_(Socket::Dial(api.port, api.ca_file, 10min)) {
  if (socket_)
    socket_->Write(FrameRequest({.path = collection + "?watch=true&resourceVersion=0"}, api.token));
  const auto head = socket_ ? ReadHead(*socket_) : std::nullopt;
  if (!head || head->status != 200) throw std::runtime_error("cannot watch " + collection);
  thread_ = std::jthread([this, handler = std::move(handler)] {
    std::string buffer;
    for (auto chunk = ReadChunk(*socket_); chunk && !chunk->empty(); chunk = ReadChunk(*socket_)) {
      buffer += *chunk;
      for (std::size_t end = 0; (end = buffer.find('\n')) != std::string::npos; buffer.erase(0, end + 1))
        handler(JsonDocument(std::string_view(buffer).substr(0, end))["object"]);
    }
  });
}

}  // namespace allot::test
