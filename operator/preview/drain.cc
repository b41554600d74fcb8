#include "operator/preview/drain.h"

#include <algorithm>

#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "operator/explain/amount_text.h"

namespace allot::inspect {
namespace {

bool BelongsToItsNode(JsonView pod) {
  return ControllerOf(pod["metadata"])["kind"].View() == "DaemonSet" ||
         pod["metadata"]["annotations"]["kubernetes.io/config.mirror"];
}

}  // namespace

Result<> Drain::Close(SavedObjects& cluster) const {
  const SavedObjects::Object* node = cluster.Find("v1 Node", node_);
  if (node == nullptr) {
    const auto name_of = [](const SavedObjects::Object* other) {
      return other->json["metadata"]["name"].View();
    };
    const auto* nearest = std::ranges::min(
        cluster.AllOf("v1 Node"), {},
        [&](const SavedObjects::Object* other) { return Distance(name_of(other), node_.substr(0, 253)); });
    return Fail("there is no node {}; did you mean {}?", Quote(node_), name_of(nearest));
  }
  Json closed = Copy(node->json);
  closed.merge_patch({{"apiVersion", "v1"}, {"kind", "Node"}, {"spec", {{"unschedulable", true}}}});
  // Even to a pod that tolerates every taint.
  if (kind_ == Kind::kLoss) closed.merge_patch({{"status", {{"allocatable", {{"pods", "0"}}}}}});
  const std::string place = node->place;
  cluster.Erase("v1 Node " + node_);
  return cluster.AddText(Dump(closed), place);
}

bool Drain::Sync(const Snapshot& snapshot, Rehearsal& rehearsal) {
  const Cluster& cluster = snapshot.cluster;
  std::vector<PodPtr> pods;
  for (const Booking* booking : cluster.ledger.FindNode(node_)->bookings) {
    // A pod that has come back here tolerates the cordon, and a drain evicts only those that it first saw.
    if (!rehearsal.HasStarted(booking->pod->meta.Key())) pods.push_back(booking->pod);
  }
  std::ranges::sort(pods, {}, [](const PodPtr& pod) { return pod->meta.Key(); });
  kept_.clear();
  bool evicted = false;
  for (const PodPtr& pod : pods) {
    const std::string key = pod->meta.Key();
    const JsonView json = rehearsal.JsonOf(key);
    if (kind_ == Kind::kDrain && BelongsToItsNode(json)) continue;
    if (kind_ == Kind::kDrain && !pod->meta.deleting && !BudgetsAllow(cluster, std::span(&pod, 1))) {
      kept_[cluster.BudgetsOf(*pod).front()->meta.Key()].push_back(key);
      continue;
    }
    if (kind_ == Kind::kDrain && !ControllerOf(json["metadata"])) bare_.push_back(key);
    rehearsal.Evict(key, kind_ == Kind::kDrain ? "Its node is drained." : "Its node is lost.",
                    BelongsToItsNode(json));
    evicted = true;
  }
  return evicted;
}

void Drain::Report(Preview& preview) const {
  for (const auto& [budget, pods] : kept_) {
    preview.notes.push_back(fmt::format("The drain of {} would not finish: PodDisruptionBudget {} keeps {}.",
                                        node_, budget, SomeOf(pods)));
  }
  if (!bare_.empty())
    preview.notes.push_back(
        fmt::format("kubectl drain needs --force for pods with no controller: {}.", SomeOf(bare_)));
}

}  // namespace allot::inspect
