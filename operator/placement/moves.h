#pragma once

#include "operator/placement/plan.h"

// A move is the eviction of a pod whose replacement has room held for it. That room is free at the time, so
// no move waits for another.
namespace allot {

// Until the replacement comes, the room is booked to a stand-in, for which no queue or namespace pays.
[[nodiscard]] Victim MoveTo(const PodPtr& pod, std::string node, std::vector<Grant> grants);
[[nodiscard]] std::string StandInUid(const Pod& pod);
// Whether a controller made `next` in the place of `moved`, or might as well have.
[[nodiscard]] bool Replaces(const Pod& next, const Pod& moved);

// Why the pod may not be moved now, to follow its name in a sentence. Empty if it may.
[[nodiscard]] std::string_view MoveObstacle(const Cluster& cluster, const Booking& booking, WallTime now);

// Whether the moves that have yet to be made are still allowed, and their rooms held and sound.
[[nodiscard]] bool MovesHold(Cluster& cluster, std::span<const Victim> moves, Packer& packer, WallTime now);

// The last hour's moves, which count against the rate limit.
class MoveLog {
 public:
  explicit MoveLog(int per_hour) : per_hour_(per_hour) {}

  void Note(WallTime evicted) { evictions_.push_back(evicted); }
  // How many more may be made, beyond those that are `planned`.
  [[nodiscard]] std::size_t Allowance(WallTime now, std::size_t planned = 0);

 private:
  const std::size_t per_hour_;
  std::vector<WallTime> evictions_;
};

// Supposes that the pod's replacement is on that node, if it fits there. Its labels and taints are not
// judged.
[[nodiscard]] std::optional<Victim> AssumeMove(Cluster& cluster, const PodPtr& pod, const std::string& node,
                                               const GpuVeto& veto, Packer& packer);

// Finds rooms for the replacements of some pods, within a bound on its steps.
class Rehousing {
 public:
  // `barred` are nodes, by NodeBook::index.
  Rehousing(Cluster& cluster, Packer& packer, std::span<const std::size_t> barred, std::int64_t steps)
      : cluster_(cluster), packer_(packer), barred_(barred), steps_(steps), steps_to_survey_(steps) {}

  // The pods must be in the ledger, which must be in a trial. The rooms stay there, charged to the pods'
  // queues, so that each replacement can start while the pod that it replaces is still terminating.
  [[nodiscard]] std::optional<std::vector<Victim>> Find(std::vector<PodPtr> pods, const GpuVeto& veto);
  // False if no pod of its kind has a place anywhere. Answers are remembered.
  [[nodiscard]] bool MightFind(const PodPtr& pod);

  // False once the steps are used up.
  bool Spend(std::int64_t steps) { return (steps_ -= steps) > 0; }

 private:
  using Kind = std::pair<std::size_t, decltype(BulkOf(Pod()))>;  // With a digest of what else matters.

  [[nodiscard]] PendingPod ReplacementOf(const Pod& pod) const;
  // A step is about a try on one node.
  [[nodiscard]] std::int64_t StepsToPlace() const { return 2 + std::ssize(cluster_.ledger.nodes()) / 100; }
  bool Extend(std::span<const PodPtr> pods, const GpuVeto& veto, std::vector<Victim>& moves);

  Cluster& cluster_;
  Packer& packer_;
  const std::span<const std::size_t> barred_;
  std::int64_t steps_;
  std::int64_t steps_to_survey_;  // For MightFind.
  std::map<Kind, bool> placeable_;
};

}  // namespace allot
