// Stands in for libnvidia-ml.so.1. A process sees the GPUs whose device nodes it has, numbered from 0.
// Like the real library it needs only glibc, so that any image can load it.
#include "test/harness/gpu/nvml.h"

#include <unistd.h>

#include <array>
#include <cstring>

struct NvmlDevice {
  unsigned minor;
  const char* node;
  const char* uuid;
};

namespace {

enum Status {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
};

constexpr unsigned long long kMemoryBytes = 40ULL << 30;
constexpr std::array<NvmlDevice, 4> kDevices = {{
    {0, "/dev/nvidia0", "GPU-7c1e52a9-03bd-4f68-9a41-d25e8b60c7f3"},
    {1, "/dev/nvidia1", "GPU-2f94d6b0-e871-45ca-b3d2-60a9c41f7e85"},
    {2, "/dev/nvidia2", "GPU-e5083b47-9c2f-41d6-87ae-13f7b9d5026c"},
    {3, "/dev/nvidia3", "GPU-4ab7f018-56e3-4d09-ac75-8e2c0d63f1b9"},
}};

int open_sessions = 0;

bool IsVisible(const NvmlDevice& device) { return access(device.node, F_OK) == 0; }

Status Check(const NvmlDevice* device, const void* out) {
  if (open_sessions == 0) return kUninitialized;
  return device == nullptr || out == nullptr ? kInvalidArgument : kSuccess;
}

Status Copy(const char* text, char* out, unsigned size) {
  const std::size_t needed = std::strlen(text) + 1;
  if (size < needed) return kInsufficientSize;
  std::memcpy(out, text, needed);
  return kSuccess;
}

}  // namespace

int nvmlInit_v2() {
  if (access("/dev/nvidiactl", F_OK) != 0) return kDriverNotLoaded;
  ++open_sessions;
  return kSuccess;
}

int nvmlShutdown() {
  if (open_sessions == 0) return kUninitialized;
  --open_sessions;
  return kSuccess;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  if (open_sessions == 0) return kUninitialized;
  if (count == nullptr) return kInvalidArgument;
  *count = 0;
  for (const NvmlDevice& device : kDevices) *count += IsVisible(device) ? 1 : 0;
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const NvmlDevice** device) {
  if (open_sessions == 0) return kUninitialized;
  if (device == nullptr) return kInvalidArgument;
  for (const NvmlDevice& candidate : kDevices) {
    if (!IsVisible(candidate)) continue;
    if (index-- > 0) continue;
    *device = &candidate;
    return kSuccess;
  }
  return kInvalidArgument;
}

int nvmlDeviceGetUUID(const NvmlDevice* device, char* uuid, unsigned size) {
  const Status status = Check(device, uuid);
  return status == kSuccess ? Copy(device->uuid, uuid, size) : status;
}

int nvmlDeviceGetName(const NvmlDevice* device, char* name, unsigned size) {
  const Status status = Check(device, name);
  return status == kSuccess ? Copy("NVIDIA A100-SXM4-40GB", name, size) : status;
}

int nvmlDeviceGetMinorNumber(const NvmlDevice* device, unsigned* minor) {
  const Status status = Check(device, minor);
  if (status == kSuccess) *minor = device->minor;
  return status;
}

int nvmlDeviceGetMemoryInfo(const NvmlDevice* device, NvmlMemory* memory) {
  const Status status = Check(device, memory);
  if (status == kSuccess) *memory = {.total = kMemoryBytes, .free = kMemoryBytes, .used = 0};
  return status;
}
