#include "operator/backends/share_values.h"

#include <algorithm>
#include <limits>

namespace allot {
namespace {

std::string KeyForAsk(keys::Key key, std::size_t ordinal) {
  return ordinal == 0 ? std::string(key) : fmt::format("{}.{}", key, ordinal);
}

// In millionths of what CUDA reports as the GPU's total, which under a cap is the cap.
std::int64_t FrameworkFraction(const Node& node, const Device& device, GpuMemory size, bool capped) {
  const GpuMemory context = device.mib > 0 ? std::min(FromMib(kContextMib), size / 2) : size / 10;
  const bool kept_back = device.mib > 0 && node.backend->uses_groups;
  const GpuMemory total = capped ? size : device.Capacity() + FromMib(kept_back ? node.headroom_mib : 0);
  return static_cast<std::int64_t>(static_cast<__int128>(size - context) * kMillion /
                                   std::max<GpuMemory>(total, 1));
}

}  // namespace

void WireShareValues(const GpuRequest& request, Wiring& wiring) {
  for (std::size_t ordinal = 0; const Ask& ask : request.asks) {
    auto& variables = wiring.containers[ask.position].variables;
    variables["ALLOT_GPU_MEMORY_MIB"].annotation = KeyForAsk(keys::kShareMib, ordinal);
    variables["ALLOT_GPU_FRACTION"].annotation = KeyForAsk(keys::kFrameworkFraction, ordinal++);
  }
}

// One value serves all of a container's GPUs, so it is the least of theirs.
std::map<std::string, std::string> ShareValuesOf(const Ledger& ledger, const Booking& booking) {
  constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();
  std::map<std::string, std::string> values;
  const Sharing& sharing = *booking.pod->sharing;
  const NodeBook* book = ledger.FindNode(booking.node);
  for (std::size_t ordinal = 0; book != nullptr && book->node && ordinal < sharing.request.asks.size();
       ++ordinal) {
    std::int64_t mib = kNone;
    std::int64_t fraction = kMillion;
    for (const Grant& grant : booking.grants) {
      const Gpu* gpu = book->Find(grant.device);
      if (gpu == nullptr || grant.position != sharing.request.asks[ordinal].position) continue;
      if (gpu->device.mib > 0) mib = std::min(mib, gpu->device.Size(grant) / kMillion);
      fraction = std::min(fraction, FrameworkFraction(*book->node, gpu->device, gpu->device.Size(grant),
                                                      sharing.capped || !grant.partition.empty()));
    }
    if (mib != kNone)
      values[KeyForAsk(keys::kShareMib, ordinal)] = std::to_string(std::max<std::int64_t>(mib, 1));
    values[KeyForAsk(keys::kFrameworkFraction, ordinal)] =
        FormatDecimal(std::max<std::int64_t>(fraction, 1), Scale::kMillionths);
  }
  return values;
}

void StampShareValues(std::int64_t mib, Wiring& wiring) {
  const Device device{.mib = mib};
  if (mib > 0) wiring.annotations[keys::kShareMib] = std::to_string(mib);
  wiring.annotations[keys::kFrameworkFraction] =
      FormatDecimal(FrameworkFraction({}, device, device.Capacity(), /*capped=*/true), Scale::kMillionths);
}

bool IsShareValue(std::string_view annotation) {
  return annotation.starts_with(keys::kShareMib) || annotation.starts_with(keys::kFrameworkFraction);
}

}  // namespace allot
