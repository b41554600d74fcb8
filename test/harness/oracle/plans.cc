// P5: the evictions that stored plans justify.
#include <algorithm>
#include <cmath>

#include "test/harness/oracle/oracle.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

std::vector<std::string> DevicesIn(JsonView place) {
  std::vector<std::string> devices;
  for (const JsonView grant : place["grants"].Items()) devices.push_back(grant["device"].Str());
  return devices;
}

}  // namespace

// The operator checks a plan at some moment between storing it and evicting. So an eviction is justified if,
// at any moment while the plan was stored, the preemptors would have fitted with its victims gone and not
// with this one kept.
void Oracle::ReviewPlans() {
  for (const auto& [preemptor, pod] : pods_) {
    if (!pod.pending || !pod.object->Annotation("allot.gpu/plan")) continue;
    const JsonDocument plan(pod.object->Annotation("allot.gpu/plan").View());
    // Room is held for a replacement before the plan is stored, whatever has become of its victim since.
    for (const JsonView victim : plan["victims"].Items())
      std::ranges::copy(DevicesIn(victim["to"]), std::inserter(awaited_, awaited_.end()));
    std::set<std::string> leaving;
    // Other waiting pods may have holds, which no object shows, and plans whose victims this one counts on.
    std::vector<const PodFacts*> rivals;
    for (const auto& [uid, other] : pods_) {
      if (other.meta().deleting) leaving.insert(uid);
      const bool in_plan = plan["places"].Dump().find(JsonString(uid)) != std::string::npos;
      if (other.node.empty() && other.uses_allot && !in_plan) rivals.push_back(&other);
    }
    for (const auto& [uid, other] : pods_) {
      const JsonDocument others_plan(other.pending ? other.object->Annotation("allot.gpu/plan").View() : "");
      for (const JsonView victim : others_plan["victims"].Items()) leaving.insert(victim["uid"].Str());
    }
    if (rivals.empty() && !PlanFits(plan["places"], leaving)) continue;
    for (const auto& [group, replica] : unreplaced_) rivals.push_back(&replica);
    for (const JsonView victim : plan["victims"].Items()) {
      const auto target = pods_.find(victim["uid"].Str());
      if (target == pods_.end()) continue;
      const auto leaves_with_it = [&](const std::string& uid) {
        return uid == target->first || (victim["withGang"].IsTrue() && pods_.contains(uid) &&
                                        pods_.at(uid).group_key == target->second.group_key);
      };
      std::set<std::string> sparing = leaving;
      std::erase_if(sparing, [&](const std::string& uid) {
        const auto other = pods_.find(uid);
        // One that is past its grace period may not be counted on.
        if (other != pods_.end() && other->second.meta().deleting &&
            (*other->second.object)["metadata"]["deletionTimestamp"].View() < now_)
          return true;
        return leaves_with_it(uid);
      });
      // A pod may also have to go to keep a queue or a namespace within its cap.
      const bool for_limit = SharesACap(pod, target->second);
      // And one whose reservation others deleted keeps its GPU closed, however little of it that pod uses.
      const bool closes_gpu = std::ranges::any_of(leaving, [&](const std::string& uid) {
        const auto lost = [this](const std::string& group) { return excused_.contains(group); };
        return leaves_with_it(uid) && std::ranges::any_of(pods_.at(uid).gpu_groups, lost);
      });
      // Affinity and spread are checked against the real kube-scheduler instead.
      const bool by_peers = pod.placed_by_peers || target->second.placed_by_peers;
      if (!for_limit && !closes_gpu && !by_peers && PlanFits(plan["places"], sparing, rivals)) continue;
      once_needed_.insert(target->first);
      const std::string_view lender = target->second.object->Annotation("allot.gpu/lent-by").View();
      const bool on_loan = !lender.empty() && (lender == preemptor || lender == pod.group_key);
      if (victim["to"] ? target->second.priority <= pod.priority &&
                             MayMove(target->second, victim["to"]["node"].View(), DevicesIn(victim["to"]))
          : on_loan ? target->second.preemptible && target->second.min_member <= 1
                    : MayEvict(pod, target->second))
        once_justified_.insert(target->first);
    }
  }
}

