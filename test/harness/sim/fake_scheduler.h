#pragma once

#include <set>

#include "operator/runtime/async/async.h"
#include "test/harness/sim/fake_api.h"

namespace allot::test {

// The parts of kube-scheduler that Allot deals with. Like the real scheduler it filters one pod at a time,
// binds in the background, backs off after errors, and retries a rejected pod only when that pod, a bound
// pod, a claim or a node changes.
class FakeScheduler {
 public:
  // Gives the extender's reply, or an empty string if the call failed.
  using ExtenderCall =
      std::function<Future<std::string>(std::string verb, std::string body, Duration timeout)>;

  FakeScheduler(Loop& loop, FakeApi& api, ExtenderCall call);

  // The reasons that each pod was last rejected for, by its key.
  std::map<std::string, std::string> rejections;
  int most_open_binds = 0;
  int filtered = 0;

 private:
  void OnChange(std::string_view kind, const ObjectPtr& before, const ObjectPtr& after);
  void Activate(const std::string& key);
  Task<> ScheduleQueued();
  Task<> Schedule(ObjectPtr pod);
  Task<> Bind(ObjectPtr pod, std::string node);
  void BackOff(const std::string& key);
  [[nodiscard]] bool Passes(const Object& pod, const Object& node) const;
  bool ReserveClaim(const Object& pod, const std::string& node);

  FakeApi& api_;
  const ExtenderCall call_;
  std::set<std::string> queued_;
  std::set<std::string> unschedulable_;
  std::set<std::string> busy_;     // Being filtered, bound or backed off.
  std::set<std::string> stirred_;  // Something changed while they were being filtered.
  std::map<std::string, int> errors_;
  bool running_ = false;
  int open_binds_ = 0;
  Scope scope_;
};

}  // namespace allot::test
