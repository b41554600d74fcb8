#include "operator/model/usage.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

std::int64_t Narrowed(__int128 sum) {
  constexpr __int128 kMost = std::int64_t{1} << 61;
  return static_cast<std::int64_t>(std::clamp(sum, -kMost, kMost));
}

}  // namespace

void Usage::AddRequests(const Resources& requests, const Device& device) {
  cpu_milli_ += requests.cpu_milli;
  memory_ += requests.memory;
  for (const auto& [resource, count] : requests.extended) {
    if (!resource.starts_with(keys::kMigPrefix)) continue;
    const std::string_view size = std::string_view(resource).substr(0, resource.find("gb"));  // Of "1g.10gb".
    const std::int64_t gibibytes = ParseInt(size.substr(size.rfind('.') + 1)).value_or(0);
    // An instance may have a larger part of the card's memory than of its slices.
    const __int128 by_slices =
        __int128{device.mib} * UnsharedGpus({.extended = {{resource, count}}}) / kMillion;
    gpu_mib_ += std::max<__int128>(__int128{gibibytes} * 1024 * count - by_slices, 0);
  }
  if (device.sevenths == 7 || requests.gpus == 0) return AddGpus(device, UnsharedGpus(requests));
  const std::int64_t instances = UnsharedGpus({.gpus = requests.gpus});
  const std::int64_t part = instances * device.sevenths / 7;
  AddShare(device, part, device.mib * instances, static_cast<int>(100 * part / kMillion), instances);
}

void Usage::AddShare(const Device& device, std::int64_t millionths, GpuMemory memory, int cores,
                     std::int64_t count) {
  gpu_ += millionths;
  OfModel(device.model) += millionths;
  gpu_count_ += count;
  gpu_mib_ += device.mib > 0 ? memory / kMillion : 0;
  gpu_cores_ += cores;
}

void Usage::AddGpus(const Device& device, std::int64_t millionths) {
  if (millionths == 0) return;
  AddShare(device, millionths, device.mib * millionths, static_cast<int>(100 * millionths / kMillion),
           millionths);
}

void Usage::Add(const Usage& other, int sign) {
  memory_ += sign * other.memory_;
  cpu_milli_ += sign * other.cpu_milli_;
  gpu_ += sign * other.gpu_;
  gpu_count_ += sign * other.gpu_count_;
  gpu_mib_ += sign * other.gpu_mib_;
  gpu_cores_ += sign * other.gpu_cores_;
  for (const auto& [model, millionths] : other.by_model_) OfModel(model) += sign * millionths;
}

void Usage::LowerTo(const Usage& other) {
  for (const auto field : {&Usage::gpu_, &Usage::gpu_count_, &Usage::gpu_mib_, &Usage::gpu_cores_})
    this->*field = std::min(this->*field, other.*field);
}

void Usage::RaiseTo(const Usage& other) {
  for (const auto field : {&Usage::gpu_, &Usage::gpu_count_, &Usage::gpu_mib_, &Usage::gpu_cores_})
    this->*field = std::max(this->*field, other.*field);
}

std::int64_t Usage::Of(std::string_view resource) const {
  if (resource == "gpu") return gpu_;
  if (resource == "cpu") return Narrowed(cpu_milli_);
  if (resource == "memory") return Narrowed(memory_);
  if (resource == kGpuCount) return gpu_count_;
  if (resource == kGpuMib) return gpu_mib_;
  if (resource == kGpuCores) return gpu_cores_;
  for (const auto& [model, millionths] : by_model_) {
    if (resource.starts_with("gpu/") && resource.substr(4) == model) return millionths;
  }
  return 0;
}

Amounts Usage::ToAmounts() const {
  Amounts amounts{{"gpu", gpu_}, {"cpu", Of("cpu")}, {"memory", Of("memory")}};
  for (const auto& [model, millionths] : by_model_) amounts["gpu/" + model] = millionths;
  return amounts;
}

std::int64_t& Usage::OfModel(const std::string& model) {
  const auto found = std::ranges::find(by_model_, model, &std::pair<std::string, std::int64_t>::first);
  return (found == by_model_.end() ? by_model_.emplace_back(model, 0) : *found).second;
}

}  // namespace allot
