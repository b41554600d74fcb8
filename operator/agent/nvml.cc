#include "operator/agent/nvml.h"

#include <dlfcn.h>

#include <array>
#include <memory>

#include "operator/base/quantity.h"

namespace allot {
namespace {

// The container runtime injects the library, and does not always tell the loader where.
void* OpenNvml() {
  for (const std::string folder : {"", "/usr/lib64/", "/usr/local/nvidia/lib64/"}) {
    if (void* library = dlopen((folder + "libnvidia-ml.so.1").c_str(), RTLD_NOW)) return library;
  }
  return nullptr;
}

}  // namespace

Result<std::vector<VisibleGpu>> AskNvml() {
  const std::unique_ptr<void, int (*)(void*)> library(OpenNvml(), dlclose);
  if (!library) return Fail("libnvidia-ml.so.1 cannot be loaded");
  const auto call = [&library]<typename... Args>(const char* name, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(library.get(), name));
    return function != nullptr ? function(args...) : -1;
  };
  unsigned count = 0;
  int status = call("nvmlInit_v2");
  if (status != 0) return Fail("nvmlInit failed with code {}", status);
  status = call("nvmlDeviceGetCount_v2", &count);
  std::vector<VisibleGpu> gpus;
  for (unsigned i = 0; i < count && status == 0; ++i) {
    constexpr unsigned kLongest = 96;
    void* device = nullptr;
    std::array<char, kLongest + 1> uuid{};
    std::array<char, kLongest + 1> model{};
    std::array<unsigned long long, 3> memory{};  // nvmlMemory_t: total, free and used.
    status = call("nvmlDeviceGetHandleByIndex_v2", i, &device);
    if (status == 0) status = call("nvmlDeviceGetUUID", device, uuid.data(), kLongest);
    if (status != 0) break;
    call("nvmlDeviceGetName", device, model.data(), kLongest);
    call("nvmlDeviceGetMemoryInfo", device, memory.data());
    gpus.push_back({uuid.data(), model.data(), static_cast<std::int64_t>(memory[0] / kMebibyte)});
  }
  call("nvmlShutdown");
  if (status != 0) return Fail("NVML failed with code {}", status);
  return gpus;
}

}  // namespace allot
