#pragma once

#include <string>
#include <vector>

#include "operator/explain/snapshot.h"

namespace allot::inspect {

// Pods for a sentence. Those that the snapshot's reader may not know of are only counted.
class PodNames {
 public:
  explicit PodNames(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // `text` stands for the pod, and may say anything about it.
  PodNames& Add(const Pod& pod, std::string text);
  PodNames& Add(const Pod& pod) { return Add(pod, pod.meta.Key()); }

  [[nodiscard]] std::size_t size() const { return shown_.size() + hidden_; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  // "a, b and 2 pods of other namespaces".
  [[nodiscard]] std::string Text() const;

 private:
  const Snapshot& snapshot_;
  std::vector<std::string> shown_;
  std::size_t hidden_ = 0;
};

}  // namespace allot::inspect
