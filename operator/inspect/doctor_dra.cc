// The check of what DRA drivers offer to shares.
#include "operator/explain/amount_text.h"
#include "operator/explain/node_survey.h"
#include "operator/inspect/doctor.h"

namespace allot::inspect {

Checkup CheckDra(const Snapshot& snapshot) {
  using enum Checkup::Outcome;
  std::int64_t shareable = 0;
  std::vector<std::string> undividable;  // Nodes.
  std::vector<std::string> unclaimable;  // Devices, and why.
  for (const auto& [name, seen] : snapshot.nodes) {
    for (const DraGpu& gpu : snapshot.cluster.ledger.FindNode(name)->dra_gpus) {
      const Layout* layout = gpu.device.layout.get();
      if (layout == nullptr) continue;
      if (layout->undivided == Layout::Undivided::kShared || layout->SmallestFor({}) != nullptr) {
        ++shareable;
      } else if (!gpu.obstacle.empty()) {
        unclaimable.push_back(gpu.id + " " + gpu.obstacle);
      } else if (undividable.empty() || undividable.back() != name) {
        undividable.push_back(name);
      }
    }
  }
  // A cluster may use DRA for its pods' own claims alone.
  const bool needed = snapshot.settings.backend == kDraBackend;
  const bool wanted = needed || !snapshot.settings.backend ||
                      std::ranges::any_of(snapshot.cluster.pending(),
                                          [](const auto& pod) { return pod.second->Uses(kDraBackend); });
  const Checkup::Outcome outcome = needed && shareable == 0 ? kFailure : wanted ? kWarning : kOk;
  if (!undividable.empty()) {
    return {outcome,
            fmt::format("the devices on {} have no consumable capacity (gate DRAConsumableCapacity), so they "
                        "take no shares",
                        SomeOf(undividable)),
            outcome == kOk ? "" : std::string(kSharingGates)};
  }
  if (!unclaimable.empty()) {
    return {outcome,
            fmt::format("{} can take no shares: {}", Counted(std::ssize(unclaimable), "device"),
                        unclaimable.front()),
            outcome == kOk
                ? ""
                : "see the device's ResourceSlice, and the DeviceClasses that the setting dra.classes names"};
  }
  if (shareable > 0)
    return {kOk, fmt::format("{} can take shares as ResourceClaims", Counted(shareable, "GPU"))};
  if (!needed) return {kOk, "no driver in dra.drivers offers a GPU"};
  return {kFailure, "the default backend is dra, and no driver in dra.drivers offers a GPU",
          fmt::format("install one, and {}", kSharingGates)};
}

}  // namespace allot::inspect
