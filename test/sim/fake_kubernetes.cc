#include "test/sim/fake_kubernetes.h"

#include <algorithm>

#include "operator/model/text.h"
#include "operator/runtime/api.h"
#include "test/support/builders.h"

namespace allot::test {
namespace {

std::string ClaimPath(const Meta& claim) {
  return Resource{"resource.k8s.io/v1", "resourceclaims"}.Path(claim.ns, claim.name);
}

std::vector<std::string> ConsumersBut(const Object& claim, const std::string& uid) {
  std::vector<std::string> consumers;
  for (const JsonView consumer : claim["status"]["reservedFor"].Items()) {
    if (consumer["uid"].View() != uid) consumers.push_back(consumer.Dump());
  }
  return consumers;
}

JsonView AllocatedDevice(const Object& claim) {
  return claim["status"]["allocation"]["devices"]["results"].First();
}

}  // namespace

FakeKubernetes::FakeKubernetes(Loop& loop, FakeApi& api, ExtenderCall call)
    : api_(api), call_(std::move(call)), scope_(loop) {
  api.AddObserver([this](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
    if (kind != "pods" && kind != "nodes" && kind != "resourceclaims") return;
    scope_.Post([this, kind = std::string(kind), before, after] { OnChange(kind, before, after); }, 2ms);
  });
}

void FakeKubernetes::OnChange(std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
  const Object& object = after ? *after : *before;
  if (kind == "pods" && (!after || after->finished())) UnreserveClaim(object, /*deallocate=*/true);
  if (kind == "pods" && !after) scope_.Post([this, before] { CollectGarbage(*before); }, 50ms);
  if (kind == "pods" && object.node().empty()) return after ? Activate(object.meta.Key()) : void();
  stirred_ = busy_;
  for (const std::string& key : std::exchange(unschedulable_, {})) Activate(key);
}

void FakeKubernetes::Activate(const std::string& key) {
  unschedulable_.erase(key);
  (busy_.contains(key) ? stirred_ : queued_).insert(key);
  if (!std::exchange(running_, true)) scope_.Spawn(ScheduleQueued());
}

Task<> FakeKubernetes::ScheduleQueued() {
  while (!queued_.empty()) {
    const std::string key = std::move(queued_.extract(queued_.begin()).value());
    const ObjectPtr pod = api_.Find("pods", key);
    if (!pod || !pod->node().empty() || (*pod)["spec"]["schedulerName"].View() != "allot" ||
        (*pod)["spec"]["schedulingGates"].Size() > 0)
      continue;
    co_await Schedule(pod);
  }
  running_ = false;
}

Task<> FakeKubernetes::Schedule(ObjectPtr pod) {
  const std::string key = pod->meta.Key();
  std::vector<std::string> nodes;
  for (const ObjectPtr& node : api_.All("nodes")) {
    if (Passes(*pod, *node)) nodes.push_back(JsonString(node->meta.name));
  }
  busy_.insert(key);
  stirred_.erase(key);
  const JsonDocument reply(nodes.empty()
                               ? R"({"NodeNames":[]})"
                               : co_await call_("filter",
                                                fmt::format(R"({{"Pod":{},"NodeNames":[{}]}})",
                                                            pod->document->root().Dump(), Join(nodes, ",")),
                                                5s));
  if (!reply["NodeNames"]) co_return BackOff(key);
  if (const JsonView chosen = reply["NodeNames"].First()) co_return scope_.Spawn(Bind(pod, chosen.Str()));

  rejections[key] = reply["FailedAndUnresolvableNodes"].Dump();
  busy_.erase(key);
  (stirred_.contains(key) ? queued_ : unschedulable_).insert(key);
}

Task<> FakeKubernetes::Bind(ObjectPtr pod, std::string node) {
  const std::string key = pod->meta.Key();
  if (!ReserveClaim(*pod, node)) co_return BackOff(key);
  const JsonDocument reply(
      co_await call_("bind",
                     fmt::format(R"({{"PodName":"{}","PodNamespace":"{}","PodUID":"{}","Node":"{}"}})",
                                 pod->meta.name, pod->meta.ns, pod->meta.uid, node),
                     120s));
  const ObjectPtr current = api_.Find("pods", key);
  const bool same = current && current->meta.uid == pod->meta.uid;
  if (!reply.root() || !reply["Error"].View().empty()) {
    if (!same || current->node().empty()) UnreserveClaim(*pod, /*deallocate=*/false);
    co_return BackOff(key);
  }
  // Told of success, the scheduler never looks at the pod again, whether or not it is bound.
  errors_.erase(key);
  busy_.erase(key);
  if (current && !same) Activate(key);
}

void FakeKubernetes::BackOff(const std::string& key) {
  scope_.Post(
      [this, key] {
        busy_.erase(key);
        Activate(key);
      },
      std::min<Duration>(1s * (1 << std::min(errors_[key]++, 4)), 10s));
}

bool FakeKubernetes::Passes(const Object& pod, const Object& node) const {
  for (const auto& [key, value] : pod["spec"]["nodeSelector"].Fields()) {
    if (node.Label(key).View() != value.View()) return false;
  }
  if (node["spec"]["unschedulable"].IsTrue()) return false;
  return !pod["spec"]["resourceClaims"] ||
         (ClaimOf(pod) && !DeviceFor(*ClaimOf(pod), node.meta.name).empty());
}

ObjectPtr FakeKubernetes::ClaimOf(const Object& pod) const {
  return api_.Find("resourceclaims",
                   KeyOf(pod.meta.ns, pod["spec"]["resourceClaims"].First()["resourceClaimName"].View()));
}

std::string FakeKubernetes::DeviceFor(const Object& claim, const std::string& node) const {
  if (const JsonView held = AllocatedDevice(claim))
    return held["pool"].View() == node ? held["device"].Str() : "";
  const ObjectPtr slice = api_.Find("resourceslices", node + "-gpus");
  for (const JsonView device : (slice ? (*slice)["spec"]["devices"] : JsonView()).Items()) {
    const auto holds = [&](const ObjectPtr& other) {
      return AllocatedDevice(*other)["pool"].View() == node &&
             AllocatedDevice(*other)["device"].View() == device["name"].View();
    };
    if (std::ranges::none_of(api_.All("resourceclaims"), holds)) return device["name"].Str();
  }
  return {};
}

bool FakeKubernetes::ReserveClaim(const Object& pod, const std::string& node) {
  const ObjectPtr claim = ClaimOf(pod);
  if (!claim) return true;
  const std::string device = DeviceFor(*claim, node);
  if (device.empty()) return false;
  std::vector<std::string> consumers = ConsumersBut(*claim, pod.meta.uid);
  consumers.push_back(
      fmt::format(R"({{"resource":"pods","name":"{}","uid":"{}"}})", pod.meta.name, pod.meta.uid));
  api_.Handle({"PATCH", ClaimPath(claim->meta),
               R"({"metadata":{"finalizers":["resource.kubernetes.io/delete-protection"]}})"});
  api_.Handle({"PATCH", ClaimPath(claim->meta) + "/status",
               fmt::format(R"({{"status":{{"allocation":{},"reservedFor":[{}]}}}})",
                           AllocationJson(node, device), Join(consumers, ","))});
  return true;
}

void FakeKubernetes::UnreserveClaim(const Object& pod, bool deallocate) {
  const ObjectPtr claim = ClaimOf(pod);
  if (!claim) return;
  const std::vector<std::string> others = ConsumersBut(*claim, pod.meta.uid);
  if (others.size() == (*claim)["status"]["reservedFor"].Size()) return;
  api_.Handle({"PATCH", ClaimPath(claim->meta) + "/status",
               fmt::format(R"({{"status":{{{}"reservedFor":[{}]}}}})",
                           deallocate && others.empty() ? R"("allocation":null,)" : "", Join(others, ","))});
}

void FakeKubernetes::CollectGarbage(const Object& pod) {
  for (const ObjectPtr& request : api_.All("bindrequests")) {
    if ((*request)["metadata"]["ownerReferences"].First()["uid"].View() != pod.meta.uid) continue;
    api_.Handle({"DELETE", Resource{"scheduling.run.ai/v1alpha2", "bindrequests"}.Path(request->meta.ns,
                                                                                       request->meta.name)});
  }
}

}  // namespace allot::test
