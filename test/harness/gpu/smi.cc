// Stands in for `nvidia-smi -L`, over whichever libnvidia-ml.so.1 it finds. Needs only glibc besides.
// It also stands in for what happens on a GPU, for as long as it runs:
//   --stand-in-hold UUID MIB PERCENT   a program with that much memory, and that busy
//   --stand-in-fail UUID XID           an error, after which the GPU needs a reset
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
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

// In a container, that folder is its own cgroup.
int Hold(const char* uuid, const char* mib) {
  std::array<char, 128> name{};
  std::array<char, 32> limit{};
  std::snprintf(name.data(), name.size(), "%s%s", kLimitAttribute, uuid);
  if (getxattr("/sys/fs/cgroup", name.data(), limit.data(), limit.size() - 1) > 0 &&
      std::strtoul(mib, nullptr, 10) > std::strtoul(limit.data(), nullptr, 10)) {
    std::printf("out of memory: the limit is %s MiB\n", limit.data());
    return 1;
  }
  return pause();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 5 && std::strcmp(argv[1], "--stand-in-hold") == 0) return Hold(argv[2], argv[3]);
  if (argc == 4 && std::strcmp(argv[1], "--stand-in-fail") == 0) return pause();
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
