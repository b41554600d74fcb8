#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "operator/ledger/ledger.h"

namespace allot {

// The nodes that passed kube-scheduler's own filters for a pod.
struct NodeSet {
  std::vector<bool> members;   // By NodeBook::index.
  std::uint64_t revision = 0;  // Of the ledger, when it said so.

  [[nodiscard]] bool Contains(std::size_t index) const { return index < members.size() && members[index]; }
  [[nodiscard]] bool Contains(const NodeBook& book) const {
    return Contains(book.index) && book.opened <= revision;
  }
  // And the node's labels and taints have not changed since.
  [[nodiscard]] bool StillContains(const NodeBook& book) const {
    return Contains(book) && book.constraints_revision <= revision;
  }
  void Remove(std::size_t index) {
    if (index < members.size()) members[index] = false;
  }
  [[nodiscard]] static NodeSet All(const Ledger& ledger) {
    return {std::vector<bool>(ledger.nodes().size(), true), ledger.revision()};
  }
};

using NodeSetPtr = std::shared_ptr<const NodeSet>;

// What a node has when it is empty.
struct NodeSize {
  NodePtr node;  // For its GPUs.
  Resources allocatable;
  std::int64_t dra_gpus = 0;

  [[nodiscard]] static NodeSize Of(const NodeBook& book) {
    return {book.node, book.node->allocatable, std::ssize(book.dra_gpus)};
  }
};

// The nodes whose labels and taints suit a pod. Most pods have the same wishes, so answers are remembered.
class OpenNodes {
 public:
  struct Reach {
    NodeSetPtr nodes;
    std::vector<NodeSize> sizes;    // For each kind of GPU among them, the most of all else that any has.
    std::set<std::size_t> largest;  // The nodes that those come from.
  };

  // Valid until the next call.
  [[nodiscard]] const Reach& Of(const Ledger& ledger, const NodeWishes& wishes);

 private:
  std::unordered_map<std::size_t, Reach> known_;  // By NodeWishes::digest.
};

}  // namespace allot
