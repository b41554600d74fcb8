#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "operator/ledger/gang.h"
#include "operator/model/gang_spec.h"

namespace allot {

// Who is in which group, and how many of them must run together. That is never more than can exist together
// now, nor more than a running gang started with.
class GangBook {
 public:
  void Join(const PodPtr& pod);
  // Whichever version of the pod has joined.
  void Leave(const Pod& pod);
  void Observe(const GangSpecPtr& spec) { specs_[spec->key] = spec; }
  void Forget(const GangSpec& spec) { specs_.erase(spec.key); }

  // Whatever its minimum. `kinds` are those whose objects are waited for.
  [[nodiscard]] std::optional<Gang> Find(const std::string& key, const Ledger& ledger,
                                         const std::set<std::string, std::less<>>& kinds) const;
  // The unfinished ones, or null.
  [[nodiscard]] const std::set<PodPtr, ByAge>* MembersOf(const std::string& key) const {
    const auto found = groups_.find(key);
    return found == groups_.end() ? nullptr : &found->second.unfinished;
  }
  [[nodiscard]] const GangShape* ShapeOf(const std::string& spec) const {
    const auto found = specs_.find(spec);
    return found == specs_.end() ? nullptr : &found->second->shape;
  }

 private:
  class Reckoning;

  struct Tally {
    int all = 0;
    int alive = 0;
    int bound = 0;  // Of those.
  };
  // Summed up as pods come and go, so that a look at a gang costs the same whatever its size.
  struct Group {
    std::set<PodPtr, ByAge> unfinished;
    std::set<PodPtr, ByAge> succeeded;
    std::map<GangMinimum, Tally> minimums;  // How many of the unfinished say each.
    int with_claims = 0;
    int with_whole_gpus = 0;

    void Count(const Pod& pod, int sign);
  };

  std::map<std::string, Group> groups_;  // By group key.
  std::map<std::string, GangSpecPtr> specs_;
};

}  // namespace allot
