#pragma once

#include <map>
#include <string>

#include "operator/explain/explain.h"

namespace allot::inspect {

// Equal for waiting pods that get the same answer, as the replicas of one workload do.
[[nodiscard]] std::string LikenessOf(const SeenPod& seen);

// For a pod that is alike. The notes go, since some are about the one pod, as its place in line is.
[[nodiscard]] Explanation AsOfAnother(Explanation explanation, std::string pod);

// Explains many pods of one snapshot, and works each answer out once for all that are alike.
class AlikeExplainer {
 public:
  AlikeExplainer(Snapshot& snapshot, Depth depth) : snapshot_(snapshot), depth_(depth) {}

  [[nodiscard]] Explanation Explain(const SeenPod& seen);
  // Whether Explain would cost next to nothing.
  [[nodiscard]] bool Knows(const SeenPod& seen) const { return known_.contains(KeyFor(seen)); }

 private:
  [[nodiscard]] std::string KeyFor(const SeenPod& seen) const;

  Snapshot& snapshot_;
  const Depth depth_;
  std::map<std::string, Explanation> known_;
};

}  // namespace allot::inspect
