#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "test/harness/cluster/socket.h"

namespace allot::test {

// Stands in for one port of a Service. New connections go in turn to the replicas whose /readyz says yes.
// A replica that stops answering loses its connections too, as one on a dead node would.
class Balancer {
 public:
  struct Target {
    int port;
    int health_port;
  };

  [[nodiscard]] static Result<std::unique_ptr<Balancer>> Start(int port, const std::vector<Target>& targets);

  [[nodiscard]] int port() const { return listener_->port(); }

 private:
  enum class Health { kReady, kUnready, kSilent };
  struct Replica {
    Target target{};
    std::atomic<Health> health = Health::kUnready;
    std::jthread prober;
  };

  [[nodiscard]] static Health Probe(int health_port);
  void Serve(Socket& client);

  std::deque<Replica> replicas_;
  std::atomic<std::size_t> turn_ = 0;
  std::unique_ptr<Listener> listener_;  // Last, because its threads use the rest.
};

}  // namespace allot::test
