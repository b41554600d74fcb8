#include "operator/agent/nvml.h"

#include <dlfcn.h>

#include <array>

#include "operator/base/quantity.h"

namespace allot {

// The container runtime injects the library, and does not always tell the loader where.
Result<std::unique_ptr<Nvml>> Nvml::Open() {
  for (const std::string folder : {"", "/usr/lib64/", "/usr/local/nvidia/lib64/"}) {
    void* library = dlopen((folder + "libnvidia-ml.so.1").c_str(), RTLD_NOW);
    if (library == nullptr) continue;
    auto nvml = std::make_unique<Nvml>(library);
    if (const int status = nvml->Call("nvmlInit_v2"); status != kSuccess)
      return Fail("nvmlInit failed with code {}", status);
    return nvml;
  }
  return Fail("libnvidia-ml.so.1 cannot be loaded");
}

Nvml::~Nvml() {
  Call("nvmlShutdown");
  dlclose(library_);
}

void* Nvml::Find(const char* function) const { return dlsym(library_, function); }

Result<std::vector<Result<Nvml::Gpu>>> Nvml::Gpus() const {
  unsigned count = 0;
  if (const int status = Call("nvmlDeviceGetCount_v2", &count); status != kSuccess)
    return Fail("NVML failed with code {}", status);
  std::vector<Result<Gpu>> gpus;
  gpus.reserve(count);
  for (unsigned index = 0; index < count; ++index) gpus.push_back(GpuAt(index));
  return gpus;
}

Result<Nvml::Gpu> Nvml::GpuAt(unsigned index) const {
  constexpr unsigned kLongest = 96;
  Handle handle = nullptr;
  std::array<char, kLongest + 1> uuid{};
  std::array<char, kLongest + 1> model{};
  Memory memory;
  int status = Call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
  if (status == kSuccess) status = Call("nvmlDeviceGetUUID", handle, uuid.data(), kLongest);
  if (status != kSuccess) return Fail("NVML failed with code {}", status);
  Call("nvmlDeviceGetName", handle, model.data(), kLongest);
  Call("nvmlDeviceGetMemoryInfo", handle, &memory);
  return Gpu{handle, {uuid.data(), model.data(), static_cast<std::int64_t>(memory.total / kMebibyte)}};
}

Result<std::vector<GpuFacts>> AskNvml() {
  const auto gpus = Nvml::Open().and_then([](const auto& nvml) { return nvml->Gpus(); });
  if (!gpus) return Fail(gpus);
  std::vector<GpuFacts> facts;
  for (const Result<Nvml::Gpu>& gpu : *gpus) {
    if (!gpu) return Fail(gpu);
    facts.push_back(gpu->facts);
  }
  return facts;
}

}  // namespace allot
