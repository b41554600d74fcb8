#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/node_backoff.h"

namespace allot {

// KAI's rule, so that either binder finds the other's. A pinned group is named without its node, so that it
// cannot be reserved on two at once.
[[nodiscard]] std::string ReservationName(std::string_view node, std::string_view group);

// Creates, opens and deletes reservation pods; docs/concepts/promises.md has the protocol. The cache only
// suggests that a group is idle. Cleanup raises its flag (the draining mark) and then reads the binders'
// (labels on pods), while a binder does the reverse, so at least one of them sees the other.
class Reservations {
 public:
  explicit Reservations(Context& context);

  // Whether the group is ready to be bound onto, or why it never will be. If it is neither, sets that going.
  [[nodiscard]] Result<bool> Ensure(const std::string& node, const std::string& group);
  // The binder's read, to be made after it has labelled the pod at `version`. Gives the GPU's UUID, or an
  // empty string if the reservation turns out not to be open.
  Task<Result<std::string>> Confirm(std::string node, std::string group, Version version);
  // The group may have lost its last tenant.
  void Review(const std::string& node, const std::string& group) { queue_.Add(KeyOf(node, group)); }
  // The binder's read for a pod of whole GPUs, to be made after its write at `version`: whether a reservation
  // still holds each of the node's GPUs that pods share.
  Task<Result<bool>> ConfirmHeld(std::string node, Version version);
  // The booking no longer fits. If that is because its new GPU is not what the node's labels say, the next
  // try should go elsewhere.
  void NoteMisfit(const Booking& booking);

  // How many groups wait for a worker to create or open their reservation.
  [[nodiscard]] std::size_t backlog() const { return queue_.hurried(); }

  // Creates a probe: a closed reservation for no pod, which shows what GPU the kubelet hands out next. The
  // caller has confirmed the Lease.
  Task<Result<>> Probe(std::string node);
  // While the result lives, the node's probes are not cleaned up.
  [[nodiscard]] std::shared_ptr<void> KeepProbes(const std::string& node);

 private:
  struct Birth {
    std::string uid;
    Instant began;
    std::string failure;
  };

  Task<Reconciled> Reconcile(std::string key);
  Task<Reconciled> Create(std::string node, std::string group);
  Task<Written> Submit(Meta node, std::string group);
  void DropStandIn(const Pod& reservation);
  Task<Reconciled> AwaitUuid(PodPtr reservation);
  Task<Reconciled> Open(PodPtr reservation);
  Task<Reconciled> Retire(PodPtr reservation);
  Task<Reconciled> Delete(Meta reservation);
  Task<Reconciled> ClearMark(Meta reservation);

  // Makes the cache show the group's pods and the node's as they were at `version`, or later.
  Task<Result<>> SeePodsAsOf(Version version, std::string node, std::string group);
  Task<Result<>> FenceMembers(std::string group);
  [[nodiscard]] std::string FreeName(const std::string& node, const std::string& group) const;
  [[nodiscard]] bool Kept(const Pod& reservation) const;
  [[nodiscard]] bool InUse(const Pod& reservation) const;
  void GiveUp(const std::string& node, const std::string& group, std::string why);
  Task<> SweepIdle();

  Context& context_;
  Index<Pod> members_;  // By group label.
  std::map<std::string, Birth> births_;
  std::map<std::string, PodPtr> submitting_;   // What stands in the ledger for each. Null once it is seen.
  std::multiset<std::string> keeping_probes_;  // Nodes.
  NodeBackoff backoff_;
  WorkQueue queue_;
  Subscription subscription_;
  Scope scope_;
};

}  // namespace allot
