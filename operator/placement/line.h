#pragma once

#include <vector>

#include "operator/placement/decide.h"
#include "operator/placement/fair_share.h"

namespace allot {

// The order in which waiting pods and gangs are offered room: first those that room is being freed for, then
// replacements for partial gangs, then the queue that is worst served, then priority and age.
class Line {
 public:
  Line(const Cluster& cluster, std::shared_ptr<const FairShares> shares, std::vector<Request> requests);

  // Nothing at the end. What the last one has taken since counts against its queue.
  [[nodiscard]] std::optional<Request> Next();

 private:
  enum class Urgency { kNominated, kPartial, kOrdinary };
  struct Entry {
    Urgency urgency = Urgency::kOrdinary;
    Request request;
  };
  // One queue's part of the line, its first at the back.
  struct Lane {
    std::vector<Entry> entries;
    double served = 0;
  };

  [[nodiscard]] static bool IsBehind(const Lane& a, const Lane& b);
  void Join(Lane lane);

  const Cluster& cluster_;
  const std::shared_ptr<const FairShares> shares_;
  std::vector<Lane> lanes_;  // A heap.
  Lane last_;                // Out of the heap, until it is known what its request has taken.
};

}  // namespace allot
