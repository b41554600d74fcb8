#pragma once

#include <memory>
#include <string>

#include "operator/model/queue.h"

namespace allot {

struct GroupStatus {
  enum class Phase { kUnset, kPending, kInqueue, kRunning, kUnknown, kCompleted };
  Phase phase = Phase::kUnset;
  int running = 0;
  int succeeded = 0;
  int failed = 0;
  bool scheduled = false;  // Its latest condition is Scheduled,
  std::string trouble;     // or else Unschedulable with this message.
  bool operator==(const GroupStatus&) const = default;

  // Controllers make no pod for a group until then.
  [[nodiscard]] bool admitted() const { return phase > Phase::kPending; }
};

// One of Volcano's PodGroups, as the scheduler that looks after it needs it.
struct VolcanoGroup {
  Meta meta;
  std::string queue;
  std::string priority_class;
  int min_member = 0;
  Amounts min_resources;
  GroupStatus status;
};

struct PriorityClass {
  Meta meta;
  std::int32_t value = 0;
};

using VolcanoGroupPtr = std::shared_ptr<const VolcanoGroup>;

}  // namespace allot
