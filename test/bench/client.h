#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "crds/json/json.h"
#include "test/cluster/http.h"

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

// Shows each version of each object in a collection to `handler`, on a thread of its own, until destroyed.
class Watcher {
 public:
  Watcher(const LoopbackServer& api, const std::string& collection, std::function<void(JsonView)> handler);
  Watcher(const Watcher&) = delete;
  ~Watcher() { socket_->Cut(); }

 private:
  std::unique_ptr<Socket> socket_;
  std::jthread thread_;
};

}  // namespace allot::test
