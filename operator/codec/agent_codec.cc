#include "operator/codec/agent_codec.h"

#include <climits>

#include "operator/base/json_value.h"
#include "operator/model/keys.h"
#include "operator/model/request.h"

namespace allot {
namespace {

WallTime TimeOf(JsonView time) { return ParseTime(time.View()).value_or(WallTime()); }

std::vector<GpuFault> ReadFaults(std::string_view text) {
  std::vector<GpuFault> faults;
  const JsonDocument list(text);
  for (const JsonView item : list.root().Items()) {
    if (item["gpu"].View().empty()) continue;
    faults.push_back({item["gpu"].Str(), item["xid"].IntUpTo(INT_MAX), TimeOf(item["at"]), item["boot"].Str(),
                      item["pods"].Strings()});
  }
  return faults;
}

std::vector<Misuse> ReadMisuses(std::string_view text) {
  std::vector<Misuse> misuses;
  const JsonDocument list(text);
  for (const JsonView item : list.root().Items()) {
    const auto* kind = std::ranges::find(kMisuseNames, item["kind"].View());
    if (kind == kMisuseNames.end()) continue;
    misuses.push_back({.kind = static_cast<Misuse::Kind>(kind - kMisuseNames.begin()),
                       .pod = {item["namespace"].Str(), item["name"].Str(), item["uid"].Str()},
                       .since = TimeOf(item["since"]),
                       .gpu = item["gpu"].Str(),
                       .mib = item["usedMiB"].IntUpTo(kMaxGpuMib),
                       .share_mib = item["shareMiB"].IntUpTo(kMaxGpuMib),
                       .timeout = 1s * item["timeoutSeconds"].IntUpTo(INT_MAX)});
  }
  return misuses;
}

}  // namespace

std::string InventoryJson(std::span<const GpuFacts> gpus, std::optional<bool> enforces, bool labelled) {
  Json inventory{{"gpus", Json::array()}};
  for (const auto& [uuid, model, mib, links] : gpus)
    inventory["gpus"].push_back({{"uuid", uuid}, {"model", model}, {"memoryMiB", mib}, {"links", links}});
  if (enforces) inventory.update({{"enforcesMemory", *enforces}, {"labelled", labelled}});
  return Dump(inventory);
}

std::string ReadOwnLabel(std::string_view inventory) {
  const JsonDocument document(inventory);
  return document["labelled"].IsTrue() ? document["enforcesMemory"].Dump() : "";
}

std::string FaultsJson(std::span<const GpuFault> faults) {
  Json list;
  for (const auto& [gpu, xid, at, boot, pods] : faults)
    list.push_back({{"gpu", gpu}, {"xid", xid}, {"at", FormatTime(at)}, {"boot", boot}, {"pods", pods}});
  return list.empty() ? "" : Dump(list);
}

std::string MisusesJson(std::span<const Misuse> misuses) {
  Json list;
  for (const Misuse& misuse : misuses) {
    Json item{{"kind", NameOf(misuse.kind)},
              {"namespace", misuse.pod.ns},
              {"name", misuse.pod.name},
              {"uid", misuse.pod.uid},
              {"since", FormatTime(misuse.since)}};
    if (misuse.kind == Misuse::Kind::kIdle) {
      item["timeoutSeconds"] = misuse.timeout / 1s;
    } else {
      item.update({{"gpu", misuse.gpu}, {"usedMiB", misuse.mib}, {"shareMiB", misuse.share_mib}});
    }
    list.push_back(std::move(item));
  }
  return list.empty() ? "" : Dump(list);
}

std::shared_ptr<const AgentReport> ReadAgentReport(JsonView annotations) {
  if (!annotations[keys::kFaults] && !annotations[keys::kMisuses] && !annotations[keys::kQuestion])
    return nullptr;
  return std::make_shared<const AgentReport>(AgentReport{
      ReadFaults(annotations[keys::kFaults].View()), ReadMisuses(annotations[keys::kMisuses].View()),
      annotations[keys::kQuestion].Str(), annotations[keys::kAnswer].Str()});
}

std::string ReadingsJson(std::span<const Reading> readings) {
  Json list = Json::array();
  for (const Reading& reading : readings) {
    list.push_back({{"uid", reading.pod_uid},
                    {"gpu", reading.gpu},
                    {"usedMiB", reading.mib},
                    {"peakMiB", reading.peak_mib},
                    {"watchedSeconds", reading.watched / 1s}});
    if (reading.percent) list.back()["percent"] = *reading.percent;
  }
  return Dump({{"readings", list}});
}

std::vector<Reading> ReadReadings(std::string_view json) {
  std::vector<Reading> readings;
  const JsonDocument document(json);
  for (const JsonView item : document["readings"].Items()) {
    readings.push_back({item["uid"].Str(), item["gpu"].Str(), item["usedMiB"].IntUpTo(kMaxGpuMib),
                        item["peakMiB"].IntUpTo(kMaxGpuMib),
                        item["percent"] ? std::optional(item["percent"].IntUpTo(100)) : std::nullopt,
                        1s * item["watchedSeconds"].IntUpTo(INT_MAX)});
  }
  return readings;
}

}  // namespace allot
