#include "operator/agent/host.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "operator/base/text.h"

namespace allot {
namespace {

std::string Contents(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

}  // namespace

// The kubelet names the cgroup "pod<UID>", with "_" for "-" under systemd. The first counts: any below it is
// the pod's own making.
std::string PodInCgroups(std::string_view cgroups) {
  constexpr std::size_t kUidLength = 36;
  for (std::size_t at = 0; (at = cgroups.find("pod", at)) != std::string_view::npos;) {
    at += 3;
    std::string uid(cgroups.substr(at, kUidLength));
    std::ranges::replace(uid, '_', '-');
    if (uid.size() == kUidLength && uid.find_first_not_of("0123456789abcdef-") == std::string::npos)
      return uid;
  }
  return {};
}

std::string PodOfProcess(unsigned pid) {
  return PodInCgroups(Contents("/proc/" + std::to_string(pid) + "/cgroup"));
}

std::string BootId() { return std::string(Trim(Contents("/proc/sys/kernel/random/boot_id"))); }

bool HasCgroupV2() { return std::ifstream("/sys/fs/cgroup/cgroup.controllers").good(); }

// Where the device plugin has written a spec, pods get their GPUs by that. The other is the toolkit's own.
std::optional<bool> ToolkitHasMemoryHook(const std::filesystem::path& specs) {
  for (const char* name : {"k8s.device-plugin.nvidia.com-gpu.json", "nvidia.yaml"}) {
    if (const std::string spec = Contents(specs / name); !spec.empty())
      return spec.find("apply-cuda-memory-limits") != std::string::npos;
  }
  return std::nullopt;
}

}  // namespace allot
