#include "test/harness/sim/claims.h"

#include "operator/base/text.h"

namespace allot::test {

std::string PathOfClaim(const Object& claim) { return kClaimKind.Path(claim.meta.ns, claim.meta.name); }

ObjectPtr ClaimOf(const FakeApi& api, const Object& pod) {
  return api.Find("resourceclaims", KeyOf(pod.meta.ns, pod.claim()));
}

std::string DeviceFor(const FakeApi& api, const Object& claim, const std::string& node,
                      std::set<std::string> promised) {
  if (const JsonView held = claim.device()) return held["pool"].View() == node ? held["device"].Str() : "";
  for (const ObjectPtr& other : api.All("resourceclaims")) {
    for (const JsonView result : (*other)["status"]["allocation"]["devices"]["results"].Items())
      promised.insert(KeyOf(result["pool"].View(), result["device"].View()));
  }
  const ObjectPtr slice = api.Find("resourceslices", node + "-gpus");
  for (const JsonView device : (slice ? (*slice)["spec"]["devices"] : JsonView()).Items()) {
    if (!promised.contains(KeyOf(node, device["name"].View()))) return device["name"].Str();
  }
  return {};
}

std::string ConsumerJson(const Object& pod) {
  return fmt::format(R"({{"resource":"pods","name":"{}","uid":"{}"}})", pod.meta.name, pod.meta.uid);
}

std::vector<std::string> ConsumersBut(const Object& claim, const Object& pod) {
  std::vector<std::string> consumers;
  for (const JsonView consumer : claim["status"]["reservedFor"].Items()) {
    if (consumer["uid"].View() != pod.meta.uid) consumers.push_back(consumer.Dump());
  }
  return consumers;
}

void SetConsumers(FakeApi& api, const Object& claim, const std::vector<std::string>& consumers) {
  api.Handle({"PATCH", PathOfClaim(claim) + "/status",
              fmt::format(R"({{"status":{{"reservedFor":[{}]}}}})", Join(consumers, ","))});
}

}  // namespace allot::test
