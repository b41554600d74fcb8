#include "operator/explain/pod_names.h"

#include <fmt/core.h>

#include "operator/explain/amount_text.h"

namespace allot::inspect {

PodNames& PodNames::Add(const Pod& pod, std::string text) {
  if (snapshot_.reader.empty() || snapshot_.reader == pod.meta.ns) {
    shown_.push_back(std::move(text));
  } else {
    ++hidden_;
  }
  return *this;
}

std::string PodNames::Text() const {
  if (hidden_ == 0) return SomeOf(shown_);
  const std::string others =
      hidden_ == 1 ? "a pod of another namespace" : fmt::format("{} pods of other namespaces", hidden_);
  return shown_.empty() ? others : SomeOf(shown_) + " and " + others;
}

}  // namespace allot::inspect
