#include "operator/backends/vgpu/wire.h"

#include <algorithm>

#include "operator/backends/vgpu/mig.h"
#include "operator/base/text.h"

namespace allot {
namespace {

// One registered GPU, in whichever form it came.
struct RegisteredGpu {
  std::string_view uuid;
  std::optional<std::int64_t> slots;
  std::optional<std::int64_t> memory;
  std::optional<std::int64_t> cores = 100;
  std::string_view type;
  std::optional<std::int64_t> numa = 0;
  std::string_view healthy;
  std::string_view mode;
  JsonView profiles;
};

RegisteredGpu FromText(std::string_view entry) {
  std::vector<std::string_view> f = Split(entry, ',');
  const std::size_t fields = f.size();
  f.resize(9);
  if (fields == 5 || fields == 6) return {f[0], ParseInt(f[1]), ParseInt(f[2]), 100, f[3], 0, f[4], f[5]};
  if (fields == 7 || fields == 9)
    return {f[0], ParseInt(f[1]), ParseInt(f[2]), ParseInt(f[3]), f[4], ParseInt(f[5]), f[6], f[8]};
  return {};
}

RegisteredGpu FromJson(JsonView entry) {
  return {entry["id"].View(),
          entry["count"].Int(),
          entry["devmem"].Int(),
          entry["devcore"].Int(),
          entry["type"].View(),
          entry["numa"].Int().value_or(0),
          entry["health"].IsTrue() ? "true" : "false",
          entry["mode"].View(),
          entry["migProfiles"]};
}

void Register(const RegisteredGpu& gpu, std::string_view source, int unit_mib, const Settings& settings,
              Registration& into) {
  const auto within = [](std::optional<std::int64_t> value, std::int64_t most) {
    return value >= 1 && value <= most;
  };
  const bool plain_uuid = !gpu.uuid.empty() && gpu.uuid.find_first_of(",:;[ ") == std::string_view::npos;
  if (!plain_uuid || !within(gpu.slots, kMillion) || !within(gpu.memory, kMaxGpuMib / unit_mib) ||
      !within(gpu.cores, kMillion) || !gpu.numa || (gpu.healthy != "true" && gpu.healthy != "false")) {
    into.problems.push_back(fmt::format("entry {} is malformed", Quote(source)));
  } else if (std::ranges::count(into.devices, gpu.uuid, &Device::uuid) > 0) {
    into.problems.push_back(fmt::format("GPU {} is registered twice", Quote(gpu.uuid)));
  } else {
    into.devices.push_back(
        {.uuid = std::string(gpu.uuid),
         .model = CanonicalModel(gpu.type),
         .mib = *gpu.memory * unit_mib,
         .cores = static_cast<int>(*gpu.cores),
         .slots = static_cast<int>(*gpu.slots),
         .numa = static_cast<int>(*gpu.numa),
         .unit_mib = unit_mib,
         .rounding = Device::Rounding::kPlugin,
         .healthy = gpu.healthy == "true" || !settings.vgpu.trust_health,
         .mig = gpu.mode == "mig",
         .layout = gpu.mode == "mig" ? ParseMigProfiles(gpu.profiles, *gpu.memory) : LayoutPtr()});
  }
}

// HAMi's factor applies to requests only; Volcano's to its annotations too.
int AnnotationUnit(Backend plugin, const Settings& settings) {
  return plugin == kVolcanoBackend ? settings.volcano.memory_factor : 1;
}

std::vector<Grant> ParseSegment(std::string_view segment, int unit_mib) {
  std::vector<Grant> grants;
  for (const std::string_view entry : Split(segment, ':')) {
    const std::vector<std::string_view> fields = Split(entry, ',');
    if (fields.size() < 4 || fields[0].empty()) continue;
    const std::int64_t units =
        std::clamp<std::int64_t>(ParseInt(fields[2]).value_or(0), 0, kMaxGpuMib / unit_mib);
    grants.push_back(
        {.device = std::string(fields[0].substr(0, fields[0].find('['))),  // Without a MIG slot.
         .memory =
             units > 0 ? Share::Mib(units * unit_mib) : Share::Fraction(kMillion),  // Zero is unlimited.
         .cores = static_cast<int>(std::clamp<std::int64_t>(ParseInt(fields[3]).value_or(0), 0, 100))});
  }
  return grants;
}

}  // namespace

Registration ParseRegistration(std::string_view text, Backend plugin, const Settings& settings) {
  Registration registration;
  const int unit_mib = AnnotationUnit(plugin, settings);
  text = Trim(text);
  if (text.starts_with('[')) {
    const JsonDocument list(text);
    if (!list.error().empty())
      registration.problems.push_back(fmt::format("the list is not valid JSON: {}", list.error()));
    for (const JsonView entry : list.root().Items())
      Register(FromJson(entry), entry.Dump(), unit_mib, settings, registration);
    return registration;
  }
  for (const std::string_view entry : Split(text, ':')) {
    if (!entry.empty()) Register(FromText(entry), entry, unit_mib, settings, registration);
  }
  return registration;
}

std::vector<Grant> ParseDeviceList(std::string_view text, Backend plugin, const PodView& pod,
                                   const Settings& settings) {
  const keys::VgpuDialect& names = DialectOf(plugin);
  std::vector<const ContainerView*> users;
  for (const ContainerView& container : pod.containers) {
    const bool counted = plugin == kHamiBackend || container.kind == ContainerKind::kApp;
    const JsonView count = container.Resource(names.count);
    if (counted && (count ? count.Scalar() != "0" : static_cast<bool>(container.Resource(names.memory))))
      users.push_back(&container);
  }
  std::vector<std::vector<Grant>> segments;
  for (const std::string_view segment : Split(text, ';')) {
    if (auto grants = ParseSegment(segment, AnnotationUnit(plugin, settings)); !grants.empty())
      segments.push_back(std::move(grants));
  }
  // Plugins before v2.9 served no init containers. When in doubt a grant counts for the pod's whole life.
  if (users.size() != segments.size())
    std::erase_if(users, [](const auto* user) { return user->kind != ContainerKind::kApp; });

  std::vector<Grant> grants;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    for (Grant& grant : segments[i]) {
      if (i < users.size()) {
        grant.position = users[i]->position;
        grant.kind = users[i]->kind;
      }
      grants.push_back(std::move(grant));
    }
  }
  return grants;
}

std::string FormatDeviceList(std::span<const Grant> grants, const Sharing& sharing,
                             const Settings& settings) {
  const Backend plugin = sharing.request.backend;
  const int end = sharing.init_containers + sharing.app_containers;
  std::string text;
  for (int position = plugin == kHamiBackend ? 0 : sharing.init_containers; position < end; ++position) {
    for (const Grant& grant : grants) {
      if (grant.position != position) continue;
      text += fmt::format("{},NVIDIA,{},{}:", grant.device,
                          grant.memory.mib / AnnotationUnit(plugin, settings), grant.cores);
    }
    if (plugin == kHamiBackend || position + 1 < end) text += ';';
  }
  return text;
}

NodeLock ParseLock(std::string_view text) {
  const std::vector<std::string_view> fields = Split(text, ',');
  const auto taken = ParseTime(fields[0]);
  if (!taken || fields.size() != 3) return {taken.value_or(WallTime{})};
  return {*taken, std::string(fields[1]), std::string(fields[2])};
}

std::string FormatLock(WallTime now, const Meta& pod) {
  return fmt::format("{},{},{}", FormatTime(now), pod.ns, pod.name);
}

}  // namespace allot
