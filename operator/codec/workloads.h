#pragma once

#include <span>
#include <string>
#include <vector>

#include "operator/model/gang_spec.h"
#include "operator/model/origin.h"
#include "operator/model/pod_view.h"

// Every kind of object that has a say in a gang. A new kind is one entry in WorkloadKinds, and the right to
// list and watch it.
namespace allot {

// What a pod says of the object that it belongs to.
struct Seat {
  std::string object;  // Empty if it belongs to none of that kind.
  std::string role;    // Empty if it does not say.
  std::string suffix;  // Where one object has several gangs, what follows its name in this one's.
  std::string run;     // Tells the object from an earlier one of its name, where the pod's owner does not.
  int size = 0;        // Of its gang, where that stays as it was made though the object changes.
};

struct WorkloadKind {
  enum class Say {
    kGroup,  // Pods opt into it, and it gives their minimum.
    kGang,   // It makes pods, which are a gang unless they opt into another.
    kPace,   // It makes pods, and tells only which of them can exist together.
  };

  std::string_view name;  // As GangSpec keys spell it.
  Say say;
  std::vector<std::string_view> versions;  // The first that a cluster serves is read.
  std::string_view plural;
  Seat (*seat)(const PodView& pod, std::string_view kind);
  GangShape (*shape)(JsonView object);

  [[nodiscard]] std::string KeyOf(std::string_view ns, std::string_view object) const;
  [[nodiscard]] GangSpec Read(JsonView object) const;
};

// Of two that a pod belongs to with the same say, the earlier counts.
[[nodiscard]] std::span<const WorkloadKind> WorkloadKinds();
// Whether the scheduler made that PodGroup itself, for pods that named none.
[[nodiscard]] bool IsAutomaticGroup(JsonView group);
// That of its PodGroups.
[[nodiscard]] const WorkloadKind& GroupKindOf(const Predecessor& scheduler);

}  // namespace allot
