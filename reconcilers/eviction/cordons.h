#pragma once

#include <string>
#include <vector>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// Announces the GPUs that an administrator cordons or opens, and evicts the shares from those that are to be
// drained. To the ledger a drain is just a cordon, which is what keeps their replacements off.
class Cordons {
 public:
  explicit Cordons(Context& context);

 private:
  void Announce(const Node* before, const Node& after);
  Task<Reconciled> Reconcile(std::string node);
  Task<Result<>> ReadDrains(std::string node, std::vector<std::string>& drained);
  // On those of the named GPUs that are cordoned. A share whose BindRequest is open is among them.
  [[nodiscard]] std::vector<const Booking*> SharesOn(const std::string& node,
                                                     const std::vector<std::string>& gpus) const;

  Context& context_;
  WorkQueue queue_;
  Subscription subscription_;
};

}  // namespace allot
