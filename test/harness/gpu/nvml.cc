// Stands in for libnvidia-ml.so.1. A process sees the GPUs whose device nodes it has, numbered from 0, or
// with STAND_IN_ALL_GPUS set all eight. What goes on there is in nvml_activity.cc. Like the real library it
// needs only glibc, so that any image can load it.
#include "test/harness/gpu/nvml.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr unsigned kBridgeLinks = 12;  // Between GPUs 0 and 1, 2 and 3, and so on.
constexpr std::array<NvmlDevice, 8> kDevices = {{
    {0, "/dev/nvidia0", "GPU-7c1e52a9-03bd-4f68-9a41-d25e8b60c7f3"},
    {1, "/dev/nvidia1", "GPU-2f94d6b0-e871-45ca-b3d2-60a9c41f7e85"},
    {2, "/dev/nvidia2", "GPU-e5083b47-9c2f-41d6-87ae-13f7b9d5026c"},
    {3, "/dev/nvidia3", "GPU-4ab7f018-56e3-4d09-ac75-8e2c0d63f1b9"},
    {4, "/dev/nvidia4", "GPU-91d3c6e2-7a40-4b85-8f1c-35e0a7b942d6"},
    {5, "/dev/nvidia5", "GPU-0b6e8f53-d219-47ac-96b0-c4f28d1a73e9"},
    {6, "/dev/nvidia6", "GPU-c8257a1d-4fb6-403e-b9d7-7a61e05c38f2"},
    {7, "/dev/nvidia7", "GPU-5d40e9c7-b385-4a12-a06f-e9b3742d81c0"},
}};

int open_sessions = 0;

bool Exists(const char* node) {
  return std::getenv("STAND_IN_ALL_GPUS") != nullptr || access(node, F_OK) == 0;
}

bool IsVisible(const NvmlDevice& device) { return Exists(device.node); }

NvmlStatus Check(const NvmlDevice* device, const void* out) {
  if (open_sessions == 0) return kNvmlUninitialized;
  return device == nullptr || out == nullptr ? kNvmlInvalidArgument : kNvmlSuccess;
}

NvmlStatus Copy(const char* text, char* out, unsigned size) {
  const std::size_t needed = std::strlen(text) + 1;
  if (size < needed) return kNvmlInsufficientSize;
  std::memcpy(out, text, needed);
  return kNvmlSuccess;
}

}  // namespace

int nvmlInit_v2() {
  if (!Exists("/dev/nvidiactl")) return kNvmlDriverNotLoaded;
  ++open_sessions;
  return kNvmlSuccess;
}

int nvmlShutdown() {
  if (open_sessions == 0) return kNvmlUninitialized;
  --open_sessions;
  return kNvmlSuccess;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  if (open_sessions == 0) return kNvmlUninitialized;
  if (count == nullptr) return kNvmlInvalidArgument;
  *count = 0;
  for (const NvmlDevice& device : kDevices) *count += IsVisible(device) ? 1 : 0;
  return kNvmlSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const NvmlDevice** device) {
  if (open_sessions == 0) return kNvmlUninitialized;
  if (device == nullptr) return kNvmlInvalidArgument;
  for (const NvmlDevice& candidate : kDevices) {
    if (!IsVisible(candidate)) continue;
    if (index-- > 0) continue;
    *device = &candidate;
    return kNvmlSuccess;
  }
  return kNvmlInvalidArgument;
}

int nvmlDeviceGetUUID(const NvmlDevice* device, char* uuid, unsigned size) {
  const NvmlStatus status = Check(device, uuid);
  return status == kNvmlSuccess ? Copy(device->uuid, uuid, size) : status;
}

int nvmlDeviceGetName(const NvmlDevice* device, char* name, unsigned size) {
  const NvmlStatus status = Check(device, name);
  return status == kNvmlSuccess ? Copy("NVIDIA A100-SXM4-40GB", name, size) : status;
}

int nvmlDeviceGetMinorNumber(const NvmlDevice* device, unsigned* minor) {
  const NvmlStatus status = Check(device, minor);
  if (status == kNvmlSuccess) *minor = device->minor;
  return status;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, const NvmlDevice** device) {
  for (const NvmlDevice& candidate : kDevices) {
    if (!IsVisible(candidate) || std::strcmp(candidate.uuid, uuid) != 0) continue;
    *device = &candidate;
    return Check(*device, uuid);
  }
  return kNvmlNotFound;
}

int nvmlDeviceGetPciInfo_v3(const NvmlDevice* device, NvmlPciInfo* pci) {
  const NvmlStatus status = Check(device, pci);
  if (status == kNvmlSuccess) *pci = {.bus = 0x10 + device->minor};
  return status;
}

int nvmlDeviceGetNvLinkState(const NvmlDevice* device, unsigned link, unsigned* active) {
  const NvmlStatus status = link < kBridgeLinks ? Check(device, active) : kNvmlInvalidArgument;
  if (status == kNvmlSuccess) *active = 1;
  return status;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(const NvmlDevice* device, unsigned /*link*/, unsigned* type) {
  *type = 0;  // A GPU.
  return Check(device, type);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(const NvmlDevice* device, unsigned /*link*/, NvmlPciInfo* pci) {
  return nvmlDeviceGetPciInfo_v3(&kDevices[device->minor ^ 1], pci);
}

int nvmlDeviceGetTopologyCommonAncestor(const NvmlDevice* a, const NvmlDevice* b, unsigned* level) {
  *level = a->minor / 4 == b->minor / 4 ? 30 : 50;  // A host bridge, or the link between two processors.
  return Check(a, level);
}

int nvmlDeviceSetMemoryLimits_v1(const NvmlDevice* device, NvmlMemoryLimits* limits) {
  std::array<char, 128> name{};
  std::array<char, 32> mib{};
  std::snprintf(name.data(), name.size(), "%s%s", kLimitAttribute, device->uuid);
  const int length = std::snprintf(mib.data(), mib.size(), "%llu", limits->hard_limit >> 20);
  return setxattr(limits->cgroup, name.data(), mib.data(), length, 0) == 0 ? kNvmlSuccess : kNvmlNotFound;
}
