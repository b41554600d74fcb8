#pragma once

#include <functional>
#include <string>
#include <vector>

#include "operator/explain/snapshot.h"
#include "operator/placement/decide.h"

namespace allot::inspect {

// How the remedy for a rolling update begins.
inline constexpr std::string_view kStopSurging = "set maxSurge: 0";

// The nodes that kube-scheduler would offer the pod, as far as node_filter.h can tell.
[[nodiscard]] std::shared_ptr<const NodeSet> NodesOpenTo(const Snapshot& snapshot, const Pod& pod);

// A waiting pod, or the waiting members of its gang, put to Decide under one
// change or another. Every call leaves the snapshot as it was.
class WhatIf {
 public:
  // `subject` is the member that is asked about.
  WhatIf(Snapshot& snapshot, Request request, const Pod& subject);

  // Empty if they do not fit, even once idle reservations have gone.
  [[nodiscard]] std::vector<Booking> Place(std::size_t count) const;
  // How many fit at once, up to the number needed.
  [[nodiscard]] std::size_t MostThatFit() const;

  struct Overrun {
    Cap cap;
    std::int64_t needed = 0;  // How high it would have to be for them to run.
  };
  // Empty unless caps are all that is in the way.
  [[nodiscard]] std::vector<Overrun> Overruns() const;

  // Whether they would run if they could be in any domains.
  [[nodiscard]] bool FitsAnywhere() const;

  // A node on which they would run if its GPUs were not cordoned, or null.
  [[nodiscard]] NodePtr CordonInTheWay() const;

  // Changes that were each tried alone and let them run, as sentences.
  [[nodiscard]] std::vector<std::string> Remedies() const;

  [[nodiscard]] const std::vector<PendingPod>& members() const { return request_.members; }

 private:
  struct Dial;

  [[nodiscard]] std::vector<Booking> PlacesFor(const Request& request) const;
  [[nodiscard]] std::vector<Booking> PlaceChanged(const std::function<void(Pod&)>& change) const;
  [[nodiscard]] std::vector<Dial> Dials() const;
  void StopSurging(std::vector<std::string>& remedies) const;
  void AskForLess(std::vector<std::string>& remedies) const;
  void DropRules(std::vector<std::string>& remedies) const;
  void OpenNodes(std::vector<std::string>& remedies) const;
  void EndOnePod(std::vector<std::string>& remedies) const;
  [[nodiscard]] const Pod& pod() const { return request_.first(); }

  Snapshot& snapshot_;
  Request request_;  // The subject comes first.
};

}  // namespace allot::inspect
