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

int nvmlDeviceGetName(void* /*device*/, char* name, unsigned length) {
  return std::snprintf(name, length, "Tesla T4") > 0 ? 0 : 1;
}

// Total, free and used.
int nvmlDeviceGetMemoryInfo(void* /*device*/, unsigned long long* memory) {
  memory[0] = memory[1] = 15360ULL << 20;
  memory[2] = 0;
  return 0;
}
}
