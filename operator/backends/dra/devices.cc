#include "operator/backends/dra/devices.h"

#include <algorithm>

#include "operator/backends/dra/cel.h"
#include "operator/model/keys.h"
#include "operator/model/node.h"

namespace allot {
namespace {

// Empty for one that only informs.
std::string ReadTaint(JsonView taint) {
  const std::string_view effect = taint["effect"].View();
  return effect == "NoSchedule" || effect == "NoExecute" ? fmt::format("{}:{}", taint["key"].View(), effect)
                                                         : "";
}

std::function<Result<bool>(const DraDevice&)> ReadSelectors(JsonView list) {
  std::vector<Result<cel::Expression>> selectors;
  for (const JsonView selector : list.Items())
    selectors.push_back(cel::Parse(selector["cel"]["expression"].View()));
  return [selectors = std::move(selectors)](const DraDevice& device) -> Result<bool> {
    for (const Result<cel::Expression>& selector : selectors) {
      if (!selector) return Fail(selector);
      if (Result<bool> selected = cel::Selects(*selector, device); selected != true) return selected;
    }
    return true;
  };
}

DraCapacity ReadCapacity(JsonView capacity) {
  const JsonView policy = capacity["requestPolicy"];
  const JsonView range = policy["validRange"];
  const std::int64_t value = AmountOf(capacity["value"]);
  DraCapacity read{.value = value,
                   .unasked = policy["default"] ? AmountOf(policy["default"]) : value,
                   .policy = {.least = AmountOf(range["min"]),
                              .step = std::max<std::int64_t>(AmountOf(range["step"]), 1),
                              .most = range["max"] ? AmountOf(range["max"]) : value}};
  for (const JsonView valid : policy["validValues"].Items()) read.policy.values.push_back(AmountOf(valid));
  std::ranges::sort(read.policy.values);
  return read;
}

DraDevice::Attribute ReadAttribute(JsonView attribute) {
  if (const auto number = attribute["int"].Int()) return *number;
  if (attribute["bool"]) return attribute["bool"].IsTrue();
  if (attribute["version"]) return DraDevice::Version{attribute["version"].Str()};
  return attribute["string"].Str();
}

void ReadCounters(std::string_view set, JsonView counters, DraAmounts& into) {
  for (const auto& [name, counter] : counters.Fields()) into[KeyOf(set, name)] = AmountOf(counter["value"]);
}

// The first of those that the device has, if it is of that type.
template <typename T = std::string>
T AttributeOf(const DraDevice& device, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = device.attributes.find(name);
    if (found != device.attributes.end() && std::holds_alternative<T>(found->second))
      return std::get<T>(found->second);
  }
  return {};
}

// The names are NVIDIA's, AMD's and Intel's.
void Interpret(DraDevice& device) {
  using Kind = DraDevice::Kind;
  const std::string type = AttributeOf(device, {"type"});
  const std::string parent = AttributeOf(device, {"parentUUID"});
  const bool for_machines = type == "vfio" || AttributeOf(device, {"driver"}).ends_with("vfio-pci");
  device.kind = type == "mig" || !parent.empty()             ? Kind::kMig
                : for_machines                               ? Kind::kPassthrough
                : type == "amdgpu-partition" || type == "vf" ? Kind::kPartition
                                                             : Kind::kWhole;
  device.card_uuid = device.kind == Kind::kWhole || device.kind == Kind::kPassthrough
                         ? AttributeOf(device, {"uuid"})
                         : parent;
  device.card_address =
      AttributeOf(device, {"parentPciAddr", "resource.kubernetes.io/pciBusID", "pciAddr", "pciAddress"});
  // A virtual function has its card's address, but for the last digit.
  if (type == "vf" && !device.card_address.empty()) device.card_address.back() = '0';
  device.model = CanonicalModel(AttributeOf(device, {"productName", "model"}));
  device.profile = AttributeOf(device, {"profile", "partitionProfile", "computePartition", "type"});
  device.numa =
      static_cast<int>(AttributeOf<std::int64_t>(device, {"resource.kubernetes.io/numaNode", "numaNode"}));
}

DraDevice ReadDevice(JsonView json, const std::string& driver) {
  const JsonView body = json["basic"] ? json["basic"] : json;  // v1beta1 nests it.
  DraDevice device{
      .name = json["name"].Str(), .driver = driver, .shareable = body["allowMultipleAllocations"].IsTrue()};
  for (const auto& [name, attribute] : body["attributes"].Fields())
    device.attributes[ShortName(name, driver)] = ReadAttribute(attribute);
  for (const auto& [name, capacity] : body["capacity"].Fields())
    device.capacities[ShortName(name, driver)] = ReadCapacity(capacity);
  for (const JsonView draw : body["consumesCounters"].Items())
    ReadCounters(draw["counterSet"].View(), draw["counters"], device.draws);
  if (body["bindingConditions"].Size() > 0)
    device.obstacle = "has binding conditions, for which Allot does not wait";
  for (const JsonView taint : body["taints"].Items()) {
    if (const std::string text = ReadTaint(taint); !text.empty()) device.obstacle = "has the taint " + text;
  }
  Interpret(device);
  return device;
}

}  // namespace

std::string ShortName(std::string_view name, std::string_view driver) {
  const bool own = name.starts_with(driver) && name.substr(driver.size()).starts_with('/');
  return std::string(name.substr(own ? driver.size() + 1 : 0));
}

std::int64_t AmountOf(JsonView quantity) {
  return std::max<std::int64_t>(ParseQuantity(quantity.Scalar()).value_or(0), 0);
}

ResourceSlice ReadResourceSlice(JsonView object) {
  const JsonView spec = object["spec"];
  ResourceSlice slice{.meta = ReadMeta(object),
                      .driver = spec["driver"].Str(),
                      .pool = spec["pool"]["name"].Str(),
                      .node = spec["nodeName"].Str(),
                      .generation = spec["pool"]["generation"].Int().value_or(0)};
  for (const JsonView device : spec["devices"].Items())
    slice.devices.push_back(ReadDevice(device, slice.driver));
  for (const JsonView set : spec["sharedCounters"].Items())
    ReadCounters(set["name"].View(), set["counters"], slice.counters);
  return slice;
}

DeviceClass ReadDeviceClass(JsonView object) {
  const JsonView spec = object["spec"];
  return {ReadMeta(object), ReadSelectors(spec["selectors"]), spec["config"] ? spec["config"].Dump() : "",
          spec["extendedResourceName"].View() == keys::kWholeGpu};
}

// When in doubt it selects. So Kubernetes 1.34's deviceClassName, which later ones lack, narrows nothing.
DeviceTaintRule ReadDeviceTaintRule(JsonView object) {
  const JsonView selector = object["spec"]["deviceSelector"];
  const std::string taint = ReadTaint(object["spec"]["taint"]);
  auto selects = [applies = selector && !taint.empty(), driver = selector["driver"].Str(),
                  in = selector["pool"].Str(), name = selector["device"].Str(),
                  further = ReadSelectors(selector["selectors"])](const DraDevice& device,
                                                                  std::string_view pool) {
    return applies && (driver.empty() || driver == device.driver) && (in.empty() || in == pool) &&
           (name.empty() || name == device.name) && further(device).value_or(true);
  };
  return {ReadMeta(object), std::move(selects), taint};
}

}  // namespace allot
