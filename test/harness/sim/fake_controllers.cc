#include "test/harness/sim/fake_controllers.h"

#include "test/harness/sim/claims.h"

namespace allot::test {

FakeControllers::FakeControllers(Loop& loop, FakeApi& api) : api_(api), scope_(loop) {
  api.AddObserver([this](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
    if (kind == "resourceclaims" || (kind == "pods" && !(after ? after : before)->any_claim().empty()))
      scope_.Post([this] { SyncClaims(); }, 2ms);
    if (kind == "pods" ? !after : kind == "resourceclaims" && !before)
      scope_.Post([this] { CollectGarbage(); }, 50ms);
  });
}

void FakeControllers::SyncClaims() {
  for (const ObjectPtr& claim : api_.All("resourceclaims")) SyncClaim(*claim);
}

// Drops the pods that have ended, and with the last of them the allocation. Adds those that are bound.
void FakeControllers::SyncClaim(const Object& claim) {
  if (claim.meta.deleting && claim["status"]["reservedFor"].Size() == 0) {
    api_.Handle({"PATCH", PathOfClaim(claim), R"({"metadata":{"finalizers":null}})"});
    return;
  }
  // A claim that a pod controls goes when that has finished.
  if (const JsonView owner = claim["metadata"]["ownerReferences"].First();
      owner["controller"].IsTrue() && claim["status"]["reservedFor"].Size() == 0) {
    if (const ObjectPtr pod = PodOf(claim.meta.ns, owner); pod && pod->finished())
      return void(api_.Handle({"DELETE", PathOfClaim(claim)}));
  }
  if (!claim.device()) return;
  std::vector<std::string> consumers;
  for (const JsonView consumer : claim["status"]["reservedFor"].Items()) {
    const ObjectPtr pod = PodOf(claim.meta.ns, consumer);
    if (consumer["resource"].View() != "pods" || (pod && !pod->finished()))
      consumers.push_back(consumer.Dump());
  }
  const bool emptied = consumers.empty() && claim["status"]["reservedFor"].Size() > 0;
  if (emptied && claim["metadata"]["finalizers"]) {
    api_.Handle(
        {"PATCH", PathOfClaim(claim) + "/status", R"({"status":{"allocation":null,"reservedFor":null}})"});
    api_.Handle({"PATCH", PathOfClaim(claim), R"({"metadata":{"finalizers":null}})"});
    return;
  }
  for (const ObjectPtr& pod : api_.All("pods")) {
    if (pod->live() && pod->any_claim() == claim.meta.name && !claim.reserved_for(*pod))
      consumers.push_back(ConsumerJson(*pod));
  }
  SetConsumers(api_, claim, consumers);
}

void FakeControllers::CollectGarbage() {
  for (const Resource& kind : {kRequestKind, kClaimKind, kConfigMapKind}) {
    for (const ObjectPtr& object : api_.All(std::string(kind.plural))) {
      const JsonView owner = (*object)["metadata"]["ownerReferences"].First();
      if (owner && !PodOf(object->meta.ns, owner))
        api_.Handle({"DELETE", kind.Path(object->meta.ns, object->meta.name)});
    }
  }
}

ObjectPtr FakeControllers::PodOf(const std::string& ns, JsonView reference) const {
  const ObjectPtr pod = api_.Find("pods", KeyOf(ns, reference["name"].View()));
  return pod && pod->meta.uid == reference["uid"].View() ? pod : nullptr;
}

}  // namespace allot::test
