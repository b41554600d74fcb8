#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "operator/base/meta.h"
#include "operator/model/agent_report.h"
#include "operator/model/layout.h"
#include "operator/model/node_wishes.h"
#include "operator/model/request.h"
#include "operator/model/resources.h"
#include "operator/model/topology.h"

namespace allot {

// One physical GPU's capacity and condition.
struct Device {
  // Whose arithmetic turns a share into memory.
  enum class Rounding : std::uint8_t { kExact, kKai, kPlugin, kPolicy };

  std::string uuid;  // For a DRA device that has none, DraGpu::id.
  std::string model;
  std::int64_t mib = 0;  // Zero if the node does not say; fractions still work.
  int cores = 100;
  int slots = 0;  // Zero for no limit.
  int numa = 0;
  int unit_mib = 1;  // A vGPU plugin deals in multiples of this.
  Rounding rounding = Rounding::kExact;
  bool healthy = true;
  bool cordoned = false;
  bool mig = false;           // It is in MIG mode, and cannot be used undivided.
  bool claimable = false;     // kube-scheduler gives it, through DRA, to pods that ask for nvidia.com/gpu.
  std::uint8_t sevenths = 7;  // Of its card. Fewer if the node offers MIG instances as its GPUs.
  LayoutPtr layout;           // Null if it takes shares of any size, and has no partitions.

  [[nodiscard]] GpuMemory Capacity() const { return FromMib(mib > 0 ? mib : kNominalMib); }
  // More than the capacity, if no partition or amount that may be asked for is large enough.
  [[nodiscard]] GpuMemory Size(Share share) const;
  [[nodiscard]] GpuMemory Size(const Grant& grant) const;
  // Whether that share would get a partition.
  [[nodiscard]] bool Cuts(Share share) const { return share.isolated || (layout && layout->always_cut); }
  [[nodiscard]] bool HasPartitions() const { return layout && !layout->partitions.empty(); }
  // It is in MIG mode, and does not say what instances it could have.
  [[nodiscard]] bool IsOpaque() const { return mig && !HasPartitions(); }
  bool operator==(const Device&) const = default;

  static constexpr std::int64_t kNominalMib = 100;
};

// What a label or NVML says that a GPU is. Empty and zero if it does not say.
struct GpuType {
  std::string model;
  std::int64_t mib = 0;

  bool operator==(const GpuType&) const = default;
};

// HAMi's node lock.
struct NodeLock {
  WallTime taken;
  std::string ns;
  std::string pod;  // Empty if the value names none.
};

inline constexpr std::int64_t kFirstCappingDriver = 615;

// Whether a node keeps a container within its share of memory.
enum class Capping : std::uint8_t {
  kNo,
  kIfToolkitDoes,  // Its driver can, and nothing on the node says which container toolkit it has.
  kYes,
};

struct Node {
  Meta meta;
  Resources allocatable;
  std::vector<std::string> withdrawn;  // The vGPU resources that it lists as zero.
  std::int64_t pod_slots = 0;
  std::size_t constraints = 0;  // A digest of labels, taints and cordon: what kube-scheduler filters by.
  NodeTraits traits;
  bool unschedulable = false;
  bool closed = false;  // Cordoned or unwell, so that its free room is nobody's to have.
  Capping capping = Capping::kNo;

  Backend backend;
  // With reservations the kubelet picks the GPU, so all look alike until one is held.
  Device typical;
  bool labelled = true;  // With both the model and the size.
  GpuType learned;       // From its reservations, in place of those labels.
  std::int64_t headroom_mib = 0;
  std::int64_t reservation_memory = 0;  // In bytes: what is kept free for a new reservation pod.
  bool shareable = true;                // False if "GPUs" are MIG instances or time slices.
  std::vector<std::string> cordoned;    // See NamesGpu.

  std::vector<Device> devices;        // As a vGPU plugin or a DRA driver registered them.
  std::vector<std::string> problems;  // One for each entry that could not be read.
  std::optional<NodeLock> lock;
  std::shared_ptr<const AgentReport> report;  // Null if it has nothing to say.
  std::shared_ptr<const Links> links;         // Null if they are not known.
  std::string moves;                          // What `allot defrag --apply` has ordered, as written.

  [[nodiscard]] std::span<const GpuFault> faults() const {
    return report ? report->faults : std::span<const GpuFault>();
  }

  // The typical GPU, but for what the type says. Its size is what pods may book.
  [[nodiscard]] Device GpuOf(const GpuType& type) const;
  // Whether its kubelet rejects a pod that asks for more of this extended resource than is left.
  [[nodiscard]] bool Enforces(std::string_view resource) const;
};

inline constexpr std::size_t kShortUuid = 12;  // "GPU-" and the first group of digits.

// Whether the name is the GPU's UUID, whole or as short as `allot gpus` prints it.
[[nodiscard]] bool NamesGpu(std::string_view name, std::string_view uuid);
[[nodiscard]] bool IsCordoned(const Node& node, std::string_view uuid);
[[nodiscard]] bool IsFaulty(const Node& node, std::string_view uuid);

using NodePtr = std::shared_ptr<const Node>;

// "NVIDIA-A100-SXM4-40GB" and "nvidia a100 sxm4 40gb" are both "a100-sxm4-40gb".
[[nodiscard]] std::string CanonicalModel(std::string_view model);

// Items are parts of the canonical name, as with HAMi and Volcano: "A10" matches an A100 too. One that
// starts with "=" must be the whole name.
[[nodiscard]] bool AllowsModel(const GpuFilter& filter, std::string_view canonical_model);
[[nodiscard]] bool AllowsUuid(const GpuFilter& filter, std::string_view uuid);

}  // namespace allot
