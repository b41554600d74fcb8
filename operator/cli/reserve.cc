#include "operator/cli/reserve.h"

#include <dlfcn.h>

#include <array>
#include <filesystem>

#include "crds/json/json.h"
#include "operator/model/keys.h"
#include "operator/model/text.h"
#include "operator/runtime/api.h"
#include "operator/runtime/event_loop.h"
#include "operator/runtime/log.h"
#include "operator/runtime/process.h"

namespace allot {
namespace {

// The container runtime injects the library, so it can only be loaded at run time.
Result<std::vector<std::string>> AskNvml() {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen("libnvidia-ml.so.1", RTLD_NOW), dlclose);
  if (!library) return Fail("libnvidia-ml.so.1 cannot be loaded");
  const auto call = [&library]<typename... Args>(const char* name, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(library.get(), name));
    return function != nullptr ? function(args...) : -1;
  };
  unsigned count = 0;
  int status = call("nvmlInit_v2");
  if (status != 0) return Fail("nvmlInit failed with code {}", status);
  status = call("nvmlDeviceGetCount_v2", &count);
  std::vector<std::string> uuids;
  for (unsigned i = 0; i < count && status == 0; ++i) {
    void* device = nullptr;
    std::array<char, 96> uuid{};
    status = call("nvmlDeviceGetHandleByIndex_v2", i, &device);
    if (status == 0)
      status = call("nvmlDeviceGetUUID", device, uuid.data(), static_cast<unsigned>(uuid.size() - 1));
    uuids.emplace_back(uuid.data());
  }
  call("nvmlShutdown");
  if (status != 0) return Fail("NVML failed with code {}", status);
  return uuids;
}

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

Task<Result<>> ReportGpu(Api& api, std::string path, std::string uuid) {
  const std::string patch =
      fmt::format(R"({{"metadata":{{"annotations":{{"{}":{}}}}}}})", keys::kReservedUuid, JsonString(uuid));
  for (int attempt = 1;; ++attempt) {
    const ApiResponse reply = co_await api.Patch(path, patch);
    if (reply.ok()) co_return Result<>();
    if (reply.refused() || reply.not_found() || attempt == 12)
      co_return Fail("reporting GPU {}: {}", uuid, reply.Message());
    co_await Sleep(api.loop(), Backoff(api.loop(), attempt, 100ms, 4s));
  }
}

}  // namespace

Result<std::string> DiscoverGpu() {
  const Result<std::vector<std::string>> nvml = AskNvml();
  if (nvml && nvml->size() == 1) return nvml->front();
  if (const std::vector<std::string> given = AskDevicePlugin(); given.size() == 1) return given.front();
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
  const Result<std::string> uuid = DiscoverGpu();
  if (!uuid) return Fail(uuid);
  {
    EventLoop loop;
    const Result<std::unique_ptr<Transport>> transport = Connect(loop, std::move(connection));
    if (!transport) return Fail(transport);
    Api api(loop, **transport);
    if (Result<> reported = loop.Await(ReportGpu(api, kPods.Path(ns, name), *uuid)); !reported)
      return reported;
  }
  log::Info("holding GPU", {{"uuid", *uuid}});
  RunIdle();
  return {};
}

void RunIdle() {
  EventLoop loop;
  loop.OnTermination([&loop] { loop.Stop(); });
  loop.Run();
}

}  // namespace allot
