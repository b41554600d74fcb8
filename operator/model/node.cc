#include "operator/model/node.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

template <typename Matches>
bool Passes(const GpuFilter& filter, Matches matches) {
  return (filter.allowed.empty() || std::ranges::any_of(filter.allowed, matches)) &&
         std::ranges::none_of(filter.denied, matches);
}

// Labels that people write are often shorter than NVML's name: a100-40gb for a100-sxm4-40gb.
bool Abbreviates(std::string_view label, std::string_view model) {
  const std::vector<std::string_view> words = Split(model, '-');
  return !label.empty() && std::ranges::all_of(Split(label, '-'), [&words](std::string_view word) {
    return std::ranges::count(words, word) > 0;
  });
}

GpuMemory Exactly(Share share, std::int64_t total_mib) {
  return FromMib(share.mib) + share.millionths * total_mib;
}

}  // namespace

GpuMemory Device::Size(Share share) const {
  const std::int64_t total = Capacity() / kMillion;
  if (Cuts(share)) {
    const Partition* smallest = layout ? layout->SmallestFor(share) : nullptr;
    return smallest != nullptr ? Exactly(smallest->size(), total) : FromMib(total + 1);
  }
  switch (rounding) {
    case Rounding::kExact: break;
    case Rounding::kKai: {
      // In floating point on purpose: KAI truncates 0.29 x 100 to 28, and its placements must fit here.
      const double part = static_cast<double>(share.millionths) / kMillion * static_cast<double>(total);
      return FromMib(share.mib + static_cast<std::int64_t>(part));
    }
    case Rounding::kPlugin: {
      // Parts round down so that two halves fit, amounts up so that nobody gets less than asked.
      // Never zero, which the plugins read as unlimited.
      const std::int64_t units = share.mib > 0 ? (share.mib + unit_mib - 1) / unit_mib
                                               : share.millionths * total / kMillion / unit_mib;
      return FromMib(std::max<std::int64_t>(units, 1) * unit_mib);
    }
    case Rounding::kPolicy: {
      const std::int64_t asked = std::max<std::int64_t>(Exactly(share, total) / kMillion, 1);
      return FromMib(layout->bytes.RoundUp(asked * kMebibyte).value_or(kMaxAmount) / kMebibyte);
    }
  }
  return Exactly(share, total);
}

GpuMemory Device::Size(const Grant& grant) const {
  return grant.partition.empty() ? Size(grant.memory) : Exactly(grant.memory, Capacity() / kMillion);
}

Device Node::GpuOf(const GpuType& type) const {
  Device gpu = typical;
  if (!type.model.empty() && !Abbreviates(gpu.model, type.model)) gpu.model = type.model;
  if (type.mib > 0) {
    gpu.mib = gpu.rounding == Device::Rounding::kKai ? type.mib - type.mib % 100
                                                     : std::max<std::int64_t>(type.mib - headroom_mib, 1);
  }
  return gpu;
}

bool Node::Enforces(std::string_view resource) const {
  return !keys::IsVgpuResource(resource) || allocatable.Extended(resource) > 0 ||
         std::ranges::count(withdrawn, resource) > 0;
}

std::string CanonicalModel(std::string_view model) {
  constexpr std::string_view kVendor = "nvidia-";
  std::string name = Lower(Trim(model));
  std::ranges::replace(name, ' ', '-');
  while (name.starts_with(kVendor)) name.erase(0, kVendor.size());
  return name;
}

bool AllowsModel(const GpuFilter& filter, std::string_view canonical_model) {
  return Passes(filter, [canonical_model](std::string_view item) {
    return item.starts_with('=') ? canonical_model == item.substr(1)
                                 : canonical_model.find(item) != std::string_view::npos;
  });
}

bool AllowsUuid(const GpuFilter& filter, std::string_view uuid) {
  return Passes(filter, [uuid](std::string_view item) { return item == uuid; });
}

bool NamesGpu(std::string_view name, std::string_view uuid) {
  return name == uuid || name == uuid.substr(0, kShortUuid);
}

bool IsFaulty(const Node& node, std::string_view uuid) {
  return std::ranges::count(node.faults(), uuid, &GpuFault::gpu) > 0;
}

bool IsCordoned(const Node& node, std::string_view uuid) {
  return std::ranges::any_of(node.cordoned, [uuid](const std::string& name) { return NamesGpu(name, uuid); });
}

}  // namespace allot
