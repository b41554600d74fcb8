// Stands in for `nvidia-smi -L`, over whichever libnvidia-ml.so.1 it finds. Needs only glibc besides.
#include <array>
#include <cstdio>
#include <cstring>

#include "test/harness/gpu/nvml.h"

namespace {

int PrintGpu(unsigned index) {
  const NvmlDevice* device = nullptr;
  std::array<char, 96> name{};
  std::array<char, 96> uuid{};
  int status = nvmlDeviceGetHandleByIndex_v2(index, &device);
  if (status == 0) status = nvmlDeviceGetName(device, name.data(), name.size());
  if (status == 0) status = nvmlDeviceGetUUID(device, uuid.data(), uuid.size());
  if (status == 0) std::printf("GPU %u: %s (UUID: %s)\n", index, name.data(), uuid.data());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || std::strcmp(argv[1], "-L") != 0) {
    std::fputs("usage: nvidia-smi -L\n", stderr);
    return 2;
  }
  unsigned count = 0;
  int status = nvmlInit_v2();
  if (status == 0) status = nvmlDeviceGetCount_v2(&count);
  for (unsigned index = 0; index < count && status == 0; ++index) status = PrintGpu(index);
  if (status != 0) {
    std::fprintf(stderr, "NVML failed with code %d\n", status);
    return status;
  }
  if (count == 0) {
    std::puts("No devices found.");
    return 6;
  }
  return nvmlShutdown();
}
