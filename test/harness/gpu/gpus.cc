#include "test/harness/gpu/gpus.h"

#include <array>

#include "test/harness/gpu/nvml.h"

namespace allot::test::gpu {

Result<std::vector<Gpu>> ListGpus() {
  if (const int status = nvmlInit_v2(); status != 0)
    return Fail("failed to initialize NVML: code {}", status);
  std::vector<Gpu> gpus;
  unsigned count = 0;
  int status = nvmlDeviceGetCount_v2(&count);
  for (unsigned index = 0; index < count && status == 0; ++index) {
    const NvmlDevice* device = nullptr;
    std::array<char, 96> uuid{};
    unsigned minor = 0;
    status = nvmlDeviceGetHandleByIndex_v2(index, &device);
    if (status == 0) status = nvmlDeviceGetUUID(device, uuid.data(), uuid.size());
    if (status == 0) status = nvmlDeviceGetMinorNumber(device, &minor);
    gpus.push_back({uuid.data(), fmt::format("/dev/nvidia{}", minor)});
  }
  nvmlShutdown();
  if (status != 0) return Fail("NVML failed with code {}", status);
  return gpus;
}

}  // namespace allot::test::gpu
