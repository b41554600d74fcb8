#pragma once

#include <map>
#include <string>

#include "operator/explain/objects.h"
#include "operator/ledger/cluster.h"
#include "operator/placement/packing.h"

namespace allot::inspect {

// The books that the operator would keep of these objects, less its holds, which are written nowhere.
// Where Allot schedules, only its own pods count against queues. Elsewhere the other scheduler's pods and
// queues stand in for them.
struct Snapshot {
  Snapshot(Objects objects, const Settings& settings, WallTime now);

  // The pod as the books have it.
  [[nodiscard]] PodPtr BookedForm(const SeenPod& seen) const;

  const Settings& settings;
  const WallTime now;
  bool allot_schedules = false;
  std::string queue_origin;  // "KAI" or "Volcano" if the queues are translated from theirs.
  bool lacks_reservation_namespace = false;
  // The one namespace whose names may stand in an explanation. Empty for someone who may read them all.
  std::string reader;
  Cluster cluster;
  Packer packer;
  std::map<std::string, SeenNodePtr> nodes;
  std::map<std::string, SeenPodPtr> pods;          // By key, as are the next two.
  std::map<std::string, BindRequestPtr> requests;  // The newest for each pod.
  std::map<std::string, std::string> refusals;     // Why the binder cannot accept an open request.
};

}  // namespace allot::inspect
