#pragma once

#include <string>
#include <vector>

namespace allot::inspect {

// What becomes of one pod.
struct Fate {
  std::string pod;
  std::string node;
  std::string cause;         // If it waits: one word, as `why` has it.
  std::string detail;        // What it asks for, or why it waits or goes.
  bool replacement = false;  // It is the one that a controller makes once the pod of that name has gone.
};

// How a cluster would stand once a change has taken its course.
struct Preview {
  std::vector<Fate> placed;
  std::vector<Fate> waiting;
  std::vector<Fate> evicted;
  std::vector<Fate> ended;  // By their own controllers, in an update.
  std::vector<std::string> notes;
};

}  // namespace allot::inspect
