#include "operator/backends/dra/claims.h"

#include <algorithm>

#include "operator/backends/dra/devices.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"
#include "operator/model/pod_view.h"

namespace allot {
namespace {

// kube-scheduler evaluates these selectors, so all that is asked here is whether two are the same.
std::size_t KindOf(JsonView request) {
  return std::hash<std::string>{}(request["deviceClassName"].Str() + request["selectors"].Dump() +
                                  request["capacity"].Dump() + request["tolerations"].Dump());
}

// Returns the kind of each request and each of its alternatives, by the name that allocations give it.
std::map<std::string, std::size_t> ReadRequests(JsonView devices, const Settings& settings,
                                                ResourceClaim& claim) {
  std::map<std::string, std::size_t> kinds;
  claim.intricate = devices["constraints"].Size() > 0;
  for (const JsonView request : devices["requests"].Items()) {
    const JsonView alternatives = request["firstAvailable"];
    const JsonView first = alternatives         ? alternatives.First()
                           : request["exactly"] ? request["exactly"]
                                                : request;
    kinds[request["name"].Str()] = KindOf(first);
    for (const JsonView other : alternatives.Items())
      kinds[KeyOf(request["name"].View(), other["name"].View())] = KindOf(other);
    if (first["adminAccess"].IsTrue()) continue;

    // Which driver will serve a request is up to its DeviceClass. Vendors name a class after their driver.
    const bool gpu = std::ranges::count(settings.dra.drivers, first["deviceClassName"].View()) > 0;
    const std::int64_t count = std::clamp<std::int64_t>(first["count"].Int().value_or(1), 0, 1024);
    claim.gpus_wanted += gpu ? count : 0;
    claim.intricate |= first["allocationMode"].View() == "All" || alternatives.Size() > 1;
    claim.requests.push_back({KindOf(first), count,
                              gpu && first["selectors"].Size() == 0 && !first["capacity"],
                              first["deviceClassName"].Str()});
  }
  return kinds;
}

}  // namespace

ResourceClaim ReadResourceClaim(JsonView object, const Settings& settings) {
  const JsonView status = object["status"];
  ResourceClaim claim{.meta = ReadMeta(object),
                      .allocated = static_cast<bool>(status["allocation"]),
                      .finalizers = object["metadata"]["finalizers"].Strings(),
                      .abandoned = static_cast<bool>(object["metadata"]["annotations"][keys::kAbandoned])};
  claim.freed_with_pods = std::ranges::count(claim.finalizers, kDeleteProtection) > 0;
  claim.last_charge = std::clamp<std::int64_t>(
      ParseQuantity(object["metadata"]["annotations"][keys::kLastCharge].View(), Scale::kMillionths)
          .value_or(0),
      0, 1024 * kMillion);
  const std::vector<std::string> flagged =
      SplitList(object["metadata"]["annotations"][keys::kReservedFor].View());
  for (const JsonView consumer : status["reservedFor"].Items()) {
    const std::string& uid = claim.consumers.emplace_back(consumer["uid"].View());
    // Kubernetes removes no other kind of consumer, so the allocation outlives the pods.
    if (consumer["resource"].View() != "pods") claim.freed_with_pods = false;
    if (std::ranges::count(flagged, uid) > 0)
      claim.reserved_by_binder.push_back({claim.meta.ns, consumer["name"].Str(), uid});
  }
  if (const JsonView owner = ControllerOf(object["metadata"]);
      object["metadata"]["labels"][keys::kShareClaim]) {
    claim.share_of = {claim.meta.ns, owner["name"].Str(), owner["uid"].Str()};
    claim.attempt = object["metadata"]["annotations"][keys::kAttempt].Str();
  }
  claim.devices =
      ReadAllocation(status["allocation"], ReadRequests(object["spec"]["devices"], settings, claim));
  const JsonView named =
      status["allocation"]["nodeSelector"]["nodeSelectorTerms"].First()["matchFields"].First();
  if (named["operator"].View() == "In" && named["values"].Size() == 1)
    claim.node = named["values"].First().Str();
  return claim;
}

std::vector<ResourceClaim::Allocation> ReadAllocation(JsonView allocation,
                                                      const std::map<std::string, std::size_t>& kinds) {
  std::vector<ResourceClaim::Allocation> devices;
  for (const JsonView result : allocation["devices"]["results"].Items()) {
    if (result["adminAccess"].IsTrue()) continue;
    devices.push_back({.driver = result["driver"].Str(),
                       .pool = result["pool"].Str(),
                       .device = result["device"].Str(),
                       .shared = static_cast<bool>(result["shareID"])});
    for (const auto& [name, amount] : result["consumedCapacity"].Fields())
      devices.back().consumed[ShortName(name, devices.back().driver)] = AmountOf(amount);
    if (const auto kind = kinds.find(result["request"].Str()); kind != kinds.end())
      devices.back().kind = kind->second;
  }
  return devices;
}

}  // namespace allot
