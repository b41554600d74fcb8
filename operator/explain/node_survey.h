#pragma once

#include <set>
#include <string>
#include <vector>

#include "operator/explain/shortage.h"
#include "operator/explain/snapshot.h"

namespace allot::inspect {

// The nodes that turn a pod away for one reason.
struct Refusal {
  std::string reason;
  std::vector<std::string> nodes;
  std::string closest;  // The numbers of the one that came closest, if the reason has any.
};

// What each node says to one waiting pod, and what that adds up to.
class NodeSurvey {
 public:
  struct Summary {
    std::string_view cause;
    std::string answer;
  };

  NodeSurvey(Snapshot& snapshot, PodPtr pod, const NodeWishes& wishes);

  // By NodeBook::index.
  [[nodiscard]] const std::vector<Reason>& verdicts() const { return verdicts_; }
  // The most common first.
  [[nodiscard]] const std::vector<Refusal>& refusals() const { return refusals_; }
  // For a pod that no node takes.
  [[nodiscard]] Summary Summarize() const;

 private:
  void NoteOpenNode(const NodeBook& book, Reason reason);
  [[nodiscard]] const Refusal& NearestRefusal() const;

  const PodPtr pod_;
  const std::vector<Reason> verdicts_;
  std::vector<Refusal> refusals_;
  std::string kept_off_;  // A node of the pod's backend that fails kube-scheduler's filters, and why.
  // Of the nodes that pass them.
  std::set<Reason> reasons_;
  std::int64_t most_gpus_ = 0;
  Spare spare_;
};

}  // namespace allot::inspect
