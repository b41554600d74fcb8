#pragma once

#include <string>
#include <vector>

#include "operator/ledger/cluster.h"

namespace allot::inspect {

// One pod's part of one GPU.
struct Holding {
  PodPtr pod;
  std::int64_t share = 0;  // Millionths of the GPU's memory. Never zero for want of precision.
  std::int64_t mib = 0;
  int cores = 0;
  bool binding = false;            // Its BindRequest is still open.
  std::optional<Reading> reading;  // If an agent has one.

  // Nothing shares a GPU or a static MIG instance that a pod has whole.
  [[nodiscard]] bool enforced() const {
    return pod->sharing ? pod->sharing->capped
                        : share >= kMillion || UnsharedGpus({.extended = pod->requests.extended}) > 0;
  }
};

// A MIG instance or another partition. Its pods are among its card's.
struct InstanceRow {
  std::string profile;
  std::int64_t mib = 0;
  std::int64_t share = 0;  // Of the card, in millionths.
  std::vector<PodPtr> pods;
  bool taken = false;
};

// One physical GPU, on any backend.
struct GpuRow {
  std::string node;
  std::string id;  // The UUID; failing that the group, the DRA device, or "<node>/<number>".
  std::string uuid;
  std::string group;
  std::string model;
  std::string backend;  // A Backend's name, or "plugin" for a GPU that the device plugin hands out whole.
  std::string health = "ok";
  std::string node_state;  // Why its node takes no new pods, as in "cordoned" or "not-ready"; or empty.
  std::int64_t mib = 0;    // Zero if the node does not say, and then so is booked_mib.
  std::int64_t booked_mib = 0;
  std::int64_t share = 0;  // Above a million if it is overfull.
  int cores = 0;
  std::vector<Holding> holdings;       // By pod key. Pods that share a DRA claim each show all of it.
  std::vector<InstanceRow> instances;  // Those that exist, or are booked.

  [[nodiscard]] std::int64_t FreeMib() const {
    return node_state.empty() ? std::max<std::int64_t>(mib - booked_mib, 0) : 0;
  }
  // Whether a new pod could have what is not booked.
  [[nodiscard]] bool Usable() const;
  [[nodiscard]] std::vector<std::string> Queues() const;
};

// In the order of their nodes' names.
[[nodiscard]] std::vector<GpuRow> ListGpus(const Cluster& cluster);

}  // namespace allot::inspect
