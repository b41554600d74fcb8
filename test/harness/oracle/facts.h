#pragma once

#include <map>
#include <string>
#include <vector>

#include "test/harness/support/object.h"

namespace allot::test {

// What the oracle knows of one version of a pod. It is read with arithmetic of its own, in floating point, so
// that a mistake in the operator's cannot hide here too.
struct PodFacts {
  explicit PodFacts(ObjectPtr pod);

  struct Want {
    std::string container;
    bool lasting = true;  // Not a plain init container.
    int count = 1;
    double fraction = 0;
    double mib = 0;
    double cores = 0;

    [[nodiscard]] double PartOf(double gpu_mib) const { return fraction + mib / gpu_mib; }
  };

  [[nodiscard]] const Meta& meta() const { return object->meta; }

  ObjectPtr object;
  std::string node;
  bool live = false;  // Bound and not finished.
  bool pending = false;
  bool reservation = false;
  bool rebooted = false;  // Its container was found dead after a reboot.
  bool uses_allot = false;
  bool vgpu = false;
  bool by_uuid = false;  // Its shares are of GPUs that Allot chose, and not of groups.
  bool isolated = false;
  bool spread = false;
  bool queued = false;  // Allot schedules it, and so charges it to its queue.
  bool preemptible = true;
  bool has_port = false;         // The tests use one host port.
  bool placed_by_peers = false;  // It has a required anti-affinity or a spread constraint.
  std::int64_t priority = 0;
  std::string queue;
  int whole_gpus = 0;
  int min_member = 0;
  double cpu = 0;
  std::string group_key;
  std::string task;                          // Its role in one of Volcano's groups,
  std::map<std::string, int> task_minimums;  // and what that needs of each.
  std::string reserved_uuid;
  std::vector<Want> wants;
  std::vector<std::string> gpu_groups;
  std::vector<std::string> told;                        // The UUIDs in its annotation.
  std::map<std::string, std::vector<std::string>> got;  // By container, as its node recorded.
  std::map<std::string, double> limit_mib;              // By container, likewise.

  [[nodiscard]] bool Touches(const std::string& uuid) const;
};

inline constexpr double kSlack = 1e-9;  // For floating point.

// The UUID of the GPU in one result of a claim's allocation, as the tests' nodes name it.
[[nodiscard]] std::string GpuOf(JsonView result);

// "500m", "2", "20Gi" and the like.
[[nodiscard]] double NumberOf(JsonView quantity);

}  // namespace allot::test
