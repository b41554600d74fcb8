// Stands in for the one use of nvidia-ctk here: it prints the spec for management containers, whose only
// device is "all" (nvidia-container-toolkit: pkg/nvcdi/management.go).
#include <cstdio>

#include "operator/base/text.h"
#include "test/harness/gpu/cdi.h"

int main(int argc, char** argv) {
  using namespace allot::test::gpu;
  constexpr std::string_view kArguments =
      "cdi generate --mode=management --vendor=management.nvidia.com --format=json";
  if (allot::Join(std::vector<std::string>(argv + 1, argv + argc), " ") != kArguments) {
    fmt::print(stderr, "usage: nvidia-ctk {}\n", kArguments);
    return 2;
  }
  const auto gpus = ListGpus();
  if (!gpus) {
    fmt::print(stderr, "{}\n", gpus.error());
    return 1;
  }
  fmt::print("{}\n", MakeSpec(kManagementKind, {{"all", *gpus}}));
}
