#include "operator/agent/health.h"

#include <algorithm>
#include <array>
#include <set>

namespace allot {
namespace {

// The rest are a program's own doing, which NVIDIA's device plugin passes over too.
bool IsHardwareXid(int xid) { return std::ranges::count(std::array{13, 31, 43, 45, 68, 109}, xid) == 0; }

std::vector<std::string> PodsOn(const GpuSample& gpu) {
  std::set<std::string> pods;
  for (const ProcessSample& process : gpu.processes) pods.insert(process.pod_uid);
  pods.erase("");
  return {pods.begin(), pods.end()};
}

}  // namespace

std::vector<GpuFault> Health::Take(std::span<const GpuSample> gpus, std::span<const GpuFault> shown,
                                   const std::string& boot, Instant now, WallTime time) {
  for (const GpuSample& gpu : gpus) {
    const auto xid = std::ranges::find_if(gpu.xids, IsHardwareXid);
    // The error may have ended the processes, or left the GPU unable to list them.
    std::vector<std::string>& pods = last_pods_[gpu.uuid];
    if (xid == gpu.xids.end() || pods.empty()) pods = PodsOn(gpu);
    if (xid != gpu.xids.end()) unshown_.try_emplace(gpu.uuid, GpuFault{gpu.uuid, *xid, time, boot, pods});
    if (gpu.well != false) {
      unwell_.erase(gpu.uuid);
    } else if (!unwell_.insert(gpu.uuid)
                    .second) {  // Twice in a row. Its Xid may have come before the agent did.
      unshown_.try_emplace(gpu.uuid, GpuFault{gpu.uuid, 0, time, boot, pods});
    }
    if (xid != gpu.xids.end() || gpu.well != true) {
      well_since_.erase(gpu.uuid);
    } else {
      well_since_.try_emplace(gpu.uuid, now);
    }
  }
  std::map<std::string, GpuFault> faults = unshown_;
  for (const GpuFault& fault : shown) {
    if (fault.boot == boot) unshown_.erase(fault.gpu);
    const auto gpu = std::ranges::find(gpus, fault.gpu, &GpuSample::uuid);
    const bool rebooted = fault.boot != boot && (gpu == gpus.end() || gpu->well != false);
    const bool quiet = well_since_.contains(fault.gpu) && now - well_since_.at(fault.gpu) >= quiet_period_;
    if (!rebooted && !quiet && !unshown_.contains(fault.gpu)) faults[fault.gpu] = fault;
  }
  std::vector<GpuFault> listed;
  listed.reserve(faults.size());
  for (auto& [uuid, fault] : faults) listed.push_back(std::move(fault));
  return listed;
}

}  // namespace allot
