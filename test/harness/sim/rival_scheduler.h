#pragma once

#include "test/harness/sim/fake_api.h"
#include "test/harness/sim/sim_loop.h"

namespace allot::test {

// The cluster's own kube-scheduler, for pods whose claim asks for some memory of one device. It follows
// dynamicresources.go: it chooses by a watch that may be late, and on a conflict writes the same choice
// again.
class RivalScheduler {
 public:
  // Gives the reply to an AdmissionReview, or nothing, which refuses the write as the failure policy Fail
  // does.
  using Webhook = std::function<Future<std::string>(std::string review)>;

  RivalScheduler(Loop& loop, FakeApi& api, SimClock& dice, Duration lag, Webhook webhook);

  // Called before each of its steps: "finalizer", "review" and "commit". It waits as long as this says.
  std::function<Duration(std::string_view step)> pause;
  int refusals = 0;

 private:
  Task<> Run();
  Task<> Schedule(ObjectPtr pod);
  // The allocation's JSON, or empty.
  [[nodiscard]] std::string Choose(const Object& claim) const;
  Task<bool> Allocate(ObjectPtr pod, std::string allocation);
  void See(const std::string& key, const ObjectPtr& claim, Version version);

  Loop& loop_;
  FakeApi& api_;
  const Webhook webhook_;
  std::map<std::string, std::pair<Version, ObjectPtr>> claims_;  // As it has seen them.
  bool stirred_ = false;
  Signal changed_{loop_};
  Scope scope_{loop_};
};

}  // namespace allot::test
