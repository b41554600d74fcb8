#pragma once

#include <span>
#include <string>

#include "operator/model/pod_view.h"
#include "operator/model/queue.h"

namespace allot {

// Which group a pod belongs to, and where that group's minimum is to be found.
struct Membership {
  std::string name;  // Empty for a pod with neither a marker nor an owner.
  int min_member = 0;
  std::string gang_source;
  bool marked = false;  // By more than having an owner.
};

// From our marker, then Volcano's, KAI's, coscheduling's, Kueue's and Kubernetes', then from the workload.
[[nodiscard]] Membership ReadMembership(const PodView& pod, std::string_view ns);

// Ours, KAI's or Volcano's queue key, else the default queue.
[[nodiscard]] std::string ReadQueueName(const PodView& pod);

// A kind of object that can give a gang its minimum.
struct GangKind {
  std::string_view kind;  // As GangSpec keys spell it.
  std::string_view group_version;
  std::string_view plural;
  int (*minimum)(JsonView object);

  [[nodiscard]] GangSpec Read(JsonView object) const;
};

[[nodiscard]] std::span<const GangKind> GangKinds();

}  // namespace allot
