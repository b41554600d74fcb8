#pragma once

#include <functional>
#include <string>
#include <vector>

#include "operator/base/json.h"

// What a workload's controller would make of it.
namespace allot {

struct PodTemplate {
  enum class Pace {
    kAtOnce,
    kInTurn,      // Each once the one before it runs.
    kOnEachNode,  // A DaemonSet's. `replicas` is 1.
  };

  std::string path;  // Where it stands in the object, as "spec.template". Empty for a bare pod.
  int replicas = 1;  // How many exist together. May be zero.
  Pace pace = Pace::kAtOnce;
  int stage = 0;               // Its pods are made once those of the object's lower stages run,
  bool awaits_an_end = false;  // or only once others have finished.
  bool suspended = false;      // None is made until the object is resumed.
  // The JSON of the pod of that index, from 0, with the labels and the owner that the controller adds. It is
  // in the object's namespace. Where the controller would choose a name at random, the name ends in the
  // index.
  std::function<std::string(int index)> pod;
};

// Of a Pod, ReplicationController, ReplicaSet, Deployment, StatefulSet, DaemonSet, Job, CronJob, JobSet,
// LeaderWorkerSet, RayCluster, RayJob, RayService, or a job of Kubeflow's or Volcano's. Empty for any other
// kind, and where the object has no template. The result refers to nothing in the object.
[[nodiscard]] std::vector<PodTemplate> ReadPodTemplates(JsonView object);
// Whether it is of one of those kinds.
[[nodiscard]] bool MakesPods(JsonView object);

// The JSON of the objects that its controller makes first and that have a say in a gang: a RayJob's
// RayCluster, or the PodGroup of Volcano's Job.
[[nodiscard]] std::vector<std::string> ReadCompanions(JsonView object);

}  // namespace allot
