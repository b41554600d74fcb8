#include "operator/ledger/node_set.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kMostRemembered = 16384;

void TakeIn(std::vector<NodeSize>& sizes, const NodeBook& book) {
  const Node& node = *book.node;
  const auto size = std::ranges::find_if(sizes, [&node](const NodeSize& known) {
    const Node& other = *known.node;
    const auto alike = [](const Device& a, const Device& b) { return a.mib == b.mib && a.model == b.model; };
    return other.backend == node.backend && other.shareable == node.shareable &&
           alike(other.typical, node.typical) && std::ranges::equal(other.devices, node.devices, alike);
  });
  if (size == sizes.end()) return sizes.push_back(NodeSize::Of(book));
  size->allocatable.RaiseTo(node.allocatable);
  size->dra_gpus = std::max(size->dra_gpus, std::ssize(book.dra_gpus));
}

}  // namespace

const OpenNodes::Reach& OpenNodes::Of(const Ledger& ledger, const NodeWishes& wishes) {
  if (known_.size() > kMostRemembered) known_.clear();
  Reach& reach = known_[wishes.digest];
  if (reach.nodes && reach.nodes->revision >= ledger.nodes_revision()) return reach;

  NodeSet open{std::vector<bool>(ledger.nodes().size()), ledger.revision()};
  reach.sizes.clear();
  for (const auto& book : ledger.nodes()) {
    if (!book || !book->node) continue;
    const bool unchanged = reach.nodes && book->constraints_revision <= reach.nodes->revision;
    const NodeTraits& traits = book->node->traits;
    if (unchanged ? !reach.nodes->Contains(*book) : !wishes.Selects(traits) || !wishes.Tolerates(traits)) continue;
    open.members[book->index] = true;
    TakeIn(reach.sizes, *book);
  }
  reach.nodes = std::make_shared<const NodeSet>(std::move(open));
  return reach;
}

}  // namespace allot
