#include <cstdio>
#include <cstdlib>

// As many GPUs as FAKE_NVML_GPUS says.
extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(std::strtoul(std::getenv("FAKE_NVML_GPUS"), nullptr, 10));
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned /*index*/, void** device) {
  *device = nullptr;
  return 0;
}

int nvmlDeviceGetUUID(void* /*device*/, char* uuid, unsigned length) {
  return std::snprintf(uuid, length, "GPU-from-nvml") > 0 ? 0 : 1;
}
}
