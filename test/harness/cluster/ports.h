#pragma once

#include "operator/base/result.h"

namespace allot::test {

// A cluster's loopback ports: one block, below the range that outgoing connections use, so that a restarted
// process finds its port still free.
struct Ports {
  static constexpr int kMaxReplicas = 9;

  [[nodiscard]] static Result<Ports> FindFree(int replicas);

  [[nodiscard]] int etcd() const { return first; }
  [[nodiscard]] int etcd_peer() const { return first + 1; }
  [[nodiscard]] int api_server() const { return first + 2; }
  // A lone replica needs no balancer.
  [[nodiscard]] int service_webhook() const { return replicas > 1 ? first + 3 : webhook(0); }
  [[nodiscard]] int service_extender() const { return replicas > 1 ? first + 4 : extender(0); }
  [[nodiscard]] int webhook(int replica) const { return first + 5 + 3 * replica; }
  [[nodiscard]] int extender(int replica) const { return webhook(replica) + 1; }
  [[nodiscard]] int health(int replica) const { return webhook(replica) + 2; }

  int first = 0;
  int replicas = 0;
};

}  // namespace allot::test
