// Stands in for `nvidia-cdi-hook apply-cuda-memory-limits` of nvidia-container-toolkit 1.20.1
// (cmd/nvidia-cdi-hook/apply-cuda-memory-limits). The runtime gives it the container's state.
#include <fstream>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "operator/base/result.h"
#include "operator/base/text.h"
#include "test/harness/gpu/nvml.h"

namespace allot::test::gpu {
namespace {

using nlohmann::json;

Result<> ApplyLimits(const char* uuid) {
  const json state = json::parse(std::cin);
  const json config = json::parse(std::ifstream(state.value("bundle", "") + "/config.json"));
  std::map<std::string, std::string> env;
  for (const std::string variable : config.at("process").at("env"))
    env[variable.substr(0, variable.find('='))] = variable.substr(variable.find('=') + 1);
  if (!env.contains("NVIDIA_GPU_MEMORY_REQUEST") || !env.contains("NVIDIA_GPU_MEMORY_LIMIT")) return {};
  const auto request = ParseInt(env["NVIDIA_GPU_MEMORY_REQUEST"]);
  const auto limit = ParseInt(env["NVIDIA_GPU_MEMORY_LIMIT"]);
  if (!(request >= 0 && limit >= request))
    return Fail("the memory request and limit are not numbers in order");

  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/cgroup", state.value("pid", 0))), line);
  if (!line.starts_with("0::")) return Fail("memory limits need cgroup v2");
  const std::string cgroup = "/sys/fs/cgroup" + line.substr(3);
  NvmlMemoryLimits limits{cgroup.c_str(), (1ULL << 20) * *request, (1ULL << 20) * *limit};
  const NvmlDevice* device = nullptr;
  int status = nvmlInit_v2();
  if (status == 0) status = nvmlDeviceGetHandleByUUID(uuid, &device);
  if (status == 0) status = nvmlDeviceSetMemoryLimits_v1(device, &limits);
  return status == 0 ? Result<>() : Fail("NVML failed with code {}", status);
}

}  // namespace
}  // namespace allot::test::gpu

int main(int argc, char** argv) {
  const bool known = argc == 4 && std::string_view(argv[1]) == "apply-cuda-memory-limits";
  const allot::Result<> applied =
      known ? allot::test::gpu::ApplyLimits(argv[3])
            : allot::Fail("usage: nvidia-cdi-hook apply-cuda-memory-limits --gpu-id UUID");
  if (!applied) fmt::print(stderr, "{}\n", applied.error());
  return applied ? 0 : 1;
}
