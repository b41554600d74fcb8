#pragma once

// The part of NVIDIA's management library that Allot and the stand-ins call. A status of 0 is success.
extern "C" {

struct NvmlDevice;

struct NvmlMemory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

int nvmlInit_v2();
int nvmlShutdown();
int nvmlDeviceGetCount_v2(unsigned* count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const NvmlDevice** device);
int nvmlDeviceGetUUID(const NvmlDevice* device, char* uuid, unsigned size);
int nvmlDeviceGetName(const NvmlDevice* device, char* name, unsigned size);
int nvmlDeviceGetMinorNumber(const NvmlDevice* device, unsigned* minor);
int nvmlDeviceGetMemoryInfo(const NvmlDevice* device, NvmlMemory* memory);
}
