#pragma once

#include <array>

#include "operator/placement/forecast.h"

namespace allot {

// A node's free resources, as far as they decide how much of its GPU gets used.
struct Vacancy {
  float cpu_milli = 0;
  float memory = 0;
  float usable = 0;  // Free GPUs, less what their gaps are expected to waste.
  int empty = 0;
};

// How much of one kind of GPU the forecast pods would leave unused, in GPUs. docs/concepts/packing.md has the
// method.
class WasteModel {
 public:
  WasteModel(const Forecast& forecast, const GpuKind& kind);

  // What stays free of a gap of this many steps once the pods that suit it have come. Zero for an empty GPU.
  [[nodiscard]] float OfGap(int steps) const { return gaps_[steps]; }
  // What the node cannot hand out for want of CPU, memory or enough empty GPUs. It rises with `usable`, more
  // slowly than `usable` does, and never with `empty`.
  [[nodiscard]] float Stranded(const Vacancy& vacancy) const;
  // The charge for taking one such GPU from the pods that can run on few others.
  [[nodiscard]] float scarcity() const { return scarcity_; }

 private:
  struct Entry {
    float gpus = 0;
    std::int64_t cpu_milli = 0;
    std::int64_t memory = 0;
    float weight = 0;
  };

  // The heaviest shapes, laid out so that the compiler works on several at once. Unused lanes weigh nothing.
  template <std::size_t kCount>
  struct Lanes {
    std::array<float, kCount> weight{}, gpus{}, pods_per_gpu{}, gpus_per_cpu{}, gpus_per_byte{};

    // Their weights will add up to `total`.
    void Fill(std::vector<Entry> entries, float total);
  };

  static void Merge(std::vector<Entry>& entries, const Entry& entry);

  Lanes<16> common_;
  Lanes<8> large_;  // Pods that need several empty GPUs.
  float scarcity_ = 0;
  std::array<float, kGpuSteps + 1> gaps_{};
};

}  // namespace allot
