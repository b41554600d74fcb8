#pragma once

#include <map>
#include <set>

#include "reconcilers/context.h"

namespace allot {

// Keeps the members of a gang from being bound until its minimum has requests and ready GPUs.
class GangBarrier {
 public:
  // `resume` is called with the key of a pod that had to wait.
  GangBarrier(Context& context, std::function<void(const std::string&)> resume)
      : context_(context), resume_(std::move(resume)) {}

  // For a member that is itself ready.
  [[nodiscard]] bool Pass(const Gang& gang, const Pod& member);
  void Leave(const Pod& member);
  // When a member last came that had not been there.
  [[nodiscard]] Instant LastArrival(const Gang& gang) const { return gates_.at(gang.key).last_arrival; }

 private:
  struct Gate {
    std::set<std::string> arrived;  // Pod keys.
    Instant last_arrival;
    bool open = false;
  };

  [[nodiscard]] int CountReady(const Gang& gang) const;

  Context& context_;
  const std::function<void(const std::string&)> resume_;
  std::map<std::string, Gate> gates_;  // By gang.
};

}  // namespace allot
