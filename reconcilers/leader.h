#pragma once

#include <optional>

#include "reconcilers/autoscaling/placeholders.h"
#include "reconcilers/bindrequest/binder.h"
#include "reconcilers/eviction/cordons.h"
#include "reconcilers/eviction/defragmenter.h"
#include "reconcilers/eviction/vacator.h"
#include "reconcilers/eviction/warden.h"
#include "reconcilers/gang/adopter.h"
#include "reconcilers/gang/gang_keeper.h"
#include "reconcilers/gang/volcano_groups.h"
#include "reconcilers/reservation/recovery.h"
#include "reconcilers/reservation/survey.h"
#include "reconcilers/scheduling/bind_calls.h"
#include "reconcilers/scheduling/brake.h"
#include "reconcilers/scheduling/pacer.h"
#include "reconcilers/scheduling/rejections.h"
#include "reconcilers/scheduling/scheduler.h"
#include "reconcilers/status/queue_counters.h"
#include "reconcilers/status/reporter.h"
#include "reconcilers/usage/meter.h"

namespace allot {

// Voids every Binding that an earlier leader may have in flight, and makes the cache show those that landed.
// Until this is done, a new leader must decide nothing. Where a pod refuses the write, its Binding may yet
// land: the result is the room that those would take.
Task<std::vector<Booking>> TakeOver(Services services);

// All that one term of leadership consists of. Destroying it stops every reconciler where it stands, exactly
// as a crash would, so there is no second way of stopping to get right.
struct Leader {
  explicit Leader(const Services& services, const std::vector<Booking>& unfenced = {});

  // Whether binds are queueing up for the API server. Those that wait for a node or a gang do not count.
  [[nodiscard]] bool IsBehind() const;

  Context context;
  Reservations reservations{context};
  Recovery recovery{context, reservations};
  Survey survey{context, reservations};
  Claims claims{context};
  Binder binder;
  Rooms rooms{context};
  Scheduler scheduler{context, rooms};
  BindCalls bind_calls{context, scheduler.holds(), scheduler.requests(), claims};
  Brake brake{context, scheduler.waiting(), [this] { return IsBehind(); }};
  Pacer pacer{context};
  GangKeeper gang_keeper{context};
  Adopter adopter{context};
  Vacator vacator{context};
  Cordons cordons{context};
  Warden warden{context};
  Defragmenter defragmenter{context, rooms};
  Meter meter{context};
  Rejections rejections{context};
  QueueCounters queue_counters{context};
  Reporter reporter{context, scheduler.waiting()};
  std::optional<Placeholders> placeholders;
  std::optional<VolcanoGroups> volcano_groups;
  Scope scope{context.loop};
};

}  // namespace allot
