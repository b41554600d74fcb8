#include "operator/agent/reserve.h"

#include <filesystem>
#include <fstream>

#include "operator/base/json_value.h"
#include "operator/base/log.h"
#include "operator/base/process.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/api.h"

namespace allot {
namespace {

// An index such as "0" means nothing outside this container, so only UUIDs count.
std::vector<std::string> AskDevicePlugin() {
  std::vector<std::string> devices = SplitList(GetEnv("NVIDIA_VISIBLE_DEVICES"));
  std::error_code absent;
  for (const auto& mount : std::filesystem::directory_iterator("/var/run/nvidia-container-devices", absent))
    devices.push_back(mount.path().filename());
  for (std::string& device : devices) device.erase(0, device.find('=') + 1);  // A CDI name ends in the UUID.
  std::erase_if(devices, [](const std::string& device) { return !device.starts_with("GPU-"); });
  return devices;
}

Task<Result<>> ReportGpu(Api& api, std::string path, GpuFacts gpu) {
  Json annotations{{keys::kReservedUuid, gpu.uuid}};
  if (!gpu.model.empty()) annotations[keys::kGpuModel] = gpu.model;
  if (gpu.mib > 0) annotations[keys::kGpuMemory] = std::to_string(gpu.mib);
  const std::string patch = Dump({{"metadata", {{"annotations", annotations}}}});
  for (int attempt = 1;; ++attempt) {
    const ApiResponse reply = co_await api.Patch(path, patch);
    if (reply.ok()) co_return Result<>();
    // In the middle of a rollback, the earlier release's policy allows only the UUID.
    if (reply.refused() && annotations.size() > 1) co_return co_await ReportGpu(api, path, {gpu.uuid});
    if (reply.refused() || reply.not_found() || attempt == 12)
      co_return Fail("reporting GPU {}: {}", gpu.uuid, reply.Message());
    co_await Sleep(api.loop(), Backoff(api.loop(), attempt, 100ms, 4s));
  }
}

}  // namespace

Result<GpuFacts> DiscoverGpu() {
  const Result<std::vector<GpuFacts>> nvml = AskNvml();
  if (nvml && nvml->size() == 1) return nvml->front();
  if (const std::vector<std::string> given = AskDevicePlugin(); given.size() == 1)
    return GpuFacts{given.front()};
  return Fail(
      "cannot tell which GPU this pod holds: {}, and NVIDIA_VISIBLE_DEVICES is {}, not one UUID; check "
      "reservation.runtimeClassName",
      nvml ? fmt::format("NVML shows {} GPUs", nvml->size()) : nvml.error(),
      Quote(GetEnv("NVIDIA_VISIBLE_DEVICES")));
}

Result<> RunReservation(Connection connection) {
  const std::string name = GetEnv("POD_NAME");
  const std::string ns = GetEnv("POD_NAMESPACE");
  if (name.empty() || ns.empty()) return Fail("POD_NAME and POD_NAMESPACE must be set");
  const Result<GpuFacts> gpu = DiscoverGpu();
  if (!gpu) return Fail(gpu);
  {
    EventLoop loop;
    const Result<std::unique_ptr<Transport>> transport = Connect(loop, std::move(connection));
    if (!transport) return Fail(transport);
    Api api(loop, **transport);
    if (Result<> reported = loop.Await(ReportGpu(api, kPods.Path(ns, name), *gpu)); !reported)
      return reported;
  }
  log::Info("holding GPU", {{"uuid", gpu->uuid}});
  RunIdle();
  return {};
}

void RunCanary(const std::string& report_file) {
  const Result<std::vector<GpuFacts>> gpus = AskNvml();
  Json seen{{"gpus", Json::array()}, {"visibleDevices", GetEnv("NVIDIA_VISIBLE_DEVICES")}};
  if (!gpus) seen["error"] = gpus.error();
  for (const GpuFacts& gpu : gpus.value_or(std::vector<GpuFacts>()))
    seen["gpus"].push_back({{"uuid", gpu.uuid}, {"model", gpu.model}, {"memoryMiB", gpu.mib}});
  fmt::print("{}\n", Dump(seen));
  if (!report_file.empty()) std::ofstream(report_file) << Dump(seen);
}

void RunIdle() {
  EventLoop loop;
  loop.OnTermination([&loop] { loop.Stop(); });
  loop.Run();
}

}  // namespace allot
