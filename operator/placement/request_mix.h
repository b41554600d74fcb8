#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "operator/model/pod.h"

namespace allot {

// What a kind of pod asks for, and how often it has done so of late.
struct Shape {
  std::optional<Backend> backend;  // None for whole GPUs from the device plugin.
  int count = 0;
  Share share;  // Of each of `count` GPUs.
  GpuFilter models;
  std::int64_t cpu_milli = 0;
  std::int64_t memory = 0;
  float weight = 0;
};

// The shapes of the GPU pods that have arrived. Old arrivals fade, and when there are too many shapes the
// rarest is forgotten.
class RequestMix {
 public:
  static constexpr std::size_t kMostShapes = 512;
  static constexpr int kHalfLife = 4096;  // In arrivals.

  // Pods that want no GPU are not counted.
  void Add(const Pod& pod);

  [[nodiscard]] std::int64_t arrivals() const { return arrivals_; }
  // The commonest first.
  [[nodiscard]] std::vector<Shape> Shapes() const;

 private:
  using Key = std::tuple<int, bool, std::int64_t, std::int64_t, std::int64_t, std::int64_t, std::string_view,
                         std::vector<std::string>, std::vector<std::string>>;

  void Count(Shape shape);

  std::map<Key, Shape> shapes_;
  std::int64_t arrivals_ = 0;
};

}  // namespace allot
