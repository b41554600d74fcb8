#include "test/harness/sim/fake_kai.h"

#include "test/harness/sim/claims.h"

namespace allot::test {
namespace {

constexpr int kRequestsPerPod = 4;

bool WrittenOff(const Object& request) {
  return request.phase() == "Failed" && request["status"]["failedAttempts"].Int().value_or(0) >=
                                            request["spec"]["backoffLimit"].Int().value_or(0);
}

JsonView RequestedDevice(const Object& request) {
  const JsonView named = request["spec"]["resourceClaimAllocations"].First();
  return (named ? named
                : request["spec"]["extendedResourceClaimAllocation"])["allocation"]["devices"]["results"]
      .First();
}

}  // namespace

FakeKai::FakeKai(Loop& loop, FakeApi& api, SimClock& dice) : api_(api), dice_(dice), scope_(loop) {
  api.AddObserver([this](std::string_view kind, const ObjectPtr&, const ObjectPtr&) {
    if (kind != "leases" && !std::exchange(due_, true)) scope_.Post([this] { Cycle(); }, dice_.UpTo(300ms));
  });
}

void FakeKai::Cycle() {
  due_ = false;
  for (const ObjectPtr& request : api_.All("bindrequests")) {
    if (WrittenOff(*request) || !api_.Find("nodes", (*request)["spec"]["selectedNode"].Str()))
      api_.Handle({"DELETE", kRequestKind.Path(request->meta.ns, request->meta.name)});
  }
  for (const ObjectPtr& pod : api_.All("pods")) {
    if (pod->node().empty() && (*pod)["spec"]["schedulerName"].View() == "kai-scheduler" &&
        !api_.Find("bindrequests", pod->meta.Key()) && requests_[pod->meta.uid] < kRequestsPerPod)
      Place(*pod);
  }
}

void FakeKai::Place(const Object& pod) {
  const std::vector<ObjectPtr> nodes = api_.All("nodes");
  const int first = nodes.empty() ? 0 : dice_.Below(std::ssize(nodes));
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::string& node = nodes[(first + i) % nodes.size()]->meta.name;
    std::optional<std::string> spec = Allocate(pod, node);
    if (!spec) continue;
    std::vector<std::string> groups{node + "-left", node + "-right"};
    if (dice_.Chance(0.3)) std::swap(groups[0], groups[1]);
    groups.resize(!pod.Annotation("gpu-fraction") ? 0 : pod.Annotation("gpu-fraction-num-devices") ? 2 : 1);
    if (dice_.Chance(0.15)) spec = MergeJson(*spec, R"({"backoffLimit":2})");
    ++requests_[pod.meta.uid];
    api_.Handle(
        {"POST", kRequestKind.Path(pod.meta.ns),
         MergeJson(BindRequestFor(pod.meta.name, pod.meta.uid, node, groups), R"({"spec":)" + *spec + "}")});
    return;
  }
}

std::optional<std::string> FakeKai::Allocate(const Object& pod, const std::string& node) const {
  const bool named = pod["spec"]["resourceClaims"].Size() > 0;
  const bool whole =
      static_cast<bool>(pod["spec"]["containers"].First()["resources"]["limits"]["nvidia.com/gpu"]);
  if (!api_.Find("resourceslices", node + "-gpus")) return named ? std::nullopt : std::optional("{}");
  if (!named && !whole) return std::nullopt;

  // A request's allocation overrides that of the pod's claim.
  std::set<std::string> promised;
  JsonView assumed;
  for (const ObjectPtr& request : api_.All("bindrequests")) {
    const ObjectPtr other = api_.Find("pods", request->meta.Key());
    const JsonView device = RequestedDevice(*request);
    if (!device || !other || other->finished()) continue;
    promised.insert(KeyOf(device["pool"].View(), device["device"].View()));
    if (named && other->claim() == pod.claim()) assumed = device;
  }
  const ObjectPtr claim = ClaimOf(api_, pod);
  const std::string device = !assumed ? DeviceFor(api_, claim ? *claim : Object("{}"), node, promised)
                             : assumed["pool"].View() == node ? assumed["device"].Str()
                                                              : "";
  if (device.empty()) return std::nullopt;
  return named ? ClaimAllocationSpec(node, device) : ExtendedAllocationSpec(node, device);
}

}  // namespace allot::test
