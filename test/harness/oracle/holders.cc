// P10, and the evictions that follow from a GPU's having no reservation or from a drain.
#include <algorithm>

#include "test/harness/oracle/oracle.h"

namespace allot::test {

void Oracle::ReviewHolders() {
  std::set<std::string> held;
  std::set<std::string> drained;
  for (const auto& [uid, pod] : pods_) {
    if (!pod.reservation || !pod.live || pod.meta().deleting) continue;
    if (!pod.rebooted) held.insert(pod.reserved_uuid);
    if (pod.object->Annotation("allot.gpu/vacate")) drained.insert(pod.reserved_uuid);
  }
  const auto earlier = std::exchange(unheld_, {});
  for (const auto& [uid, pod] : pods_) {
    if (!pod.live || pod.reservation || pod.gpu_groups.empty()) continue;
    for (const std::string& uuid : pod.told) {
      if (drained.contains(uuid) || (!held.contains(uuid) && witnessed_.contains(pod.node)))
        once_justified_.insert(uid);
      if (!held.contains(uuid))
        unheld_[uuid] = earlier.contains(uuid) ? earlier.at(uuid) : Unheld{pod.node, step_};
    }
  }
}

void Oracle::CheckWholeBinding(const PodFacts& pod) {
  const auto attempt = attempted_.find(pod.meta().uid);
  if (pod.whole_gpus == 0 || attempt == attempted_.end()) return;
  for (const auto& [uuid, unheld] : unheld_) {
    if (unheld.node == pod.node && unheld.since < attempt->second) {
      Violate(fmt::format("P10: pod {} was sent to where it could get {}, which had lost its reservation",
                          pod.meta().Key(), uuid));
    }
  }
}

std::vector<std::string> Oracle::UnreplacedReservations() const {
  std::vector<std::string> left;
  for (const auto& [uuid, unheld] : unheld_) {
    bool shared = false;
    bool taken = false;  // By a pod of whole GPUs, so that no reservation can get it.
    for (const auto& [uid, pod] : pods_) {
      if (!pod.live || pod.reservation || !pod.Touches(uuid)) continue;
      shared = shared || (pod.whole_gpus == 0 && !pod.meta().deleting);
      taken = taken || pod.whole_gpus > 0;
    }
    const auto node = nodes_.find(unheld.node);
    if (shared && !taken && node != nodes_.end() &&
        NumberOf((*node->second)["status"]["allocatable"]["nvidia.com/gpu"]) > 0) {
      left.push_back(fmt::format("P10: GPU {} is shared, and its reservation has not been replaced", uuid));
    }
  }
  return left;
}

}  // namespace allot::test
