#include "reconcilers/gang/gang_barrier.h"

#include <algorithm>

#include "operator/placement/gang_search.h"

namespace allot {

// Going through the members is left until the counts say that it is worth it, and a large gang does so once.
bool GangBarrier::Pass(const Gang& gang, const Pod& member) {
  Gate& gate = gates_[gang.key];
  if (gate.arrived.insert(member.meta.Key()).second) gate.last_arrival = context_.loop.Now();
  const int lacking = gang.Lacking(Stage::kBound);
  const bool trusted = gate.open && std::cmp_greater(lacking, kLargeGang);
  const bool open = gang.requested >= lacking && std::ssize(gate.arrived) >= lacking &&
                    (trusted || lacking == 0 || CountReady(gang) >= lacking);
  if (open && !gate.open) std::ranges::for_each(gate.arrived, resume_);
  return gate.open = open;
}

void GangBarrier::Leave(const Pod& member) {
  const auto gate = gates_.find(member.group_key);
  if (gate == gates_.end()) return;
  gate->second.arrived.erase(member.meta.Key());
  if (gate->second.arrived.empty()) gates_.erase(gate);
}

int GangBarrier::CountReady(const Gang& gang) const {
  return static_cast<int>(std::ranges::count_if(*gang.members, [this](const PodPtr& member) {
    const Booking* booking = context_.ledger.Find(member->meta.uid);
    if (booking == nullptr || booking->stage != Stage::kRequested || !member->bindable()) return false;
    return std::ranges::all_of(booking->grants, [&](const Grant& grant) {
      const Gpu* gpu = context_.ledger.FindGpu(booking->node, grant.device);
      return gpu != nullptr && gpu->state == GpuState::kOpen;
    });
  }));
}

}  // namespace allot
