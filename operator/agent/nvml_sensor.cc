#include "operator/agent/nvml_sensor.h"

#include <algorithm>
#include <array>
#include <map>

#include "operator/agent/host.h"
#include "operator/agent/nvml_links.h"
#include "operator/base/log.h"
#include "operator/base/quantity.h"

namespace allot {
namespace {

// NVML's structures.
struct ProcessInfo {
  unsigned pid = 0;
  unsigned long long bytes = 0;  // All ones if unknown.
  std::array<unsigned, 2> mig_instance{};
};
struct ProcessUtilization {
  unsigned pid = 0;
  unsigned long long microseconds = 0;
  std::array<unsigned, 4> percent{};  // Of the multiprocessors, the memory, the encoder and the decoder.
};
struct Utilization {
  unsigned percent = 0;
  unsigned memory_percent = 0;
};
struct EventData {
  Nvml::Handle gpu = nullptr;
  unsigned long long type = 0;
  unsigned long long xid = 0;
  std::array<unsigned, 2> mig_instance{};
};
struct FieldValue {
  unsigned field = 0;
  unsigned scope = 0;
  std::array<long long, 2> times{};
  unsigned type = 0;
  int status = Nvml::kNotSupported;
  unsigned long long value = 0;
};

constexpr unsigned long long kXidEvents = 8;
constexpr unsigned kRecoveryActionField = 230;  // Zero if none is needed.
constexpr int kMostEventsAtOnce = 1000;

// Has `fill` write a list, with more room each time that it asks for it.
template <typename Item, typename Fill>
int ReadList(std::vector<Item>& items, Fill fill) {
  int status = Nvml::kTooSmall;
  for (unsigned room = 256; status == Nvml::kTooSmall && room <= 1 << 16; room *= 4) {
    items.assign(room, {});
    unsigned count = room;
    status = fill(items.data(), &count);
    items.resize(status == Nvml::kSuccess ? std::min(count, room) : 0);
  }
  return status;
}

class NvmlSensor final : public Sensor {
 public:
  explicit NvmlSensor(std::unique_ptr<Nvml> nvml) : nvml_(std::move(nvml)) {
    nvml_->Call("nvmlEventSetCreate", &events_);
  }
  ~NvmlSensor() override { nvml_->Call("nvmlEventSetFree", events_); }

  Result<> FindGpus() {
    const auto listed = nvml_->Gpus();
    if (!listed) return Fail(listed);
    std::vector<Nvml::Gpu> found;
    for (const Result<Nvml::Gpu>& gpu : *listed) {
      gpu ? found.push_back(*gpu) : log::Warning("a GPU does not answer", {{"error", gpu.error()}});
    }
    if (found.empty()) return Fail("NVML shows no GPU that answers");
    silent_ = listed->size() - found.size();
    FindLinks(*nvml_, found);
    for (const Nvml::Gpu& gpu : found) {
      if (std::ranges::count(gpus_, gpu.handle, &Nvml::Gpu::handle) == 0 &&
          nvml_->Call("nvmlDeviceRegisterEvents", gpu.handle, kXidEvents, events_) != Nvml::kSuccess)
        log::Warning("the driver will not tell of this GPU's errors", {{"gpu", gpu.facts.uuid}});
    }
    gpus_ = std::move(found);
    return {};
  }

  Hardware Describe() override {
    if (silent_ > 0) std::ignore = FindGpus();
    const bool able = nvml_->Find("nvmlDeviceSetMemoryLimits_v1") != nullptr && HasCgroupV2();
    Hardware hardware{.enforces = able ? ToolkitHasMemoryHook("/var/run/cdi") : false, .boot = BootId()};
    for (const Nvml::Gpu& gpu : gpus_) hardware.gpus.push_back(gpu.facts);
    return hardware;
  }

  std::vector<GpuSample> Sample() override {
    std::vector<GpuSample> samples;
    samples.reserve(gpus_.size());
    for (const Nvml::Gpu& gpu : gpus_) samples.push_back(SampleOf(gpu));
    samples.resize(gpus_.size() + silent_);  // Anything may be running on those.
    EventData event;
    for (int i = 0;
         i < kMostEventsAtOnce && nvml_->Call("nvmlEventSetWait_v2", events_, &event, 0U) == Nvml::kSuccess;
         ++i) {
      const auto gpu = std::ranges::find(gpus_, event.gpu, &Nvml::Gpu::handle);
      if (gpu != gpus_.end() && event.type == kXidEvents)
        samples[gpu - gpus_.begin()].xids.push_back(static_cast<int>(event.xid));
    }
    return samples;
  }

