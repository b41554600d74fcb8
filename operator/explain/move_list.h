#pragma once

#include "operator/explain/snapshot.h"
#include "operator/placement/defrag.h"

namespace allot::inspect {

struct MoveRow {
  Victim move;
  Meta from;  // Nodes,
  std::string to;
  std::string from_gpu;  // and the names of their GPUs.
  std::string to_gpu;
  std::int64_t share = 0;
  std::optional<std::string> failure;  // Unset unless it was ordered, and empty if it was made.
};

struct MoveList {
  std::vector<MoveRow> moves;  // By the node and the GPU that they leave.
  int gpus_freed = 0;
  bool at_rate_limit = false;
  std::map<std::string_view, std::vector<std::string>>
      obstacles;  // Pods on GPUs with room, by why they stay.
};

[[nodiscard]] MoveList ListMoves(Snapshot& snapshot);

}  // namespace allot::inspect
