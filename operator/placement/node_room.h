#pragma once

#include <array>
#include <span>

#include "operator/ledger/node_book.h"

namespace allot {

// Packing measures a GPU in thousandths, rounded down. Whether a pod fits is never decided in them.
inline constexpr int kGpuSteps = 1000;

[[nodiscard]] inline int StepsOf(GpuMemory memory, const Device& device) {
  return static_cast<int>(std::min<GpuMemory>(memory / (device.Capacity() / kGpuSteps), kGpuSteps + 1));
}

// All that decides which requests a node's GPUs can serve, and how large each is there.
struct GpuKind {
  Backend backend;
  bool shareable = true;
  Device device;  // Only its model, size, rounding and layout.

  [[nodiscard]] static GpuKind Of(const Node& node);
  // How much of each GPU a request takes, or nothing if it cannot run on these. No backend means whole GPUs.
  [[nodiscard]] std::optional<int> Steps(std::optional<Backend> wanted, Share share,
                                         const GpuFilter& models) const;
  bool operator==(const GpuKind&) const = default;
};

// Whether the GPU could take one more pod, memory aside.
[[nodiscard]] bool TakesPods(const Gpu& gpu, const Node& node);

// What is free on one node, small enough that a scan of every node stays in the processor's cache. It may
// overstate what a pod can use, and never understates it.
struct NodeRoom {
  float cpu_milli = 0;
  float memory = 0;
  float slack = 0;    // Free GPUs, parts included, and a little for free CPU.
  int empty = 0;      // GPUs that no pod uses.
  int widest = 0;     // The most steps free on any shared GPU, even one that takes no pods.
  bool exact = true;  // False if the GPUs differ from each other, or `gaps` does not describe them all.
  std::uint8_t gap_count = 0;
  std::array<std::uint16_t, 13> gap_steps{};

  // The book must have a node.
  [[nodiscard]] static NodeRoom Of(const NodeBook& book);
  // The distinct amounts that are free on the GPUs in use.
  [[nodiscard]] std::span<const std::uint16_t> gaps() const { return {gap_steps.data(), gap_count}; }
};

}  // namespace allot
