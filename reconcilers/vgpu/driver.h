#pragma once

#include <deque>
#include <map>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/bindrequest/backend_driver.h"

namespace allot {

// The kubelet does not tell a device plugin which pod it is allocating for, so the vGPU plugins guess. They
// guess right only while one pod on the node has an unconsumed work list. This class keeps it so: binds take
// turns on each node, and what a dead pod leaves behind is cleared.
class VgpuDriver final : public BackendDriver {
 public:
  VgpuDriver(Context& context, Wake wake);

  [[nodiscard]] bool Serves(Backend backend) const override;
  // The turn has come once the pod is first in its node's line, and the node is free.
  [[nodiscard]] std::optional<std::string> TakeTurn(const Booking& booking) override;
  // Takes HAMi's node lock.
  Task<Step> Confirm(Booking& booking, Version flagged) override;
  void Describe(const Booking& booking, const BindRequest& request, Annotations& annotations) const override;
  void Release(const Booking& booking) override;

 private:
  // False if someone else has it.
  Task<Result<bool>> Lock(std::string node, Meta pod, Version flagged);
  Task<Reconciled> Reconcile(std::string node);
  Task<Result<>> ClearWorkList(PodPtr pod);
  Task<Result<>> ReleaseIfDead(NodePtr node);
  Task<Result<>> WriteLock(NodePtr node, std::optional<std::string> value);
  [[nodiscard]] bool Free(const std::string& node, const Meta& pod) const;
  [[nodiscard]] bool FirstInLine(const Node& node) const;

  Context& context_;
  const Wake wake_;
  Index<Pod> unconsumed_;  // By node.
  std::map<std::string, std::deque<Meta>> lines_;
  WorkQueue queue_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
