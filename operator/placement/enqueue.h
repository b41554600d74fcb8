#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/ledger/cluster.h"
#include "operator/model/volcano_group.h"

// When one of Volcano's PodGroups may leave Pending, and so get its pods. This only spares the cluster pods
// that could not run: every cap is applied again when they are placed.
namespace allot {

struct Applicant {
  VolcanoGroupPtr group;
  std::int32_t priority = 0;
  Usage held;            // By its pods.
  bool stalled = false;  // It was admitted long ago and has placed nothing, so no room is kept for it.
};

// For each of them that is not admitted, by its object's key: why it must wait, or nothing. A text stays the
// same for as long as its cause does.
[[nodiscard]] std::map<std::string, std::string> Enqueue(const Cluster& cluster,
                                                         std::vector<Applicant> applicants,
                                                         const Settings& settings, WallTime now);

}  // namespace allot
