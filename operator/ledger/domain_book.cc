#include "operator/ledger/domain_book.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kMostLevels = 64;

}  // namespace

void DomainBook::Observe(const HyperNodePtr& hyper_node) {
  const auto known = hyper_nodes_.find(hyper_node->meta.name);
  if (known != hyper_nodes_.end() && known->second->digest == hyper_node->digest) return;
  Forget(*hyper_node);
  hyper_nodes_[hyper_node->meta.name] = hyper_node;
}

void DomainBook::Forget(const HyperNode& hyper_node) {
  tree_.reset();
  std::erase_if(known_, [](const auto& level) { return level.first.starts_with(kTierPrefix); });
  hyper_nodes_.erase(hyper_node.meta.name);
}

std::shared_ptr<const Domains> DomainBook::At(const Ledger& ledger, const std::string& level) {
  if (known_.size() > kMostLevels) known_.clear();
  std::shared_ptr<Domains>& domains = known_[level];
  if (domains && domains->revision >= ledger.nodes_revision()) return domains;

  // The names of domains that have gone are dropped once they outnumber the nodes.
  const bool worth_keeping = domains && domains->by_name.size() <= 2 * ledger.nodes().size();
  const auto changed = worth_keeping ? ledger.NodesChangedSince(domains->revision) : std::nullopt;
  if (!changed) domains = std::make_shared<Domains>();
  domains->revision = ledger.revision();
  domains->of_node.resize(ledger.nodes().size(), Domains::kNone);
  const auto look_at = [&](std::size_t index) {
    const NodeBook* book = ledger.nodes()[index].get();
    const auto name = book != nullptr && book->node ? DomainOf(*book->node, level) : std::nullopt;
    const int fresh = static_cast<int>(domains->by_name.size());
    domains->of_node[index] =
        name ? domains->by_name.try_emplace(std::string(*name), fresh).first->second : Domains::kNone;
  };
  for (std::size_t index = 0; !changed && index < ledger.nodes().size(); ++index) look_at(index);
  if (changed) std::ranges::for_each(*changed, look_at);
  return domains;
}

// For a tier, the highest HyperNode above the node that is not beyond it.
std::optional<std::string_view> DomainBook::DomainOf(const Node& node, std::string_view level) {
  if (!level.starts_with(kTierPrefix)) return node.traits.labels.Find(level);
  level.remove_prefix(kTierPrefix.size());
  const Tree& tree = Linked();
  const auto named = tree.tiers.find(level);
  const std::int64_t highest = named != tree.tiers.end() ? named->second : ParseInt(level).value_or(-1);
  std::optional<std::string_view> domain;
  for (const HyperNode* next = tree.of_nodes.Of(node.meta.name, node.traits.labels);
       next != nullptr && next->tier <= highest; next = tree.above.at(next))
    domain = next->meta.name;
  return domain;
}

const DomainBook::Tree& DomainBook::Linked() {
  if (tree_) return *tree_;
  Tree& tree = tree_.emplace(Tree{});
  Parents of_hyper_nodes;
  for (const auto& [name, hyper_node] : hyper_nodes_) {
    tree.of_nodes.Add(*hyper_node, hyper_node->nodes);
    of_hyper_nodes.Add(*hyper_node, hyper_node->hyper_nodes);
    if (!hyper_node->tier_name.empty()) tree.tiers.emplace(hyper_node->tier_name, hyper_node->tier);
  }
  // Tiers must rise on the way up, so members that form a cycle do no harm.
  for (const auto& [name, hyper_node] : hyper_nodes_) {
    const HyperNode* parent = of_hyper_nodes.Of(name, hyper_node->labels);
    tree.above[hyper_node.get()] = parent != nullptr && parent->tier > hyper_node->tier ? parent : nullptr;
  }
  return tree;
}

void DomainBook::Parents::Add(const HyperNode& parent, const HyperNode::Members& members) {
  for (const std::string& name : members.names) by_name_.emplace(name, &parent);
  for (const HyperNode::Matcher& matcher : members.matchers) by_match_.emplace_back(&matcher, &parent);
}

const HyperNode* DomainBook::Parents::Of(const std::string& name, const Labels& labels) const {
  if (const auto named = by_name_.find(name); named != by_name_.end()) return named->second;
  const auto matched =
      std::ranges::find_if(by_match_, [&](const auto& entry) { return (*entry.first)(name, labels); });
  return matched == by_match_.end() ? nullptr : matched->second;
}

}  // namespace allot
