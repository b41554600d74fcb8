#pragma once

#include <vector>

#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

// Takes Allot out of a local cluster and puts it back: its process, its webhooks and its guards. What is left
// in between (accounts, CRDs, reservations) does nothing by itself. Failures throw.
class AllotRelease {
 public:
  // Allot must be installed, and nothing else that has webhooks.
  explicit AllotRelease(const LocalCluster& cluster);

  void Uninstall() const;
  // Like Helm, registers the webhooks before anything serves them. Returns once the operator is ready.
  void Install() const;

 private:
  struct Hook {
    std::string collection;
    std::string name;
    std::string json;
  };

  const LocalCluster& cluster_;
  std::vector<Hook> hooks_;
};

}  // namespace allot::test