 private:
  using ByPid = std::map<unsigned, ProcessSample>;

  GpuSample SampleOf(const Nvml::Gpu& gpu) {
    ByPid processes;
    GpuSample sample{.uuid = gpu.facts.uuid, .listed = true, .timed = ReadUse(gpu.handle, processes)};
    ReadMemory(gpu.handle, processes, sample);
    for (auto& [pid, process] : processes) {
      process.pod_uid = PodOfProcess(pid);
      sample.processes.push_back(std::move(process));
    }
    if (Nvml::Memory memory; nvml_->Call("nvmlDeviceGetMemoryInfo", gpu.handle, &memory) == Nvml::kSuccess)
      sample.mib = memory.used / kMebibyte;
    if (Utilization use; nvml_->Call("nvmlDeviceGetUtilizationRates", gpu.handle, &use) == Nvml::kSuccess)
      sample.percent = use.percent;
    FieldValue action{.field = kRecoveryActionField};
    if (nvml_->Call("nvmlDeviceGetFieldValues", gpu.handle, 1, &action) == Nvml::kSuccess &&
        action.status == Nvml::kSuccess)
      sample.well = static_cast<unsigned>(action.value) == 0;
    if (!sample.mib && gpu.facts.mib > 0) sample.well = false;  // It has stopped answering.
    return sample;
  }

  // A process may be in several of the lists, each time with all its memory.
  void ReadMemory(Nvml::Handle gpu, ByPid& processes, GpuSample& sample) {
    std::vector<ProcessInfo> list;
    for (const std::string_view kind : {"Compute", "Graphics", "MPSCompute"}) {
      const std::string function = fmt::format("nvmlDeviceGet{}RunningProcesses_v3", kind);
      const int status = ReadList(list, [&](ProcessInfo* items, unsigned* count) {
        return nvml_->Call(function.c_str(), gpu, count, items);
      });
      if (status != Nvml::kSuccess && (status != Nvml::kNotSupported || kind == "Compute"))
        sample.listed = false;
      if (kind == "MPSCompute" && !list.empty())
        sample.timed = false;  // Their work may show as the server's.
      for (const ProcessInfo& process : list) {
        processes[process.pid].mib =
            process.bytes == ~0ULL ? std::nullopt : std::optional<std::int64_t>(process.bytes / kMebibyte);
      }
    }
  }

  bool ReadUse(Nvml::Handle gpu, ByPid& processes) {
    unsigned long long& seen = last_sample_[gpu];
    std::vector<ProcessUtilization> list;
    const int status = ReadList(list, [&](ProcessUtilization* items, unsigned* count) {
      return nvml_->Call("nvmlDeviceGetProcessUtilization", gpu, items, count, seen);
    });
    for (const ProcessUtilization& use : list) {
      seen = std::max(seen, use.microseconds);
      if (std::ranges::max(use.percent) == 0) continue;
      ProcessSample& process = processes[use.pid];
      process.busy = true;
      process.percent = std::max(process.percent, static_cast<int>(std::min(use.percent.front(), 100U)));
    }
    return status == Nvml::kSuccess || status == Nvml::kNotFound;  // The second says that none was busy.
  }

  const std::unique_ptr<Nvml> nvml_;
  std::vector<Nvml::Gpu> gpus_;
  std::size_t silent_ = 0;  // Further ones, that have not even given their UUID.
  void* events_ = nullptr;
  std::map<Nvml::Handle, unsigned long long> last_sample_;
};

}  // namespace

Result<std::unique_ptr<Sensor>> OpenNvmlSensor() {
  Result<std::unique_ptr<Nvml>> nvml = Nvml::Open();
  if (!nvml) return Fail(nvml);
  auto sensor = std::make_unique<NvmlSensor>(std::move(*nvml));
  if (const Result<> found = sensor->FindGpus(); !found) return Fail(found);
  return sensor;
}

}  // namespace allot
