#include "operator/agent/nvml_links.h"

#include <algorithm>
#include <array>

namespace allot {
namespace {

constexpr unsigned kMostLinks = 36;
constexpr unsigned kSwitch = 2;  // Of nvmlIntNvLinkDeviceType_t.

struct PciInfo {
  std::array<char, 16> legacy_id{};
  std::array<unsigned, 3> address{};  // Domain, bus and device.
  std::array<unsigned, 2> product{};
  std::array<char, 32> id{};
};

// Where one GPU's active NVLinks end.
struct Ends {
  PciInfo own;
  std::vector<std::array<unsigned, 3>> gpus;
  std::int64_t switches = 0;
};

Ends EndsOf(const Nvml& nvml, Nvml::Handle gpu) {
  Ends ends;
  nvml.Call("nvmlDeviceGetPciInfo_v3", gpu, &ends.own);
  for (unsigned link = 0; link < kMostLinks; ++link) {
    unsigned active = 0;
    unsigned type = 0;
    PciInfo remote;
    if (nvml.Call("nvmlDeviceGetNvLinkState", gpu, link, &active) != Nvml::kSuccess || active != 1) continue;
    nvml.Call("nvmlDeviceGetNvLinkRemoteDeviceType", gpu, link, &type);
    if (type == kSwitch) {
      ++ends.switches;
    } else if (nvml.Call("nvmlDeviceGetNvLinkRemotePciInfo_v2", gpu, link, &remote) == Nvml::kSuccess) {
      ends.gpus.push_back(remote.address);
    }
  }
  return ends;
}

std::string PcieLink(const Nvml& nvml, Nvml::Handle a, Nvml::Handle b) {
  constexpr std::array kByTens{"PIX", "PIX", "PXB", "PHB", "NODE", "SYS"};  // Of nvmlGpuTopologyLevel_t.
  unsigned level = 0;
  const bool known = nvml.Call("nvmlDeviceGetTopologyCommonAncestor", a, b, &level) == Nvml::kSuccess;
  return known && level / 10 < kByTens.size() ? kByTens[level / 10] : "";
}

}  // namespace

void FindLinks(const Nvml& nvml, std::vector<Nvml::Gpu>& gpus) {
  std::vector<Ends> ends;
  ends.reserve(gpus.size());
  for (const Nvml::Gpu& gpu : gpus) ends.push_back(EndsOf(nvml, gpu.handle));
  for (std::size_t from = 0; from < gpus.size(); ++from) {
    for (std::size_t to = 0; to < gpus.size(); ++to) {
      const std::int64_t nvlinks = std::ranges::count(ends[from].gpus, ends[to].own.address) +
                                   std::min(ends[from].switches, ends[to].switches);
      gpus[from].facts.links.push_back(from == to    ? "X"
                                       : nvlinks > 0 ? fmt::format("NV{}", nvlinks)
                                                     : PcieLink(nvml, gpus[from].handle, gpus[to].handle));
    }
  }
}

}  // namespace allot
