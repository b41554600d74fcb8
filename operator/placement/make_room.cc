#include "operator/placement/make_room.h"

#include "operator/placement/move_plan.h"
#include "operator/placement/reclaim.h"

namespace allot {

std::optional<Plan> PlanRoom(Cluster& cluster, const FairShares& shares, StarvationGuard& guard,
                             Request request, std::size_t most_moves, Packer& packer, WallTime now) {
  for (PendingPod& member : request.members) member = Widen(cluster, std::move(member));
  request = guard.Narrow(std::move(request));
  std::optional<Plan> reclaim;
  // A search of all nodes is bounded, and might miss those few.
  if (const auto lenders = guard.Recall(request))
    reclaim = PlanReclaim(cluster, shares, *lenders, request.needed, packer, now);
  if (!reclaim && MayHaveVictims(cluster, shares, request.first()))
    reclaim = PlanReclaim(cluster, shares, request.members, request.needed, packer, now);
  if (reclaim) most_moves = std::min(most_moves, reclaim->victims.size());
  std::optional<Plan> moves = PlanMoves(cluster, request.members, request.needed, most_moves,
                                        guard.KeptForOthers(request), packer, now);
  return moves ? std::move(moves) : std::move(reclaim);
}

}  // namespace allot
