#pragma once

#include <map>
#include <set>

#include "operator/runtime/async/async.h"
#include "test/harness/sim/fake_api.h"
#include "test/harness/sim/sim_loop.h"

namespace allot::test {

// KAI's scheduler as a binder meets it: each cycle it deletes the BindRequests that are written off, and
// writes one for each pod that has none. It gives a DRA device to one claim at a time, but picks nodes and
// GPU groups with no regard for room. So that a run comes to rest, it gives up on a pod after a few requests.
class FakeKai {
 public:
  FakeKai(Loop& loop, FakeApi& api, SimClock& dice);

 private:
  void Cycle();
  void Place(const Object& pod);
  // The part of the spec that allocates the pod's device, or nothing if that node has none for it.
  [[nodiscard]] std::optional<std::string> Allocate(const Object& pod, const std::string& node) const;

  FakeApi& api_;
  SimClock& dice_;
  std::map<std::string, int> requests_;  // By the pod's UID.
  bool due_ = false;
  Scope scope_;
};

}  // namespace allot::test
