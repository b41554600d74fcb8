#pragma once

#include <deque>
#include <map>

#include "operator/codec/writes.h"
#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// The kubelet does not tell a device plugin which pod it is allocating for, so the vGPU plugins guess. They
// guess right only while one pod on the node has an unconsumed work list. This class keeps it so: binds take
// turns on each node, and what a dead pod leaves behind is cleared.
class VgpuNodes {
 public:
  // `on_turn` gets the key of a pod whose turn has come.
  VgpuNodes(Context& context, std::function<void(const std::string&)> on_turn);

  // Joins the node's line. True if the pod is first in it and the node is free.
  [[nodiscard]] bool TakeTurn(const std::string& node, const Meta& pod);
  [[nodiscard]] std::string FirstUid(const std::string& node) const { return lines_.at(node).front().uid; }
  // To be called once the pod is bound or fenced.
  void EndTurn(const std::string& node, const std::string& uid);
  // Takes HAMi's node lock, after the attempt has been written on the pod. False if someone else has it.
  Task<Result<bool>> Lock(std::string node, Meta pod);

  // What the plugin needs to find on the pod.
  void Describe(const Booking& booking, Annotations& annotations) const;

 private:
  Task<Reconciled> Reconcile(std::string node);
  Task<Result<>> ClearWorkList(PodPtr pod);
  Task<Result<>> ReleaseIfDead(NodePtr node);
  Task<Result<>> WriteLock(NodePtr node, std::optional<std::string> value);
  [[nodiscard]] bool Free(const std::string& node, const Meta& pod) const;
  [[nodiscard]] bool FirstInLine(const Node& node) const;

  Context& context_;
  const std::function<void(const std::string&)> on_turn_;
  Index<Pod> unconsumed_;  // By node.
  std::map<std::string, std::deque<Meta>> lines_;
  WorkQueue queue_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
