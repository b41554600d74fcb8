#pragma once

#include <array>

// The part of NVIDIA's management library that Allot and the stand-ins call, laid out as in its nvml.h.
extern "C" {

enum NvmlStatus {
  kNvmlSuccess = 0,
  kNvmlUninitialized = 1,
  kNvmlInvalidArgument = 2,
  kNvmlNotFound = 6,
  kNvmlInsufficientSize = 7,
  kNvmlDriverNotLoaded = 9,
  kNvmlTimeout = 10,
};

// Opaque in the real one.
struct NvmlDevice {
  unsigned minor;
  const char* node;
  const char* uuid;
};

struct NvmlMemory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct NvmlProcessInfo {
  unsigned pid;
  unsigned long long used_gpu_memory;
  unsigned gpu_instance_id;
  unsigned compute_instance_id;
};

struct NvmlProcessUtilization {
  unsigned pid;
  unsigned long long time_stamp;
  unsigned sm_util;
  unsigned mem_util;
  unsigned enc_util;
  unsigned dec_util;
};

struct NvmlUtilization {
  unsigned gpu;
  unsigned memory;
};

struct NvmlEventData {
  const NvmlDevice* device;
  unsigned long long event_type;
  unsigned long long event_data;
  unsigned gpu_instance_id;
  unsigned compute_instance_id;
};

struct NvmlFieldValue {
  unsigned field_id;
  unsigned scope_id;
  long long timestamp;
  long long latency_usec;
  int value_type;
  int status;
  union {
    unsigned ui_val;
    unsigned long long ull_val;
  } value;
};

struct NvmlPciInfo {
  std::array<char, 16> bus_id_legacy;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned pci_device_id;
  unsigned pci_sub_system_id;
  std::array<char, 32> bus_id;
};

struct NvmlMemoryLimits {
  const char* cgroup;
  unsigned long long soft_limit;
  unsigned long long hard_limit;
};

int nvmlInit_v2();
int nvmlShutdown();
int nvmlDeviceGetCount_v2(unsigned* count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const NvmlDevice** device);
int nvmlDeviceGetHandleByUUID(const char* uuid, const NvmlDevice** device);
int nvmlDeviceGetUUID(const NvmlDevice* device, char* uuid, unsigned size);
int nvmlDeviceGetName(const NvmlDevice* device, char* name, unsigned size);
int nvmlDeviceGetMinorNumber(const NvmlDevice* device, unsigned* minor);
int nvmlDeviceGetPciInfo_v3(const NvmlDevice* device, NvmlPciInfo* pci);
int nvmlDeviceGetNvLinkState(const NvmlDevice* device, unsigned link, unsigned* active);
int nvmlDeviceGetNvLinkRemoteDeviceType(const NvmlDevice* device, unsigned link, unsigned* type);
int nvmlDeviceGetNvLinkRemotePciInfo_v2(const NvmlDevice* device, unsigned link, NvmlPciInfo* pci);
int nvmlDeviceGetTopologyCommonAncestor(const NvmlDevice* a, const NvmlDevice* b, unsigned* level);
int nvmlDeviceSetMemoryLimits_v1(const NvmlDevice* device, NvmlMemoryLimits* limits);

int nvmlDeviceGetMemoryInfo(const NvmlDevice* device, NvmlMemory* memory);
int nvmlDeviceGetComputeRunningProcesses_v3(const NvmlDevice* device, unsigned* count,
                                            NvmlProcessInfo* infos);
int nvmlDeviceGetGraphicsRunningProcesses_v3(const NvmlDevice* device, unsigned* count,
                                             NvmlProcessInfo* infos);
int nvmlDeviceGetMPSComputeRunningProcesses_v3(const NvmlDevice* device, unsigned* count,
                                               NvmlProcessInfo* infos);
int nvmlDeviceGetProcessUtilization(const NvmlDevice* device, NvmlProcessUtilization* samples,
                                    unsigned* count, unsigned long long last_seen);
int nvmlDeviceGetUtilizationRates(const NvmlDevice* device, NvmlUtilization* utilization);
int nvmlDeviceGetFieldValues(const NvmlDevice* device, int count, NvmlFieldValue* values);
int nvmlEventSetCreate(void** set);
int nvmlEventSetFree(void* set);
int nvmlDeviceRegisterEvents(const NvmlDevice* device, unsigned long long types, void* set);
int nvmlEventSetWait_v2(void* set, NvmlEventData* data, unsigned timeout_ms);
}

// The stand-in driver keeps a cgroup's hard limit on a GPU in this attribute of it, followed by the GPU's
// UUID. The value is in MiB.
inline constexpr const char* kLimitAttribute = "user.nvidia.limit.";
