// What goes on on the stand-in's GPUs. There is no kernel module to keep that, so it is read from the command
// lines of the processes that smi.cc describes.
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <span>

#include "test/harness/gpu/nvml.h"

namespace {

constexpr unsigned long long kMemoryBytes = 40ULL << 30;
constexpr unsigned long long kXidEvent = 8;

struct Activity {
  unsigned pid = 0;
  bool fails = false;
  std::array<char, 48> uuid{};
  unsigned amount = 0;  // MiB, or the Xid.
  unsigned percent = 0;

  [[nodiscard]] bool IsOn(const NvmlDevice* device) const {
    return std::strcmp(uuid.data(), device->uuid) == 0;
  }
};

unsigned long long Microseconds() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1'000'000ULL + now.tv_nsec / 1000;
}

bool ReadActivity(const char* pid, Activity& activity) {
  std::array<char, 300> text{};
  std::snprintf(text.data(), text.size(), "/proc/%s/cmdline", pid);
  const int file = open(text.data(), O_RDONLY);
  if (file < 0) return false;
  text = {};
  const ssize_t size = read(file, text.data(), text.size() - 1);
  close(file);
  std::replace(text.begin(), text.begin() + std::max<ssize_t>(size, 0), '\0', ' ');
  std::array<char, 8> verb{};
  activity = {.pid = static_cast<unsigned>(std::strtoul(pid, nullptr, 10))};
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the count of fields tells enough.
  const int fields = std::sscanf(text.data(), "%*s --stand-in-%7s %47s %u %u", verb.data(),
                                 activity.uuid.data(), &activity.amount, &activity.percent);
  activity.fails = std::strcmp(verb.data(), "fail") == 0;
  return fields >= 3;
}

// One look serves a caller's whole round of the GPUs.
std::span<const Activity> Activities() {
  static std::array<Activity, 1024> found;
  static std::size_t count = 0;
  static unsigned long long looked = 0;
  if (Microseconds() - looked < 500'000) return {found.data(), count};
  count = 0;
  if (DIR* processes = opendir("/proc")) {
    for (const dirent* entry = nullptr; count < found.size() && (entry = readdir(processes)) != nullptr;)
      count += entry->d_name[0] <= '9' && ReadActivity(entry->d_name, found[count]) ? 1 : 0;
    closedir(processes);
  }
  looked = Microseconds();
  return {found.data(), count};
}

// As NVML fills a caller's list: `count` is its room, and then what is needed.
template <typename Item, typename Wanted, typename Convert>
int Fill(Item* items, unsigned* count, Wanted wanted, Convert convert) {
  const unsigned room = *count;
  *count = 0;
  for (const Activity& activity : Activities()) {
    if (!activity.fails && wanted(activity) && (*count)++ < room) items[*count - 1] = convert(activity);
  }
  return *count > room ? kNvmlInsufficientSize : kNvmlSuccess;
}

unsigned Sum(const NvmlDevice* device, unsigned Activity::* field) {
  unsigned sum = 0;
  for (const Activity& activity : Activities())
    sum += !activity.fails && activity.IsOn(device) ? activity.*field : 0;
  return sum;
}

std::array<const NvmlDevice*, 8> registered{};

}  // namespace

int nvmlDeviceGetMemoryInfo(const NvmlDevice* device, NvmlMemory* memory) {
  const unsigned long long used = std::min(kMemoryBytes, (1ULL << 20) * Sum(device, &Activity::amount));
  *memory = {.total = kMemoryBytes, .free = kMemoryBytes - used, .used = used};
  return kNvmlSuccess;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const NvmlDevice* device, unsigned* count,
                                            NvmlProcessInfo* infos) {
  return Fill(
      infos, count, [device](const Activity& activity) { return activity.IsOn(device); },
      [](const Activity& activity) {
        return NvmlProcessInfo{activity.pid, (1ULL << 20) * activity.amount, ~0U, ~0U};
      });
}

// Each is a program that both computes and draws.
int nvmlDeviceGetGraphicsRunningProcesses_v3(const NvmlDevice* device, unsigned* count,
                                             NvmlProcessInfo* infos) {
  return nvmlDeviceGetComputeRunningProcesses_v3(device, count, infos);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(const NvmlDevice*, unsigned* count, NvmlProcessInfo*) {
  *count = 0;
  return kNvmlSuccess;
}

int nvmlDeviceGetProcessUtilization(const NvmlDevice* device, NvmlProcessUtilization* samples,
                                    unsigned* count, unsigned long long /*last_seen*/) {
  const int status = Fill(
      samples, count,
      [device](const Activity& activity) { return activity.IsOn(device) && activity.percent > 0; },
      [](const Activity& activity) {
        return NvmlProcessUtilization{activity.pid, Microseconds(), activity.percent};
      });
  return *count == 0 ? kNvmlNotFound : status;
}

int nvmlDeviceGetUtilizationRates(const NvmlDevice* device, NvmlUtilization* utilization) {
  *utilization = {.gpu = std::min(Sum(device, &Activity::percent), 100U)};
  return kNvmlSuccess;
}

int nvmlDeviceGetFieldValues(const NvmlDevice* device, int count, NvmlFieldValue* values) {
  constexpr unsigned kRecoveryAction = 230;
  const auto fails = [device](const Activity& activity) { return activity.fails && activity.IsOn(device); };
  for (NvmlFieldValue& field : std::span(values, count)) {
    field.status = field.field_id == kRecoveryAction ? kNvmlSuccess : kNvmlInvalidArgument;
    field.value.ui_val = std::ranges::any_of(Activities(), fails) ? 1 : 0;  // A reset, or none.
  }
  return kNvmlSuccess;
}

int nvmlEventSetCreate(void** set) {
  *set = static_cast<void*>(&registered);
  return kNvmlSuccess;
}

int nvmlEventSetFree(void* /*set*/) { return kNvmlSuccess; }

int nvmlDeviceRegisterEvents(const NvmlDevice* device, unsigned long long types, void* /*set*/) {
  if ((types & kXidEvent) != 0) registered[device->minor] = device;
  return kNvmlSuccess;
}

// It does not wait.
int nvmlEventSetWait_v2(void* /*set*/, NvmlEventData* data, unsigned /*timeout_ms*/) {
  static std::array<unsigned, 8> told{};  // The last process, for each GPU.
  for (const Activity& activity : Activities()) {
    for (const NvmlDevice* device : registered) {
      if (!activity.fails || device == nullptr || !activity.IsOn(device) ||
          told[device->minor] == activity.pid)
        continue;
      told[device->minor] = activity.pid;
      *data = {device, kXidEvent, activity.amount, ~0U, ~0U};
      return kNvmlSuccess;
    }
  }
  return kNvmlTimeout;
}
