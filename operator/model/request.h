#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/quantity.h"
#include "operator/model/backend.h"

namespace allot {

// GPU memory in millionths of a MiB. Any share of any GPU is a whole number of these, so rounding never
// decides whether a pod fits.
using GpuMemory = std::int64_t;

inline constexpr std::int64_t kMaxGpuMib = 1 << 24;
inline constexpr int kMaxGpusPerPod = 64;

[[nodiscard]] constexpr GpuMemory FromMib(std::int64_t mib) { return mib * kMillion; }
[[nodiscard]] constexpr std::int64_t ToMib(GpuMemory memory) { return (memory + kMillion - 1) / kMillion; }

// Allowed for the memory that a process takes by using a GPU at all. Most limits leave it out of their count.
inline constexpr std::int64_t kContextMib = 768;

// How much of one GPU's memory: a part of whatever it has, or an amount. At most one is not zero.
struct Share {
  std::int64_t millionths = 0;
  std::int64_t mib = 0;
  bool isolated = false;  // It stands for the smallest MIG instance that holds that much.

  [[nodiscard]] static constexpr Share Fraction(std::int64_t millionths) {
    return {.millionths = millionths};
  }
  [[nodiscard]] static constexpr Share Mib(std::int64_t mib) { return {.mib = mib}; }
  bool operator==(const Share&) const = default;
};

// Plain init containers end before the others start, so their GPUs are reused. The numbers are stored, in
// BindRequests and eviction plans.
enum class ContainerKind { kInit = 0, kSidecar = 1, kApp = 2 };

// One container's need: `memory` and `cores` on each of `count` distinct GPUs.
struct Ask {
  int position = 0;  // Among the init containers, then the app containers.
  ContainerKind kind = ContainerKind::kApp;
  int count = 1;
  Share memory;
  int cores = 0;  // Percent. Zero reserves none; 100 asks to be alone.
  bool operator==(const Ask&) const = default;
};

struct GpuFilter {
  std::vector<std::string> allowed;
  std::vector<std::string> denied;

  [[nodiscard]] bool empty() const { return allowed.empty() && denied.empty(); }
  bool operator==(const GpuFilter&) const = default;
};

// The prefix of groups that users pin with allot.gpu/share-with. Other pods stay off them.
inline constexpr std::string_view kPinnedGroupPrefix = "share-";

// What a pod wants of shared GPUs, whichever syntax it was written in.
struct GpuRequest {
  Backend backend;
  std::vector<Ask> asks;
  GpuFilter uuids;
  std::string pinned_group;  // From allot.gpu/share-with.
  bool exclusive = false;    // Only GPUs that nobody uses.
  bool one_numa_node = false;
  bool by_numa_node = false;  // One NUMA node's GPUs are used before the next one's.
  bool spares_links = false;  // A single GPU is to be the worst connected.
  bool enforced = false;      // Only nodes that cap its memory.
  std::optional<Policy> gpu_policy;

  [[nodiscard]] bool isolated() const { return !asks.empty() && asks.front().memory.isolated; }
  bool operator==(const GpuRequest&) const = default;
};

// One container's part of one GPU.
struct Grant {
  std::string device;  // A GPU group on the reservation backend, else the GPU's UUID.
  int position = 0;
  ContainerKind kind = ContainerKind::kApp;
  Share memory;
  int cores = 0;
  std::string partition;  // Its name, if the part is one of those.
  bool operator==(const Grant&) const = default;
};

// The grants of a reservation-backed request that was given these groups.
[[nodiscard]] inline std::vector<Grant> GrantGroups(const Ask& ask, const std::vector<std::string>& groups) {
  std::vector<Grant> grants;
  grants.reserve(groups.size());
  // The device is wired for the pod's life, even to an init container.
  for (const std::string& group : groups)
    grants.push_back({group, ask.position, ContainerKind::kApp, ask.memory});
  return grants;
}

}  // namespace allot
