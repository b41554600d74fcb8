#pragma once

#include <string>

#include "operator/ledger/node_book.h"
#include "operator/placement/reason.h"

// The numbers behind a Fitter's refusal.
namespace allot::inspect {

struct Shortage {
  std::string text;     // Empty if the reason has no numbers.
  double nearness = 0;  // Ranks nodes that have the same reason: higher came closer.
};

[[nodiscard]] Shortage ShortageOn(const NodeBook& book, const Pod& pod, Reason reason);

// What is free on those of some nodes' GPUs that the pod may use.
struct Spare {
  std::int64_t mib = 0;
  std::int64_t largest_mib = 0;
  std::int64_t capacity_mib = 0;  // Of the largest GPU.
  int gpus = 0;                   // Those with anything free.
  double pieces = 0;  // How many times the pod's need on one GPU that would make, were it all in one place.
  bool too_small = true;  // Every GPU is, even when empty.

  void Add(const NodeBook& book, const Pod& pod);
};

// How many GPUs the node's device plugin offers that are of a model that the pod accepts.
[[nodiscard]] std::int64_t GpusOfModel(const Node& node, const Pod& pod);

// On how many GPUs the pod needs room.
[[nodiscard]] std::int64_t GpusWanted(const Pod& pod);

}  // namespace allot::inspect
