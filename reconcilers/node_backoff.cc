#include "reconcilers/node_backoff.h"

namespace allot {

void NodeBackoff::Fail(const std::string& node) {
  Refuse(node, Backoff(context_.loop, ++failures_[node], 5s, longest_));
}

void NodeBackoff::Refuse(const std::string& node, Duration time) {
  ++running_[node];
  context_.ledger.SetRefuses(node, refusal_, true);
  scope_.Post(
      [this, node] {
        if (--running_[node] > 0) return;
        running_.erase(node);
        context_.ledger.SetRefuses(node, refusal_, false);
      },
      time);
}

}  // namespace allot
