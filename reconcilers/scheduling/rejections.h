#pragma once

#include "reconcilers/node_backoff.h"

namespace allot {

// A kubelet that rejects a pod knows something that the ledger does not. The pod's controller makes another
// at once, which would go to the same node, so the node is left out for a while.
class Rejections {
 public:
  explicit Rejections(Context& context);

 private:
  NodeBackoff backoff_;
  Subscription subscription_;
};

}  // namespace allot
