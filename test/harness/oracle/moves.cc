// P5 for moves, and P6 for a group's topology.
#include <fmt/format.h>

#include <algorithm>

#include "test/harness/oracle/oracle.h"
#include "test/harness/support/builders.h"

namespace allot::test {

bool Oracle::MayMove(const PodFacts& pod, std::string_view node,
                     const std::vector<std::string>& devices) const {
  if (!pod.preemptible || pod.min_member > 1 ||
      !(*pod.object)["metadata"]["ownerReferences"].First()["controller"].IsTrue())
    return false;
  std::vector<std::string> grants;
  grants.reserve(devices.size());
  for (const std::string& device : devices)
    grants.push_back(fmt::format(R"({{"device":{}}})", JsonString(device)));
  const JsonDocument places(fmt::format(R"([{{"uid":{},"node":{},"grants":[{}]}}])",
                                        JsonString(pod.meta().uid), JsonString(node),
                                        fmt::join(grants, ",")));
  return PlanFits(places.root(), {});
}

// An ordered move is justified if, at some moment while the order stood, it could be made and all else that
// runs on its GPU was ordered to move too.
void Oracle::ReviewOrders() {
  for (const auto& [name, node] : nodes_) {
    const std::string_view text = node->Annotation("allot.gpu/moves").View();
    if (text.empty()) continue;
    moves_ = true;
    const JsonDocument order(text);
    for (const JsonView move : order["moves"].Items()) {
      const auto found = pods_.find(move["uid"].Str());
      if (found == pods_.end() || found->second.node != name) continue;
      const PodFacts& pod = found->second;
      const auto stays = [&](const auto& entry) {
        const PodFacts& other = entry.second;
        return other.live && !other.reservation && !other.meta().deleting && other.node == pod.node &&
               text.find(JsonString(entry.first)) == std::string_view::npos &&
               std::ranges::find_first_of(other.told, pod.told) != other.told.end();
      };
      if (std::ranges::none_of(pods_, stays) && MayMove(pod, move["node"].View(), move["gpus"].Strings()))
        once_justified_.insert(found->first);
      for (const JsonView gpu : move["gpus"].Items()) awaited_.insert(gpu.Str());
    }
  }
}

// The room for a moved pod's replacement is held in no object, and even if the pod has left by itself.
void Oracle::ReviewReplica(const PodFacts& was, const PodFacts* is) {
  if (was.node.empty() && is != nullptr && !is->node.empty()) {
    if (const auto replaced = unreplaced_.find(is->group_key); replaced != unreplaced_.end())
      unreplaced_.erase(replaced);
  }
  const bool leaves = was.live && !was.meta().deleting && (is == nullptr || !is->live || is->meta().deleting);
  if (moves_ && leaves && was.min_member <= 1 && !was.reservation &&
      (*was.object)["metadata"]["ownerReferences"])
    unreplaced_.emplace(was.group_key, was);
}

void Oracle::CheckDomain(const PodFacts& pod) {
  const auto level_of = [](const PodFacts& any) {
    return any.object->Annotation("allot.gpu/topology-required").View();
  };
  const std::string_view level = level_of(pod);
  if (level.empty() || !nodes_.contains(pod.node)) return;
  const std::string_view domain = nodes_.at(pod.node)->Label(level).View();
  const auto elsewhere = [&](const auto& entry) {
    const PodFacts& other = entry.second;
    return other.live && other.queued && !other.meta().deleting && other.group_key == pod.group_key &&
           level_of(other) == level && nodes_.contains(other.node) &&
           nodes_.at(other.node)->Label(level).View() != domain;
  };
  if (domain.empty() || (!pod.group_key.empty() && std::ranges::any_of(pods_, elsewhere)))
    Violate(fmt::format("P6: pod {} was bound outside its group's {}", pod.meta().Key(), level));
}

}  // namespace allot::test
