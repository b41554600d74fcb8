#pragma once

#include <string>
#include <vector>

#include "operator/explain/node_survey.h"

namespace allot::inspect {

struct Explanation {
  std::string pod;
  std::string cause;   // One word, for programs.
  std::string answer;  // One sentence.
  std::string request;
  std::string queue;
  std::vector<std::string> notes;
  std::vector<Refusal> refusals;      // The most common first.
  std::vector<std::string> remedies;  // Any one is enough.
};

enum class Depth {
  kAnswer,  // Cheap enough for every waiting pod: no remedies are tried, and no evictions planned.
  kFull,
};

// Why the pod does not run, or where it does. The snapshot is left as it was.
[[nodiscard]] Explanation Explain(Snapshot& snapshot, const SeenPod& seen, Depth depth);

// Whether kubectl would take the word for that kind.
[[nodiscard]] inline bool MeansPod(std::string_view word) {
  return word == "pod" || word == "pods" || word == "po";
}

// Takes NAME, pod/NAME or NAMESPACE/NAME. With no namespace either way, the name must be unique.
[[nodiscard]] Result<SeenPodPtr> FindPod(const Snapshot& snapshot, std::string_view name,
                                         std::string_view ns);

}  // namespace allot::inspect
