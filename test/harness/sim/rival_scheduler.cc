#include "test/harness/sim/rival_scheduler.h"

#include "test/harness/oracle/facts.h"
#include "test/harness/sim/claims.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

bool IsItsToSchedule(const Object& pod) {
  return !pod["spec"]["schedulerName"] && pod.node().empty() && !pod.claim().empty() && !pod.meta.deleting;
}

}  // namespace

RivalScheduler::RivalScheduler(Loop& loop, FakeApi& api, SimClock& dice, Duration lag, Webhook webhook)
    : pause([&dice](std::string_view) { return dice.UpTo(dice.Chance(0.2) ? 3s : 30ms); }),
      loop_(loop),
      api_(api),
      webhook_(std::move(webhook)) {
  for (const ObjectPtr& claim : api.All("resourceclaims")) See(claim->meta.Key(), claim, claim->meta.version);
  api.AddObserver([this, lag](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
    if (kind != "resourceclaims" && !(kind == "pods" && !before)) return;
    const Meta meta = (after ? after : before)->meta;
    scope_.Post(
        [this, meta, after, of_claim = kind != "pods"] {
          if (of_claim) See(meta.Key(), after, meta.version);
          stirred_ = true;
          changed_.Notify();
        },
        kind == "pods" ? 1ms : lag);
  });
  scope_.Spawn(Run());
}

void RivalScheduler::See(const std::string& key, const ObjectPtr& claim, Version version) {
  if (claims_[key].first <= version) claims_[key] = {version, claim};
}

Task<> RivalScheduler::Run() {
  for (;;) {
    co_await changed_.Until([this] { return stirred_; }, 60min);
    stirred_ = false;
    for (const ObjectPtr& pod : api_.All("pods")) {
      if (IsItsToSchedule(*pod)) co_await Schedule(pod);
    }
  }
}

Task<> RivalScheduler::Schedule(ObjectPtr pod) {
  const ObjectPtr claim = claims_[KeyOf(pod->meta.ns, pod->claim())].second;
  const std::string allocation = claim && !claim->device() ? Choose(*claim) : "";
  if (allocation.empty()) co_return;
  if (!co_await Allocate(pod, allocation)) {
    co_await Sleep(loop_, 1s);
    stirred_ = true;
    co_return;
  }
  const JsonDocument chosen(allocation);
  api_.Handle({"POST", kPods.Path(pod->meta.ns, pod->meta.name) + "/binding",
               fmt::format(R"({{"metadata":{{"uid":"{}"}},"target":{{"name":{}}}}})", pod->meta.uid,
                           chosen["devices"]["results"].First()["pool"].Dump())});
}

std::string RivalScheduler::Choose(const Object& claim) const {
  const JsonView wanted =
      claim["spec"]["devices"]["requests"].First()["exactly"]["capacity"]["requests"]["memory"];
  std::map<std::string, double> used;
  for (const auto& [key, seen] : claims_) {
    for (const JsonView result :
         (seen.second ? (*seen.second)["status"]["allocation"]["devices"]["results"] : JsonView()).Items())
      used[KeyOf(result["pool"].View(), result["device"].View())] +=
          result["shareID"] ? NumberOf(result["consumedCapacity"]["memory"]) : 1e18;
  }
  for (const ObjectPtr& slice : api_.All("resourceslices")) {
    const std::string_view node = (*slice)["spec"]["nodeName"].View();
    for (const JsonView device : (*slice)["spec"]["devices"].Items()) {
      const std::string_view name = device["name"].View();
      if (used[KeyOf(node, name)] + NumberOf(wanted) > NumberOf(device["capacity"]["memory"]["value"]))
        continue;
      return PatchJson(
          AllocationJson(node, name),
          fmt::format(
              R"([{{"op":"add","path":"/devices/results/0/shareID","value":"{}"}},)"
              R"({{"op":"add","path":"/devices/results/0/consumedCapacity","value":{{"memory":{}}}}}])",
              claim.meta.uid, wanted.Dump()));
    }
  }
  return {};
}

Task<bool> RivalScheduler::Allocate(ObjectPtr pod, std::string allocation) {
  for (int tries = 0; tries < 5; ++tries) {
    co_await Sleep(loop_, pause("finalizer"));
    if (!ClaimOf(api_, *pod)) co_return false;
    const std::string path = PathOfClaim(*ClaimOf(api_, *pod));
    const std::string before =
        api_.Handle({"PATCH", path,
                     R"({"metadata":{"finalizers":["resource.kubernetes.io/delete-protection"]}})"})
            .body;
    const std::string after =
        MergeJson(before, fmt::format(R"({{"status":{{"allocation":{},"reservedFor":[{}]}}}})", allocation,
                                      ConsumerJson(*pod)));
    co_await Sleep(loop_, pause("review"));
    const JsonDocument review(co_await webhook_(
        fmt::format(R"({{"request":{{"uid":"1","oldObject":{},"object":{}}}}})", before, after)));
    if (!review["response"]["allowed"].IsTrue()) {
      refusals += review["response"] ? 1 : 0;
      co_return false;
    }
    co_await Sleep(loop_, pause("commit"));
    if (!api_.Handle({"PUT", path + "/status", after}).ok()) continue;
    const ObjectPtr stored = ClaimOf(api_, *pod);
    See(stored->meta.Key(), stored, stored->meta.version);
    co_return true;
  }
  co_return false;
}

}  // namespace allot::test
