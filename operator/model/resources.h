#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace allot {

// What a node offers or a pod takes, GPU sharing aside.
struct Resources {
  std::int64_t cpu_milli = 0;
  std::int64_t memory = 0;     // Bytes.
  std::int64_t ephemeral = 0;  // Bytes.
  std::int64_t gpus = 0;       // Whole ones, from NVIDIA's device plugin.
  // Huge pages, MIG profiles, vGPU resources and the like: sorted by name, none zero.
  std::vector<std::pair<std::string, std::int64_t>> extended;

  [[nodiscard]] std::int64_t Extended(std::string_view name) const;
  void SetExtended(std::string_view name, std::int64_t amount);

  Resources& operator+=(const Resources& other);
  Resources& operator-=(const Resources& other);
  // Takes the larger of each resource.
  void RaiseTo(const Resources& other);
  // Caps each resource at kMaxAmount.
  void Saturate();

  bool operator==(const Resources&) const = default;
};

// In millionths: whole GPUs, time slices of them, and MIG instances by their sevenths.
[[nodiscard]] std::int64_t UnsharedGpus(const Resources& resources);

}  // namespace allot
