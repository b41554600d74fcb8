#include "operator/ledger/gang.h"

#include <algorithm>

namespace allot {

int Headcount::Short(Stage from) const {
  const int on_their_way = (from <= Stage::kHeld ? held : 0) + (from <= Stage::kRequested ? requested : 0);
  return std::max(-Surplus() - on_their_way, 0);
}

int Gang::Lacking(Stage from) const {
  if (finishing) return 0;
  int of_parts = 0;
  for (const Part& part : parts) of_parts += part.Short(from);
  return std::max(Short(from), of_parts);
}

bool Gang::Defers(const Pod& member) const {
  return !mending.empty() && !(member.minimum && mending.contains(member.minimum->workload_role));
}

int Gang::AsItRuns() const { return Started() ? min_member : std::min(min_member - 1, bound + succeeded); }

bool Gang::CanSpare(const Pod& member, const Ledger& ledger) const {
  if (min_member == 0 || std::ssize(*members) <= min_member) return false;
  const auto part = std::ranges::find(parts, member.role(), &Part::role);
  int wanted = min_member;
  int wanted_of_role = part == parts.end() ? 0 : part->min_member;
  return std::ranges::any_of(*members, [&](const PodPtr& other) {
    const Booking* entry = ledger.Find(other->meta.uid);
    if (entry == nullptr || entry->stage < Stage::kRequested || other->spare || other->meta.deleting ||
        !(other->bound() || ByAge()(other, &member)))
      return false;
    wanted_of_role -= other->role() == member.role() ? 1 : 0;
    return --wanted <= 0 && wanted_of_role <= 0;
  });
}

}  // namespace allot
