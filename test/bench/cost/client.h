#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "operator/base/json.h"
#include "test/harness/cluster/http.h"

// The benchmark's own light clients, which share no code with the transport under test.
namespace allot::test {

// One keep-alive connection, made again after a failure.
class KeepAlive {
 public:
  explicit KeepAlive(LoopbackServer server) : server_(std::move(server)) {}

  [[nodiscard]] ApiResponse Call(const ApiRequest& request);

 private:
  const LoopbackServer server_;
  std::unique_ptr<Socket> socket_;
};

// Makes the calls on 16 connections, and returns the bodies of the replies in order. A call that gets a 5xx
// is made again, since webhooks come and go; any other failure throws.
std::vector<std::string> CallMany(const LoopbackServer& server, const std::vector<ApiRequest>& requests);

// Shows the objects of a collection to `handler` as they change, on a thread of its own, until destroyed.
// The server drops a watch that falls behind; the handler then sees every object again.
class Watcher {
 public:
  Watcher(LoopbackServer api, std::string collection, std::function<void(JsonView)> handler);

 private:
  // Null on failure.
  [[nodiscard]] std::unique_ptr<Socket> Open() const;
  void Follow(const std::stop_token& stop, Socket& socket) const;

  const LoopbackServer api_;
  const std::string collection_;
  const std::function<void(JsonView)> handler_;
  std::jthread thread_;  // Last, because it uses the rest.
};

}  // namespace allot::test
