#include "operator/ledger/node_set.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kMostRemembered = 16384;

void TakeIn(OpenNodes::Reach& reach, const NodeBook& book) {
  std::vector<NodeSize>& sizes = reach.sizes;
  const Node& node = *book.node;
  const auto size = std::ranges::find_if(sizes, [&node](const NodeSize& known) {
    const Node& other = *known.node;
    const auto alike = [](const Device& a, const Device& b) {
      return a.mib == b.mib && a.model == b.model && a.mig == b.mig && a.layout == b.layout;
    };
    return other.backend == node.backend && other.shareable == node.shareable &&
           other.capping == node.capping && alike(other.typical, node.typical) &&
           std::ranges::equal(other.devices, node.devices, alike);
  });
  if (size == sizes.end()) {
    sizes.push_back(NodeSize::Of(book));
    reach.largest.insert(book.index);
    return;
  }
  Resources most = size->allocatable;
  most.RaiseTo(node.allocatable);
  if (most == size->allocatable && std::ssize(book.dra_gpus) <= size->dra_gpus) return;
  size->allocatable = std::move(most);
  size->dra_gpus = std::max(size->dra_gpus, std::ssize(book.dra_gpus));
  reach.largest.insert(book.index);
}

}  // namespace

const OpenNodes::Reach& OpenNodes::Of(const Ledger& ledger, const NodeWishes& wishes) {
  if (known_.size() > kMostRemembered) known_.clear();
  Reach& reach = known_[wishes.digest];
  if (reach.nodes && reach.nodes->revision >= ledger.nodes_revision()) return reach;

  const auto changed = reach.nodes ? ledger.NodesChangedSince(reach.nodes->revision) : std::nullopt;
  const bool anew = !changed || std::ranges::find_first_of(*changed, reach.largest) != changed->end();
  if (anew) reach = {};
  NodeSet open{anew ? std::vector<bool>() : reach.nodes->members, ledger.revision()};
  open.members.resize(ledger.nodes().size());
  const auto look_at = [&](std::size_t index) {
    const NodeBook* book = ledger.nodes()[index].get();
    open.members[index] = book != nullptr && book->node && wishes.Selects(book->node->traits) &&
                          wishes.Tolerates(book->node->traits);
    if (open.members[index]) TakeIn(reach, *book);
  };
  for (std::size_t index = 0; anew && index < ledger.nodes().size(); ++index) look_at(index);
  if (!anew) std::ranges::for_each(*changed, look_at);
  reach.nodes = std::make_shared<const NodeSet>(std::move(open));
  return reach;
}

}  // namespace allot
