#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "operator/ledger/ledger.h"

namespace allot {

// The nodes as one level divides them.
struct Domains {
  static constexpr int kNone = -1;

  [[nodiscard]] int Of(const NodeBook& book) const {
    return book.index < of_node.size() ? of_node[book.index] : kNone;
  }

  std::vector<int> of_node;  // By NodeBook::index.
  std::unordered_map<std::string, int, StringHash, std::equal_to<>> by_name;
  std::uint64_t revision = 0;  // Of the ledger.
};

// Which domain each node is in, for the levels that pods have asked about.
class DomainBook {
 public:
  void Observe(const HyperNodePtr& hyper_node);
  void Forget(const HyperNode& hyper_node);

  // Up to date until a node next changes.
  [[nodiscard]] std::shared_ptr<const Domains> At(const Ledger& ledger, const std::string& level);

 private:
  // Finds the HyperNode that something is a member of.
  class Parents {
   public:
    void Add(const HyperNode& parent, const HyperNode::Members& members);
    [[nodiscard]] const HyperNode* Of(const std::string& name, const Labels& labels) const;

   private:
    std::unordered_map<std::string_view, const HyperNode*> by_name_;
    std::vector<std::pair<const HyperNode::Matcher*, const HyperNode*>> by_match_;
  };
  struct Tree {
    Parents of_nodes;
    std::unordered_map<const HyperNode*, const HyperNode*> above;
    std::map<std::string, int, std::less<>> tiers;  // By name.
  };

  [[nodiscard]] std::optional<std::string_view> DomainOf(const Node& node, std::string_view level);
  const Tree& Linked();

  std::map<std::string, HyperNodePtr> hyper_nodes_;
  std::optional<Tree> tree_;
  std::map<std::string, std::shared_ptr<Domains>> known_;  // By level.
};

}  // namespace allot
