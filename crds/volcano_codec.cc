#include "crds/volcano_codec.h"

#include <algorithm>
#include <array>

#include "operator/base/json_value.h"
#include "operator/codec/workloads.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

// In the order of GroupStatus::Phase.
constexpr auto kPhases =
    std::to_array<std::string_view>({"", "Pending", "Inqueue", "Running", "Unknown", "Completed"});

void ReadAmount(JsonView list, std::string_view name, std::string_view resource, Amounts& amounts) {
  if (const auto amount = ParseQuantity(list[name].Scalar(), ScaleOf(resource)); amount >= 0)
    amounts.emplace(resource, *amount);
}

Amounts ReadMinResources(JsonView list, const Settings& settings) {
  Amounts amounts = InMib(ReadVgpuAmounts(list), settings);
  ReadAmount(list, "cpu", "cpu", amounts);
  ReadAmount(list, "memory", "memory", amounts);
  // Beside one of these it counts HAMi's vGPUs, each some unknown part of a GPU.
  if (!list[keys::kHami.memory] && !list[keys::kHami.percentage])
    ReadAmount(list, keys::kWholeGpu, "gpu", amounts);
  return amounts;
}

}  // namespace

VolcanoGroup ReadVolcanoGroup(JsonView object, const Settings& settings) {
  const JsonView spec = object["spec"];
  return {.meta = ReadMeta(object),
          .queue = std::string(spec["queue"].View().empty() ? kDefaultQueue : spec["queue"].View()),
          .priority_class = spec["priorityClassName"].Str(),
          .min_member = spec["minMember"].IntUpTo(kMillion),
          // Such a group comes after its pods, and outlives them.
          .min_resources =
              IsAutomaticGroup(object) ? Amounts() : ReadMinResources(spec["minResources"], settings),
          .status = ReadGroupStatus(object)};
}

GroupStatus ReadGroupStatus(JsonView object) {
  const JsonView json = object["status"];
  const auto phase = std::ranges::find(kPhases, json["phase"].View()) - kPhases.begin();
  GroupStatus status{.phase = static_cast<GroupStatus::Phase>(phase % std::ssize(kPhases)),
                     .running = json["running"].IntUpTo(kMillion),
                     .succeeded = json["succeeded"].IntUpTo(kMillion),
                     .failed = json["failed"].IntUpTo(kMillion)};
  for (const JsonView condition : json["conditions"].Items()) {
    status.scheduled = condition["type"].View() == "Scheduled";
    status.trouble = status.scheduled ? "" : condition["message"].Str();
  }
  return status;
}

std::string GroupStatusJson(const VolcanoGroup& group, const GroupStatus& status, WallTime now) {
  Json json{{"phase", kPhases.at(static_cast<std::size_t>(status.phase))},
            {"running", status.running},
            {"succeeded", status.succeeded},
            {"failed", status.failed}};
  if (status.scheduled != group.status.scheduled || status.trouble != group.status.trouble) {
    Json& conditions = json["conditions"];
    if (status.scheduled || !status.trouble.empty()) {
      conditions.push_back({{"type", status.scheduled ? "Scheduled" : "Unschedulable"},
                            {"status", "True"},
                            {"reason", status.scheduled ? "MinimumBound" : "NotEnoughResources"},
                            {"message", status.trouble},
                            {"transitionID", std::to_string(group.meta.version)},
                            {"lastTransitionTime", FormatTime(now)}});
    }
  }
  return Dump({{"metadata", Preconditions(group.meta.uid, group.meta.version)}, {"status", json}});
}

Amounts ReadVgpuAmounts(JsonView list) {
  Amounts amounts;
  ReadAmount(list, keys::kVolcano.count, kGpuCount, amounts);
  ReadAmount(list, keys::kVolcano.memory, kGpuMib, amounts);
  ReadAmount(list, keys::kVolcano.cores, kGpuCores, amounts);
  return amounts;
}

Amounts InMib(Amounts vgpu, const Settings& settings) {
  const int factor = settings.volcano.memory_factor;
  if (const auto memory = vgpu.find(kGpuMib); memory != vgpu.end())
    memory->second = std::min(memory->second, kMaxAmount / factor) * factor;
  return vgpu;
}

}  // namespace allot
