#include "operator/backends/dra/claims.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/model/keys.h"
#include "operator/model/node.h"

namespace allot {
namespace {

std::int64_t BytesOf(JsonView quantity) {
  return std::max<std::int64_t>(ParseQuantity(quantity.Scalar()).value_or(0), 0);
}

DraDevice ReadDraDevice(JsonView device, const std::string& driver) {
  const JsonView body = device["basic"] ? device["basic"] : device;  // v1beta1 nests it.
  const auto member = [&](std::string_view map, const std::string& name) {
    return body[map][name] ? body[map][name] : body[map][driver + "/" + name];
  };
  const auto attribute = [&](const std::string& name) { return member("attributes", name)["string"].Str(); };
  return {.name = device["name"].Str(),
          .uuid = attribute("uuid"),
          .parent_uuid = attribute("parentUUID"),
          .counter_set = body["consumesCounters"].First()["counterSet"].Str(),
          .model = CanonicalModel(attribute("productName")),
          .bytes = BytesOf(member("capacity", "memory")["value"]),
          .partition = attribute("type") == "mig" || !attribute("parentUUID").empty()};
}

// Which driver will serve a request is up to its DeviceClass. NVIDIA names its classes after its driver.
std::int64_t GpusWanted(JsonView request, const Settings& settings) {
  if (request["firstAvailable"]) request = request["firstAvailable"].First();
  if (request["exactly"]) request = request["exactly"];
  const std::string_view device_class = request["deviceClassName"].View();
  const bool gpu = std::ranges::count(settings.dra.drivers, device_class) > 0;
  return gpu && !request["adminAccess"].IsTrue()
             ? std::clamp<std::int64_t>(request["count"].Int().value_or(1), 0, 1024)
             : 0;
}

}  // namespace

ResourceSlice ReadResourceSlice(JsonView object) {
  const JsonView spec = object["spec"];
  ResourceSlice slice{.meta = ReadMeta(object),
                      .driver = spec["driver"].Str(),
                      .pool = spec["pool"]["name"].Str(),
                      .node = spec["nodeName"].Str(),
                      .generation = spec["pool"]["generation"].Int().value_or(0)};
  for (const JsonView device : spec["devices"].Items())
    slice.devices.push_back(ReadDraDevice(device, slice.driver));
  return slice;
}

ResourceClaim ReadResourceClaim(JsonView object, const Settings& settings) {
  const JsonView status = object["status"];
  ResourceClaim claim{.meta = ReadMeta(object),
                      .allocated = static_cast<bool>(status["allocation"]),
                      .finalizers = object["metadata"]["finalizers"].Strings(),
                      .abandoned = static_cast<bool>(object["metadata"]["annotations"][keys::kAbandoned])};
  for (const JsonView request : object["spec"]["devices"]["requests"].Items())
    claim.gpus_wanted += GpusWanted(request, settings);
  const std::vector<std::string> flagged =
      SplitList(object["metadata"]["annotations"][keys::kReservedFor].View());
  for (const JsonView consumer : status["reservedFor"].Items()) {
    const std::string& uid = claim.consumers.emplace_back(consumer["uid"].View());
    if (std::ranges::count(flagged, uid) > 0)
      claim.reserved_by_binder.push_back({claim.meta.ns, consumer["name"].Str(), uid});
  }
  claim.devices = ReadAllocation(status["allocation"]);
  const JsonView named =
      status["allocation"]["nodeSelector"]["nodeSelectorTerms"].First()["matchFields"].First();
  if (named["operator"].View() == "In" && named["values"].Size() == 1)
    claim.node = named["values"].First().Str();
  return claim;
}

std::vector<ResourceClaim::Allocation> ReadAllocation(JsonView allocation) {
  std::vector<ResourceClaim::Allocation> devices;
  for (const JsonView result : allocation["devices"]["results"].Items()) {
    if (result["adminAccess"].IsTrue()) continue;
    const JsonView consumed = result["consumedCapacity"];
    devices.push_back({.driver = result["driver"].Str(),
                       .pool = result["pool"].Str(),
                       .device = result["device"].Str(),
                       .shared = static_cast<bool>(result["shareID"]),
                       .bytes = BytesOf(consumed["memory"] ? consumed["memory"]
                                                           : consumed[result["driver"].Str() + "/memory"])});
  }
  return devices;
}

}  // namespace allot
