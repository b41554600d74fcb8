#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "test/harness/cluster/http.h"

namespace allot::test {

// Stands between a client and the API server, and fails as networks do. Plain HTTP in, TLS out; the client's
// Authorization is passed on. Thread-safe.
//
// `plural` names a resource as its URL does ("pods"). `path_part` is any part of a path with its query.
// Empty matches everything, for these and for `method`.
class FaultProxy {
 public:
  enum class Loss { kCutConnection, kGatewayTimeout };

  [[nodiscard]] static Result<std::unique_ptr<FaultProxy>> Start(const LoopbackServer& api_server);

  [[nodiscard]] LoopbackServer endpoint() const { return {.port = listener_->port()}; }
  [[nodiscard]] std::string url() const { return endpoint().Url(); }

  // Each event is passed on this long after it came, on open watches too. Zero ends the delay.
  void DelayWatch(const std::string& plural, Duration delay);
  // Keeps events back, in order, until released.
  void BlockWatch(const std::string& plural = {});
  void ReleaseWatch(const std::string& plural = {});
  // Ends the open watches abruptly. Events that were kept back are lost.
  void CutWatches();

  // The next `count` such requests reach the server, but their replies do not come back.
  void DropReplies(std::string method, std::string path_part, int count, Loss loss = Loss::kCutConnection);
  // The next `count` such requests are answered with `status`, and do not reach the server.
  void FailRequests(std::string method, std::string path_part, int status, int count);
  // How many requests the two calls above have hit.
  [[nodiscard]] int faults_injected() const;

  // Ends every delay, block and fault.
  void Heal();

 private:
  struct Fault {
    std::string method;
    std::string path_part;
    int count;
    bool forward;
    int status;  // Zero cuts the connection.
  };

  explicit FaultProxy(LoopbackServer upstream) : upstream_(std::move(upstream)) {}

  // These return whether the client's connection can take another request.
  bool RelayRequest(Socket& client, std::unique_ptr<Socket>& server);
  bool RelayEvents(const std::string& plural, Socket& server, Socket& client);

  [[nodiscard]] std::optional<Fault> TakeFault(const HttpHead& request);
  [[nodiscard]] bool IsDue(const std::string& plural, Duration age) const;

  const LoopbackServer upstream_;
  mutable std::mutex mutex_;
  std::map<std::string, Duration> delays_;
  std::set<std::string> blocked_;
  std::list<Fault> faults_;
  std::set<const Socket*> watchers_;
  int faults_injected_ = 0;
  std::unique_ptr<Listener> listener_;  // Last, because its threads use the rest.
};

}  // namespace allot::test
