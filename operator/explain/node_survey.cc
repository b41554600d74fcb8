#include "operator/explain/node_survey.h"

#include <algorithm>
#include <map>
#include <set>

#include "operator/explain/amount_text.h"
#include "operator/explain/shortage.h"
#include "operator/model/keys.h"
#include "operator/placement/decide.h"

namespace allot::inspect {
namespace {

bool LacksGpuRoom(Reason reason) { return reason == Reason::kGpuMemory || reason == Reason::kWholeGpus; }

// The operator stops at a node being full. That it has the wrong GPUs anyway says more.
Reason Sharpen(Reason reason, const Node& node, const Pod& pod) {
  const bool has_gpus = node.allocatable.gpus > 0 || (pod.sharing && !node.devices.empty());
  return LacksGpuRoom(reason) && has_gpus && GpusOfModel(node, pod) == 0 ? Reason::kGpuModel : reason;
}

// It could not take the pod even if it were empty.
bool OfAnotherKind(Reason reason) { return reason == Reason::kOtherBackend || reason == Reason::kNoCap; }

// All but the first are of the nodes that pass kube-scheduler's filters.
struct Tally {
  std::string kept_off;  // A node of the pod's backend that fails them, and why.
  std::set<Reason> reasons;
  std::int64_t most_gpus = 0;
  Spare spare;
};

NodeSurvey::Summary Summarize(const Pod& pod, const std::vector<Refusal>& refusals, const Tally& tally) {
  const auto& [kept_off, reasons, most_gpus, spare] = tally;
  if (refusals.empty()) return {"NoNodeMatches", "There are no nodes."};
  if (reasons.empty()) {
    return {"NoNodeMatches", fmt::format("No node passes kube-scheduler's filters{} {}.",
                                         refusals.size() > 1 ? "; on most," : ":", refusals.front().reason)};
  }
  if (reasons == std::set{Reason::kOtherBackend} && !kept_off.empty()) {
    return {"NoNodeMatches",
            fmt::format("No node with GPUs of its backend passes kube-scheduler's filters ({}).", kept_off)};
  }
  if (reasons == std::set{Reason::kOtherBackend} && pod.backend()->uses_claims) {
    return {"NoNodeMatches",
            "No node offers its GPUs through DRA alone, by a driver in the setting dra.drivers. Shares there "
            "also take "
            "the feature gate DRAConsumableCapacity."};
  }
  const auto only = [&](Reason cause) {
    const auto is_beside_the_point = [cause](Reason reason) {
      return reason == cause || OfAnotherKind(reason);
    };
    return tally.reasons.contains(cause) && std::ranges::all_of(tally.reasons, is_beside_the_point);
  };
  if (only(Reason::kNotShareable)) {
    return {"NoConsumableCapacity",
            "No DRA device that it may use has consumable capacity: the cluster's feature gate "
            "DRAConsumableCapacity "
            "is off, or the driver does not share its devices."};
  }
  if (only(Reason::kNoProfile))
    return {"NoProfile", "No GPU that it may use offers a MIG profile or a partition that holds its share."};
  if (reasons.contains(Reason::kNoCap) && std::ranges::all_of(reasons, OfAnotherKind)) {
    return {"NoNodeEnforces",
            fmt::format(
                "Its share must be enforced, and no node that it may use can do that: it takes driver r{} "
                "and container toolkit 1.20.1. Where Allot cannot tell, label the node {}=true.",
                kFirstCappingDriver, keys::kEnforcesMemory)};
  }
  if (most_gpus > 0 && most_gpus < GpusWanted(pod)) {
    return {
        "TooLarge",
        fmt::format("It can never fit: it needs {} on one node, and none that it may use has more than {}.",
                    Counted(GpusWanted(pod), "GPU"), most_gpus)};
  }
  if (reasons.contains(Reason::kSpread)) {
    return {"Spread", fmt::format("Every GPU with room holds a member of group {}, which is to be spread.",
                                  pod.group_key)};
  }
  if (spare.gpus > 1 && spare.mib > 0 && spare.pieces >= static_cast<double>(GpusWanted(pod))) {
    return {
        "Fragmentation",
        fmt::format("Enough GPU memory is free, but in pieces: {} MiB over {} GPUs, at most {} MiB on one.",
                    spare.mib, spare.gpus, spare.largest_mib)};
  }
  const auto size_alone = [](Reason reason) { return reason == Reason::kGpuMemory || OfAnotherKind(reason); };
  if (spare.too_small && spare.capacity_mib > 0 && std::ranges::all_of(reasons, size_alone)) {
    return {"TooLarge", fmt::format("It is larger than any GPU that it may use: the largest has {} MiB.",
                                    spare.capacity_mib)};
  }
  // Nodes of another kind say least. Of the rest, the check that comes last was closest to passing.
  const Reason last =
      std::ranges::max(reasons, {}, [](Reason reason) { return std::pair(!OfAnotherKind(reason), reason); });
  const Refusal& nearest = *std::ranges::find(refusals, TextOf(last), &Refusal::reason);
  return {"NoRoom", fmt::format("No node has room: {}{}.", nearest.reason,
                                nearest.closest.empty() ? "" : " (" + nearest.closest + ")")};
}

}  // namespace

NodeSurvey SurveyNodes(Snapshot& snapshot, const PodPtr& pod, const NodeWishes& wishes) {
  NodeSurvey survey{DecideEachNode(snapshot.cluster, pod, snapshot.packer, When::kAfterCleanup)};
  Tally tally;
  std::map<std::string, std::pair<Refusal, double>> by_reason;
  for (const auto& [name, node] : snapshot.nodes) {
    const NodeBook& book = *snapshot.cluster.ledger.FindNode(name);
    const Reason reason = Sharpen(survey.verdicts[book.index], *book.node, *pod);
    if (const std::vector<Exclusion> exclusions =
            Exclusions(wishes, node->node->traits, snapshot.reader.empty());
        !exclusions.empty()) {
      by_reason[exclusions.front().reason].first.nodes.push_back(name);
      if (reason != Reason::kOtherBackend) tally.kept_off = name + ": " + exclusions.front().reason;
      continue;
    }
    if (!OfAnotherKind(reason)) tally.most_gpus = std::max(tally.most_gpus, GpusOfModel(*book.node, *pod));
    if (reason == Reason::kFits) continue;
    tally.reasons.insert(reason);
    if (LacksGpuRoom(reason)) tally.spare.Add(book, *pod);
    auto& [refusal, nearness] = by_reason[std::string(TextOf(reason))];
    refusal.nodes.push_back(name);
    const Shortage shortage = ShortageOn(book, *pod, reason);
    if (shortage.text.empty() || (!refusal.closest.empty() && shortage.nearness <= nearness)) continue;
    refusal.closest = name + " " + shortage.text;
    nearness = shortage.nearness;
  }
  for (auto& [text, entry] : by_reason) survey.refusals.emplace_back(std::move(entry.first)).reason = text;
  std::ranges::sort(survey.refusals, {}, [](const Refusal& refusal) {
    return std::pair(-std::ssize(refusal.nodes), std::string_view(refusal.reason));
  });
  survey.summary = Summarize(*pod, survey.refusals, tally);
  return survey;
}

}  // namespace allot::inspect
