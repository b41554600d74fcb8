#include "operator/placement/waste.h"

#include <algorithm>
#include <map>

namespace allot {
namespace {

// The chance, at each arrival, that a gap gets no further offers.
constexpr float kLastCall = 0.01F;
// What a GPU counts for if the node's CPU or memory would run out before it is used, or already has.
constexpr float kShortWeight = 0.5F;
constexpr float kBlockedWeight = 0.2F;
// The same if pods of several GPUs cannot have it. With the cap, the three add up to less than a lost GPU.
constexpr float kLargeWeight = 0.1F;
constexpr float kLargeCap = 0.25F;
constexpr float kScarcityWeight = 0.2F;
constexpr float kRoundingSlack = 1e-4F;

// Solves, smallest gap first, for a gap that takes an arriving pod whenever that lowers its expected waste.
std::array<float, kGpuSteps + 1> WasteOfGaps(const std::map<int, float>& chance_by_size) {
  const std::vector<std::pair<int, float>> sizes(chance_by_size.begin(), chance_by_size.end());
  std::array<float, kGpuSteps + 1> waste{};
  for (int gap = 1; gap < kGpuSteps; ++gap) {
    const float whole_gap = static_cast<float>(gap) / kGpuSteps;
    waste[gap] = whole_gap;
    for (int round = 0; round < 4; ++round) {
      float sum = kLastCall * whole_gap;
      float chances = kLastCall;
      for (const auto& [size, chance] : sizes) {
        if (size > gap) break;
        const float taken = waste[gap - size] < waste[gap] ? chance : 0;
        sum += taken * waste[gap - size];
        chances += taken;
      }
      if (std::exchange(waste[gap], sum / chances) == sum / chances) break;
    }
  }
  return waste;
}

// In a fixed order that suits vector instructions.
template <std::size_t kCount>
float SumOfLanes(const std::array<float, kCount>& terms) {
  std::array<float, 4> sums{};
  for (std::size_t i = 0; i < kCount; i += sums.size()) {
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += terms[i + k];
  }
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

}  // namespace

template <std::size_t kCount>
void WasteModel::Lanes<kCount>::Fill(std::vector<Entry> entries, float total) {
  std::ranges::sort(entries, std::greater(), [](const Entry& entry) {
    return std::tuple(entry.weight, entry.gpus, entry.cpu_milli, entry.memory);
  });
  entries.resize(std::min(entries.size(), kCount));
  float kept = 0;
  for (const Entry& entry : entries) kept += entry.weight;
  const auto per = [](float amount, std::int64_t need) {
    return need > 0 ? amount / static_cast<float>(need) : 1e9F;
  };
  for (std::size_t i = 0; i < entries.size(); ++i) {
    weight[i] = entries[i].weight / kept * total;
    gpus[i] = entries[i].gpus;
    pods_per_gpu[i] = 1 / entries[i].gpus;
    gpus_per_cpu[i] = per(entries[i].gpus, entries[i].cpu_milli);
    gpus_per_byte[i] = per(entries[i].gpus, entries[i].memory);
  }
}

WasteModel::WasteModel(const Forecast& forecast, const GpuKind& kind) {
  std::map<int, float> chance_by_size;
  std::vector<Entry> common;
  std::vector<Entry> large;
  float large_weight = 0;
  for (const auto& [shape, demand, allowed, reach] : forecast) {
    const int steps = kind.Steps(shape.backend, shape.share, shape.models).value_or(0);
    if (steps == 0) continue;
    Entry entry{static_cast<float>(steps * shape.count) / kGpuSteps, shape.cpu_milli, shape.memory,
                shape.weight};
    chance_by_size[steps] += shape.weight;
    Merge(common, entry);
    if (allowed < 1 - kRoundingSlack) scarcity_ += kScarcityWeight * demand / allowed;
    if (steps < kGpuSteps || shape.count == 1) continue;
    entry.weight *= entry.gpus / reach;  // The fewer nodes can take it, the more each of them matters.
    large_weight += entry.weight;
    Merge(large, entry);
  }
  gaps_ = WasteOfGaps(chance_by_size);
  common_.Fill(std::move(common), 1);
  large_.Fill(std::move(large), std::min(kLargeWeight * large_weight, kLargeCap));
}

float WasteModel::Stranded(const Vacancy& vacancy) const {
  const float cpu_milli = std::max(vacancy.cpu_milli, 0.5F);
  const float memory = std::max(vacancy.memory, 0.5F);
  const float usable = std::max(vacancy.usable, 0.0F);
  const auto empty = static_cast<float>(std::max(vacancy.empty, 0));
  const auto served = [&](const auto& lanes, std::size_t i) {
    return std::min(cpu_milli * lanes.gpus_per_cpu[i], memory * lanes.gpus_per_byte[i]);
  };
  decltype(common_.weight) common;
  for (std::size_t i = 0; i < common.size(); ++i) {
    const float gpus = served(common_, i);
    const float blocked = gpus + kRoundingSlack < common_.gpus[i] ? kBlockedWeight * usable : 0;
    common[i] = common_.weight[i] * (kShortWeight * (usable - std::min(usable, gpus)) + blocked);
  }
  decltype(large_.weight) large;
  for (std::size_t i = 0; i < large.size(); ++i) {
    const int pods =
        static_cast<int>((std::min(empty, served(large_, i)) + kRoundingSlack) * large_.pods_per_gpu[i]);
    large[i] = large_.weight[i] * (usable - static_cast<float>(pods) * large_.gpus[i]);
  }
  return SumOfLanes(common) + SumOfLanes(large);
}

// Shapes that differ only in the models they allow are one, on a GPU that they all allow.
void WasteModel::Merge(std::vector<Entry>& entries, const Entry& entry) {
  const auto same = std::ranges::find_if(entries, [&entry](const Entry& other) {
    return other.gpus == entry.gpus && other.cpu_milli == entry.cpu_milli && other.memory == entry.memory;
  });
  if (same == entries.end()) {
    entries.push_back(entry);
  } else {
    same->weight += entry.weight;
  }
}

}  // namespace allot
