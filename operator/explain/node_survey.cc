#include "operator/explain/node_survey.h"

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/placement/decide.h"

namespace allot::inspect {
namespace {

bool LacksGpuRoom(Reason reason) { return reason == Reason::kGpuMemory || reason == Reason::kWholeGpus; }

// The operator stops at a node being full. That it has the wrong GPUs anyway says more.
Reason Sharpen(Reason reason, const Node& node, const Pod& pod) {
  const bool has_gpus = node.allocatable.gpus > 0 || (pod.sharing && !node.devices.empty());
  return LacksGpuRoom(reason) && has_gpus && GpusOfModel(node, pod) == 0 ? Reason::kGpuModel : reason;
}

}  // namespace

NodeSurvey::NodeSurvey(Snapshot& snapshot, PodPtr pod, const NodeWishes& wishes)
    : pod_(std::move(pod)),
      verdicts_(DecideEachNode(snapshot.cluster, pod_, snapshot.packer, When::kAfterCleanup)) {
  std::map<std::string, std::pair<Refusal, double>> by_reason;
  for (const auto& [name, node] : snapshot.nodes) {
    const NodeBook& book = *snapshot.cluster.ledger.FindNode(name);
    const Reason reason = Sharpen(verdicts_[book.index], *book.node, *pod_);
    if (const std::vector<Exclusion> exclusions = Exclusions(wishes, node->traits); !exclusions.empty()) {
      by_reason[exclusions.front().reason].first.nodes.push_back(name);
      if (reason != Reason::kOtherBackend) kept_off_ = name + ": " + exclusions.front().reason;
      continue;
    }
    NoteOpenNode(book, reason);
    if (reason == Reason::kFits) continue;
    auto& [refusal, nearness] = by_reason[std::string(TextOf(reason))];
    refusal.nodes.push_back(name);
    const Shortage shortage = ShortageOn(book, *pod_, reason);
    if (shortage.text.empty() || (!refusal.closest.empty() && shortage.nearness <= nearness)) continue;
    refusal.closest = name + " " + shortage.text;
    nearness = shortage.nearness;
  }
  for (auto& [text, entry] : by_reason) refusals_.emplace_back(std::move(entry.first)).reason = text;
  std::ranges::sort(refusals_, {}, [](const Refusal& refusal) {
    return std::pair(-std::ssize(refusal.nodes), std::string_view(refusal.reason));
  });
}

void NodeSurvey::NoteOpenNode(const NodeBook& book, Reason reason) {
  if (reason != Reason::kFits) reasons_.insert(reason);
  if (reason != Reason::kOtherBackend) most_gpus_ = std::max(most_gpus_, GpusOfModel(*book.node, *pod_));
  if (LacksGpuRoom(reason)) spare_.Add(book, *pod_);
}

NodeSurvey::Summary NodeSurvey::Summarize() const {
  if (refusals_.empty()) return {"NoNodeMatches", "There are no nodes."};
  if (reasons_.empty()) {
    return {"NoNodeMatches",
            fmt::format("No node passes kube-scheduler's filters; on most, {}.", refusals_.front().reason)};
  }
  if (reasons_ == std::set{Reason::kOtherBackend} && !kept_off_.empty()) {
    return {"NoNodeMatches",
            fmt::format("No node with GPUs of its backend passes kube-scheduler's filters ({}).", kept_off_)};
  }
  if (most_gpus_ > 0 && most_gpus_ < GpusWanted(*pod_)) {
    return {"TooLarge", fmt::format("It needs {} on one node, and none that it may use has more than {}.",
                                    Counted(GpusWanted(*pod_), "GPU"), most_gpus_)};
  }
  if (reasons_.contains(Reason::kSpread)) {
    return {"Spread", fmt::format("Every GPU with room holds a member of group {}, which is to be spread.",
                                  pod_->group_key)};
  }
  if (spare_.gpus > 1 && spare_.mib > 0 && spare_.pieces >= static_cast<double>(GpusWanted(*pod_))) {
    return {
        "Fragmentation",
        fmt::format("Enough GPU memory is free, but in pieces: {} MiB over {} GPUs, at most {} MiB on one.",
                    spare_.mib, spare_.gpus, spare_.largest_mib)};
  }
  const auto size_alone = [](Reason reason) {
    return reason == Reason::kGpuMemory || reason == Reason::kOtherBackend;
  };
  if (spare_.too_small && spare_.capacity_mib > 0 && std::ranges::all_of(reasons_, size_alone)) {
    return {"TooLarge", fmt::format("It is larger than any GPU that it may use: the largest has {} MiB.",
                                    spare_.capacity_mib)};
  }
  const Refusal& nearest = NearestRefusal();
  return {"NoRoom", fmt::format("No node has room: {}{}.", nearest.reason,
                                nearest.closest.empty() ? "" : " (" + nearest.closest + ")")};
}

// Nodes of another kind say least. Of the rest, the check that comes last was closest to passing.
const Refusal& NodeSurvey::NearestRefusal() const {
  const Reason nearest = std::ranges::max(
      reasons_, {}, [](Reason reason) { return std::pair(reason != Reason::kOtherBackend, reason); });
  return *std::ranges::find(refusals_, TextOf(nearest), &Refusal::reason);
}

}  // namespace allot::inspect
