#pragma once

#include "operator/runtime/async/async.h"
#include "test/harness/sim/fake_api.h"

namespace allot::test {

// Of kube-controller-manager, the garbage collector and the ResourceClaim controller.
class FakeControllers {
 public:
  FakeControllers(Loop& loop, FakeApi& api);

 private:
  void SyncClaims();
  void SyncClaim(const Object& claim);
  void CollectGarbage();
  [[nodiscard]] ObjectPtr PodOf(const std::string& ns, JsonView reference) const;

  FakeApi& api_;
  Scope scope_;
};

}  // namespace allot::test
