// A CUDA program that needs only the driver. It takes MIB of the first GPU's memory, and then:
//   hold    does nothing, until it is stopped
//   work    runs kernels, until it is stopped
//   fault   writes to an address that it does not own, and ends
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

// Counts to a million in the word that it is given.
constexpr const char* kKernel = R"(
.version 6.0
.target sm_50
.address_size 64
.visible .entry count(.param .u64 word) {
  .reg .u64 address;
  .reg .u32 n;
  .reg .pred more;
  ld.param.u64 address, [word];
  mov.u32 n, 0;
again:
  add.u32 n, n, 1;
  st.volatile.global.u32 [address], n;
  setp.lt.u32 more, n, 1000000;
  @more bra again;
  ret;
})";

// The arguments must have exactly the types that the function takes.
template <typename... Args>
void Cuda(const char* function, Args... args) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto typed = reinterpret_cast<int (*)(Args...)>(driver ? dlsym(driver, function) : nullptr);
  if (const int status = typed ? typed(args...) : -1; status != 0) {
    std::fprintf(stderr, "%s failed with code %d\n", function, status);
    std::exit(1);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc == 3 ? argv[1] : "";
  if (mode != "hold" && mode != "work" && mode != "fault") {
    std::fputs("usage: cuda-load hold|work|fault MIB\n", stderr);
    return 2;
  }
  void* context = nullptr;
  unsigned long long memory = 0;
  Cuda("cuInit", 0U);
  Cuda("cuCtxCreate_v2", &context, 0U, 0);
  Cuda("cuMemAlloc_v2", &memory, std::stoul(argv[2]) << 20);
  if (mode == "hold") return pause();

  void* module = nullptr;
  void* kernel = nullptr;
  Cuda("cuModuleLoadData", &module, kKernel);
  Cuda("cuModuleGetFunction", &kernel, module, "count");
  if (mode == "fault") memory = 8;
  for (std::array<void*, 1> arguments{&memory};;) {
    Cuda("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, nullptr, arguments.data(), nullptr);
    Cuda("cuCtxSynchronize");
  }
}
