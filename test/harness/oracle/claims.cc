// P1 to P3 for DRA's devices and claims, and for MIG instances.
#include <fmt/format.h>

#include <algorithm>

#include "operator/base/text.h"
#include "test/harness/oracle/oracle.h"

namespace allot::test {
namespace {

JsonView Named(JsonView list, std::string_view name) {
  for (const JsonView item : list.Items()) {
    if (item["name"].View() == name) return item;
  }
  return {};
}

JsonView ResultsOf(const Object& claim) { return claim["status"]["allocation"]["devices"]["results"]; }

}  // namespace

ObjectPtr Oracle::ClaimNamed(std::string_view name) const {
  const auto found =
      std::ranges::find(claims_, name, [](const auto& claim) -> auto& { return claim.second->meta.name; });
  return found == claims_.end() ? nullptr : found->second;
}

void Oracle::CheckClaimedDevice(const PodFacts& pod) {
  if (slices_.contains(pod.node) &&
      (*slices_.at(pod.node))["spec"]["devices"].First().Dump().find("allowMultiple") != std::string::npos)
    return CheckSliceLimits(pod);
  if (pod.object->shares_by_claim()) return CheckSliceLimits(pod);
  for (const auto& [container, gpus] : pod.got) {
    for (const std::string& uuid : gpus) {
      if (!uuid.starts_with("GPU-" + pod.node + "-"))
        Violate(fmt::format("P1: pod {} is on {}, and its claim holds {}", pod.meta().Key(), pod.node, uuid));
      for (const auto& [uid, other] : pods_) {
        if (other.live && other.Touches(uuid) && other.object->claim() != pod.object->claim())
          Violate(fmt::format("P1: pods {} and {} have {} through different claims", pod.meta().Key(),
                              other.meta().Key(), uuid));
      }
    }
  }
}

// What the claims of the node's live pods take, against what its slice has.
void Oracle::CheckSliceLimits(const PodFacts& pod) {
  if (!slices_.contains(pod.node)) return;
  const JsonView slice = (*slices_.at(pod.node))["spec"];
  std::set<ObjectPtr> in_use;
  for (const auto& [uid, other] : pods_) {
    if (other.live && other.node == pod.node) in_use.insert(ClaimNamed(other.object->any_claim()));
  }
  in_use.erase(nullptr);
  std::map<std::string, double> taken;
  const auto take = [&](const std::string& what, double amount, double most) {
    taken[what] += amount;
    if (taken[what] > most) Violate(fmt::format("P1: claims on {} take too much of {}", pod.node, what));
  };
  std::set<std::string_view> drawing;
  for (const ObjectPtr& claim : in_use) {
    for (const JsonView result : ResultsOf(*claim).Items()) {
      const std::string_view name = result["device"].View();
      const JsonView device = Named(slice["devices"], name);
      if (result["pool"].View() != pod.node)
        Violate(fmt::format("P1: claim {} is of another node", claim->meta.name));
      if (!result["shareID"]) take(std::string(name), 1, 1);
      for (const auto& [capacity, limit] : device["capacity"].Fields()) {
        const JsonView amount = result["shareID"] ? result["consumedCapacity"][capacity] : limit["value"];
        if (!amount)
          Violate(fmt::format("P1: claim {} leaves out the capacity {}", claim->meta.name, capacity));
        take(KeyOf(name, capacity), NumberOf(amount), NumberOf(limit["value"]));
      }
      const JsonView draw = drawing.insert(name).second ? device["consumesCounters"].First() : JsonView();
      const JsonView set = Named(slice["sharedCounters"], draw["counterSet"].View());
      for (const auto& [counter, amount] : draw["counters"].Fields())
        take(KeyOf(set["name"].View(), counter), NumberOf(amount["value"]),
             NumberOf(set["counters"][counter]["value"]));
    }
  }
}

// HAMi's plugin makes each instance where the pod says.
void Oracle::CheckPlacements(const std::string& node) {
  std::set<std::pair<std::string, std::int64_t>> slices;
  for (const auto& [uid, pod] : pods_) {
    if (!pod.live || pod.node != node || !pod.vgpu) continue;
    const JsonDocument instances(pod.object->Annotation("hami.io/vgpu-mig-allocations").View());
    if (pod.isolated && instances.root().Size() == 0)
      Violate("P1: no MIG instance is named for " + pod.meta().Key());
    for (const JsonView instance : instances.root().Items()) {
      const std::int64_t start = instance["placement"]["start"].Int().value_or(0);
      for (std::int64_t slice = start; slice < start + instance["placement"]["size"].Int().value_or(0);
           ++slice) {
        if (!slices.emplace(instance["gpuUUID"].Str(), slice).second)
          Violate(fmt::format("P1: MIG instances overlap on {}", instance["gpuUUID"].View()));
      }
    }
  }
}

std::map<std::string, double> Oracle::ClaimedParts() const {
  std::map<std::string, double> parts;
  for (const auto& [uid, claim] : claims_) {
    for (const JsonView result : ResultsOf(*claim).Items()) {
      const std::string_view pool = result["pool"].View();
      const JsonView memory = result["consumedCapacity"]["memory"];
      double& part = parts[GpuOf(result)];
      part = std::min(part + (memory ? NumberOf(memory) / (1 << 20) / GpuMib(std::string(pool)) : 1), 1.0);
    }
  }
  return parts;
}

std::vector<std::string> Oracle::ClaimLeftovers() const {
  std::vector<std::string> left;
  for (const auto& [uid, pod] : pods_) {
    const std::string_view name = pod.object->any_claim();
    const auto serves = [name](const auto& claim) {
      return claim.second->meta.name == name && claim.second->device();
    };
    if (pod.live && !name.empty() && std::ranges::none_of(claims_, serves))
      left.push_back(fmt::format("P2: pod {} is bound, and its claim holds no device", pod.meta().Key()));
  }
  for (const auto& [uid, claim] : claims_) {
    bool awaited = false;
    bool held_back = false;  // For a pod that nothing is about to bind, or that was bound without it.
    for (const auto& [pod_uid, pod] : pods_) {
      const bool owns = (*claim)["metadata"]["ownerReferences"].First()["uid"].View() == pod_uid;
      const bool names_it = pod.object->any_claim() == claim->meta.name;
      if (!owns && !names_it) continue;

      awaited = awaited || pod.pending;
      const bool requested = std::ranges::any_of(requests_, [&pod](const auto& request) {
        return request.second->meta.Key() == pod.meta().Key() && request.second->phase().empty();
      });
      const bool forgotten =
          pod.pending && !requested && (*pod.object)["spec"]["schedulerName"].View() != "allot";
      // A share's claim is made for one attempt to bind its pod.
      held_back = held_back || (pod.object->shares_by_claim() && pod.node.empty() && !requested);
      held_back = held_back || (claim->reserved_for(*pod.object) && (forgotten || (pod.live && !names_it)));
    }
    const std::string owner = (*claim)["metadata"]["ownerReferences"].First()["uid"].Str();
    if (claim->Label("allot.gpu/share") && (!pods_.contains(owner) || pods_.at(owner).object->finished()))
      left.push_back(fmt::format("P3: claim {} has outlived its pod", claim->meta.Key()));
    const bool unreserved = claim->device() && (*claim)["status"]["reservedFor"].Size() == 0;
    if (claim->Annotation("allot.gpu/abandoned") || (unreserved && awaited) || held_back)
      left.push_back("P3: allocation of a failed bind in claim " + claim->meta.Key());
  }
  return left;
}

}  // namespace allot::test
