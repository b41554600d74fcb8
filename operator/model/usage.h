#pragma once

#include <string>
#include <utility>
#include <vector>

#include "operator/model/node.h"
#include "operator/model/queue.h"

namespace allot {

// What one pod costs, or many. Unlike Amounts, it is cheap enough to add up in every step of a search.
class Usage {
 public:
  // The CPU and memory, and the GPUs that are not shared through Allot, as if they were like this one.
  void AddRequests(const Resources& requests, const Device& device);
  // `count` is what it costs of a namespace's number of GPUs.
  void AddShare(const Device& device, std::int64_t millionths, GpuMemory memory, int cores,
                std::int64_t count);
  // A part of one GPU, or several whole ones.
  void AddGpus(const Device& device, std::int64_t millionths);
  void Add(const Usage& other, int sign = 1);
  // Take the lesser, or the greater, of each amount of GPUs.
  void LowerTo(const Usage& other);
  void RaiseTo(const Usage& other);
  // As if all its GPUs were of this model too.
  void SetAllOfModel(const std::string& model) { OfModel(model) = gpu_; }

  // By a key of Amounts.
  [[nodiscard]] std::int64_t Of(std::string_view resource) const;
  // Under the keys that queues have.
  [[nodiscard]] Amounts ToAmounts() const;

 private:
  std::int64_t& OfModel(const std::string& model);

  __int128 memory_ = 0;  // Wide, because these sums span the cluster.
  __int128 cpu_milli_ = 0;
  std::int64_t gpu_ = 0;
  std::int64_t gpu_count_ = 0;
  std::int64_t gpu_mib_ = 0;
  std::int64_t gpu_cores_ = 0;
  std::vector<std::pair<std::string, std::int64_t>> by_model_;
};

}  // namespace allot
