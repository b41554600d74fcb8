#include "test/harness/sim/fake_scheduler.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/runtime/kube/api.h"
#include "test/harness/sim/claims.h"
#include "test/harness/support/builders.h"

namespace allot::test {

FakeScheduler::FakeScheduler(Loop& loop, FakeApi& api, ExtenderCall call)
    : api_(api), call_(std::move(call)), scope_(loop) {
  api.AddObserver([this](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
    if (kind != "pods" && kind != "nodes" && kind != "resourceclaims") return;
    scope_.Post([this, kind = std::string(kind), before, after] { OnChange(kind, before, after); }, 2ms);
  });
}

void FakeScheduler::OnChange(std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
  const Object& object = after ? *after : *before;
  if (kind == "pods" && object.node().empty()) return after ? Activate(object.meta.Key()) : void();
  stirred_ = busy_;
  for (const std::string& key : std::exchange(unschedulable_, {})) Activate(key);
}

void FakeScheduler::Activate(const std::string& key) {
  unschedulable_.erase(key);
  (busy_.contains(key) ? stirred_ : queued_).insert(key);
  if (!std::exchange(running_, true)) scope_.Spawn(ScheduleQueued());
}

Task<> FakeScheduler::ScheduleQueued() {
  while (!queued_.empty()) {
    const std::string key = std::move(queued_.extract(queued_.begin()).value());
    const ObjectPtr pod = api_.Find("pods", key);
    if (!pod || !pod->node().empty() || !(*pod)["spec"]["schedulerName"].View().starts_with("allot") ||
        (*pod)["spec"]["schedulingGates"].Size() > 0)
      continue;
    co_await Schedule(pod);
  }
  running_ = false;
}

Task<> FakeScheduler::Schedule(ObjectPtr pod) {
  const std::string key = pod->meta.Key();
  std::vector<std::string> nodes;
  for (const ObjectPtr& node : api_.All("nodes")) {
    if (Passes(*pod, *node)) nodes.push_back(JsonString(node->meta.name));
  }
  busy_.insert(key);
  stirred_.erase(key);
  ++filtered;
  const JsonDocument reply(nodes.empty()
                               ? R"({"NodeNames":[]})"
                               : co_await call_("filter",
                                                fmt::format(R"({{"Pod":{},"NodeNames":[{}]}})",
                                                            pod->document->root().Dump(), Join(nodes, ",")),
                                                5s));
  if (reply["Error"]) rejections[key] = reply["Error"].Str();
  if (!reply["NodeNames"]) co_return BackOff(key);
  if (const JsonView chosen = reply["NodeNames"].First()) co_return scope_.Spawn(Bind(pod, chosen.Str()));

  rejections[key] = reply["FailedAndUnresolvableNodes"].Dump();
  busy_.erase(key);
  (stirred_.contains(key) ? queued_ : unschedulable_).insert(key);
}

Task<> FakeScheduler::Bind(ObjectPtr pod, std::string node) {
  const std::string key = pod->meta.Key();
  if (!ReserveClaim(*pod, node)) co_return BackOff(key);
  most_open_binds = std::max(most_open_binds, ++open_binds_);
  const JsonDocument reply(
      co_await call_("bind",
                     fmt::format(R"({{"PodName":"{}","PodNamespace":"{}","PodUID":"{}","Node":"{}"}})",
                                 pod->meta.name, pod->meta.ns, pod->meta.uid, node),
                     120s));
  --open_binds_;
  const ObjectPtr current = api_.Find("pods", key);
  const bool same = current && current->meta.uid == pod->meta.uid;
  if (!reply.root() || !reply["Error"].View().empty()) {
    const ObjectPtr claim = ClaimOf(api_, *pod);
    if (claim && claim->reserved_for(*pod) && (!same || current->node().empty()))
      SetConsumers(api_, *claim, ConsumersBut(*claim, *pod));
    co_return BackOff(key);
  }
  // Told of success, the scheduler never looks at the pod again, whether or not it is bound.
  errors_.erase(key);
  busy_.erase(key);
  if (current && !same) Activate(key);
}

void FakeScheduler::BackOff(const std::string& key) {
  scope_.Post(
      [this, key] {
        busy_.erase(key);
        Activate(key);
      },
      std::min<Duration>(1s * (1 << std::min(errors_[key]++, 4)), 10s));
}

bool FakeScheduler::Passes(const Object& pod, const Object& node) const {
  for (const auto& [key, value] : pod["spec"]["nodeSelector"].Fields()) {
    if (node.Label(key).View() != value.View()) return false;
  }
  if (node["spec"]["unschedulable"].IsTrue()) return false;
  for (const JsonView taint : node["spec"]["taints"].Items()) {
    bool tolerated = false;
    for (const JsonView toleration : pod["spec"]["tolerations"].Items())
      tolerated = tolerated || toleration["key"].View() == taint["key"].View();
    if (!tolerated) return false;
  }
  const auto has_port = [](const Object& any) {
    return any["spec"]["containers"].First()["ports"].First()["hostPort"];
  };
  for (const ObjectPtr& other : has_port(pod) ? api_.All("pods") : std::vector<ObjectPtr>()) {
    if (other->live() && other->node() == node.meta.name && has_port(*other)) return false;
  }
  const ObjectPtr claim = ClaimOf(api_, pod);
  return !pod["spec"]["resourceClaims"] || pod["spec"]["schedulerName"].View() == "allot-shares" ||
         (claim && !DeviceFor(api_, *claim, node.meta.name).empty());
}

bool FakeScheduler::ReserveClaim(const Object& pod, const std::string& node) {
  const ObjectPtr claim = ClaimOf(api_, pod);
  if (!claim) return true;
  const std::string device = DeviceFor(api_, *claim, node);
  if (device.empty()) return false;
  std::vector<std::string> consumers = ConsumersBut(*claim, pod);
  consumers.push_back(ConsumerJson(pod));
  api_.Handle({"PATCH", PathOfClaim(*claim),
               R"({"metadata":{"finalizers":["resource.kubernetes.io/delete-protection"]}})"});
  api_.Handle({"PATCH", PathOfClaim(*claim) + "/status",
               fmt::format(R"({{"status":{{"allocation":{},"reservedFor":[{}]}}}})",
                           AllocationJson(node, device), Join(consumers, ","))});
  return true;
}

}  // namespace allot::test
