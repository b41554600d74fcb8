#pragma once

#include <limits>
#include <memory>
#include <span>

#include "operator/ledger/ledger.h"
#include "operator/placement/reason.h"

namespace allot {

inline constexpr double kNoRoom = std::numeric_limits<double>::infinity();

// Memory that a pod would take on one of a node's GPUs.
struct Pick {
  const Gpu* gpu = nullptr;  // Null for a whole GPU that would become a new group.
  const Device* device = nullptr;
  GpuMemory memory = 0;
};

// What can be told about a pod on a node without trying it there.
struct Floor {
  double cost = 0;                // NodeCost will not be below this. kNoRoom if the pod cannot fit.
  std::optional<Reason> refusal;  // Why it cannot, where that is plain.
};

// Ranks the places that fit. It never decides that one does. It remembers nodes by index and revision, so
// each ledger needs a packer of its own.
class Packer {
 public:
  explicit Packer(Policy policy);
  Packer(Packer&&) noexcept;
  Packer& operator=(Packer&&) noexcept;
  ~Packer();

  // Tells the packer that such a pod has arrived.
  void Learn(const Pod& pod);
  // Lets what has been learned take effect, if enough of it is new. Costs from before and after do not
  // compare.
  void Survey(const Ledger& ledger);

  // Whether the pod is to go to the emptiest node.
  [[nodiscard]] bool Spreads(const Pod& pod) const;

  // Lower is better. GpuCost compares the GPUs of one node; NodeCost compares nodes, given all the picks.
  [[nodiscard]] double GpuCost(const NodeBook& book, const Pod& pod, const Pick& pick);
  [[nodiscard]] double NodeCost(const NodeBook& book, const Pod& pod, std::span<const Pick> picks);

  // By NodeBook::index. Far cheaper than trying the nodes. Valid until the next call.
  [[nodiscard]] std::span<const Floor> CostFloors(const Ledger& ledger, const Pod& pod);
  // True only if the node has shared GPUs, and none has that much memory free.
  [[nodiscard]] bool ExceedsEveryGap(const NodeBook& book, Share share);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace allot
