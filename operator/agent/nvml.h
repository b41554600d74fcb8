#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operator/base/result.h"
#include "operator/model/agent_report.h"

namespace allot {

// A session with NVIDIA's management library. It is loaded at run time, so one binary serves any driver, or
// none. Only its functions' names and the layouts of their arguments are known here.
class Nvml {
 public:
  using Handle = void*;
  enum Status { kSuccess = 0, kNotSupported = 3, kNotFound = 6, kTooSmall = 7, kNoSuchFunction = 13 };
  struct Memory {
    unsigned long long total = 0;
    unsigned long long free = 0;
    unsigned long long used = 0;
  };
  struct Gpu {
    Handle handle = nullptr;
    GpuFacts facts;  // Without links.
  };

  [[nodiscard]] static Result<std::unique_ptr<Nvml>> Open();
  explicit Nvml(void* library) : library_(library) {}
  Nvml(const Nvml&) = delete;
  ~Nvml();

  // The arguments must have exactly the types that the function takes.
  template <typename... Args>
  int Call(const char* function, Args... args) const {
    const auto typed = reinterpret_cast<int (*)(Args...)>(Find(function));
    return typed != nullptr ? typed(args...) : kNoSuchFunction;
  }
  [[nodiscard]] void* Find(const char* function) const;

  // Each that this container was given, or why it does not answer.
  [[nodiscard]] Result<std::vector<Result<Gpu>>> Gpus() const;

 private:
  [[nodiscard]] Result<Gpu> GpuAt(unsigned index) const;

  void* library_;
};

// The GPUs that this container can use.
[[nodiscard]] Result<std::vector<GpuFacts>> AskNvml();

}  // namespace allot