bool Oracle::PlanFits(JsonView places, const std::set<std::string>& leaving,
                      const std::vector<const PodFacts*>& rivals) const {
  struct Room {
    double cpu = 0;
    int whole = 0;
    int ports = 0;
    int held = 0;  // DRA devices that rivals may have holds on.
    std::set<std::string_view> claims;
    std::map<std::string, double> shares;  // By group or UUID.
    std::map<std::string, std::vector<const PodFacts*>> pods;
  };
  std::map<std::string, Room> rooms;
  // Another scheduler's claims on part of a device leave the rest of it to shares.
  std::set<std::string_view> partial;
  for (const auto& [uid, claim] : claims_) {
    const JsonView device = claim->device();
    const JsonView memory = device["consumedCapacity"]["memory"];
    if (!memory || claim->Label("allot.gpu/share")) continue;
    partial.insert(claim->meta.name);
    const auto uses = [&name = claim->meta.name, &leaving](const auto& entry) {
      return entry.second.object->claim() == name && leaving.contains(entry.first);
    };
    const std::string node = device["pool"].Str();
    rooms[node].shares[GpuOf(device)] +=
        std::ranges::any_of(pods_, uses) ? 0 : NumberOf(memory) / (1 << 20) / GpuMib(node);
  }
  bool fits = true;
  const auto add = [&](const PodFacts& pod, const std::string& node, const std::vector<std::string>& devices,
                       bool preemptor) {
    Room& room = rooms[node];
    room.cpu += pod.cpu;
    room.whole += pod.whole_gpus;
    room.ports += pod.has_port ? 1 : 0;
    if (!pod.object->claim().empty() && !partial.contains(pod.object->claim()))
      room.claims.insert(pod.object->claim());
    fits = fits && (!preemptor || !pod.has_port || room.ports == 1);
    for (const std::string& device : devices) {
      double& share = room.shares[device];
      for (const PodFacts::Want& want : pod.wants)
        share += want.PartOf(GpuMib(node)) / static_cast<double>(pod.wants.size());
      const auto clashes = [&pod](const PodFacts* other) {
        const auto pin = [](const PodFacts& any) {
          return any.object->Annotation("allot.gpu/share-with").View();
        };
        return ((pod.spread || other->spread) && other->group_key == pod.group_key) ||
               (pod.by_uuid && pin(pod) != pin(*other));
      };
      fits =
          fits && (!preemptor || (share <= 1 + kSlack && std::ranges::none_of(room.pods[device], clashes)));
      const auto has_it = [&](std::string_view name) {
        const ObjectPtr claim = ClaimNamed(name);
        return claim && claim->device() && GpuOf(claim->device()) == device;
      };
      fits = fits && (!preemptor || std::ranges::none_of(room.claims, has_it));
      room.pods[device].push_back(&pod);
    }
    // A pod's own claim takes a whole device.
    fits = fits && (!preemptor || pod.object->any_claim().empty() ||
                    std::ssize(room.claims) + std::ssize(room.shares) + room.held <=
                        std::lround(gpu_count_.at(node)));
  };
  for (const auto& [uid, pod] : pods_) {
    if (pod.live && !pod.reservation && !leaving.contains(uid))
      add(pod, pod.node, pod.by_uuid ? pod.told : pod.gpu_groups, false);
  }
  // A claim that no pod has reserved or waits for keeps its device, unless it is marked to be freed.
  for (const auto& [uid, claim] : claims_) {
    const auto awaits = [&name = claim->meta.name](const auto& entry) {
      return entry.second.pending && entry.second.object->claim() == name;
    };
    if (claim->device() && !partial.contains(claim->meta.name) &&
        (*claim)["status"]["reservedFor"].Size() == 0 && !claim->Annotation("allot.gpu/abandoned") &&
        std::ranges::none_of(pods_, awaits))
      rooms[claim->device()["pool"].Str()].claims.insert(claim->meta.name);
  }
  for (const JsonView place : places.Items()) {
    const auto pod = pods_.find(place["uid"].Str());
    const auto node = nodes_.find(place["node"].Str());
    if (pod == pods_.end() || node == nodes_.end()) return false;
    const std::vector<std::string> devices = DevicesIn(place);
    for (const PodFacts* rival : rivals) {
      add(*rival, node->first, devices, false);
      for (const PodFacts::Want& want : rival->wants) {
        rooms[node->first].whole += want.count;  // As new groups.
        rooms[node->first].held += devices.empty() && rival->object->shares_by_claim() ? want.count : 0;
      }
    }
    add(pod->second, node->first, devices, true);
    const Room& room = rooms[node->first];
    const JsonView allocatable = (*node->second)["status"]["allocatable"];
    const bool takes_whole_gpus = !pod->second.by_uuid && (pod->second.whole_gpus > 0 || !devices.empty());
    fits = fits && room.cpu <= NumberOf(allocatable["cpu"]) + kSlack &&
           (!takes_whole_gpus || room.whole + std::ssize(room.shares) <=
                                     static_cast<int>(NumberOf(allocatable["nvidia.com/gpu"])));
  }
  return fits;
}

}  // namespace allot::test
