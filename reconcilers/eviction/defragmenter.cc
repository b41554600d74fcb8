#include "reconcilers/eviction/defragmenter.h"

#include "operator/codec/plan_codec.h"
#include "operator/model/keys.h"
#include "operator/placement/victim_search.h"

namespace allot {
namespace {

constexpr Duration kOrderLifetime = 5min;

bool HasOrders(const NodePtr& node) {
  return node && !node->moves.empty() && ReadOrders(node->moves).refusal.empty();
}

}  // namespace

Defragmenter::Defragmenter(Context& context, Rooms& rooms)
    : context_(context),
      rooms_(rooms),
      queue_(context.loop, "defrag", 4, [this](std::string name) { return Reconcile(std::move(name)); }),
      subscription_(context.caches.nodes.Subscribe([this](const NodePtr&, const NodePtr& after) {
        if (HasOrders(after)) queue_.Add(after->meta.name);
      })),
      scope_(context.loop) {}

Task<Reconciled> Defragmenter::Reconcile(std::string name) {
  const NodePtr node = context_.caches.nodes.Find(name);
  if (!HasOrders(node)) co_return Next::OnChange();
  const Result<> outcome = co_await CarryOut(node);
  // Orders that have come since are not answered with this.
  for (NodePtr now = context_.caches.nodes.Find(name); now && now->moves == node->moves;) {
    const Written reply = co_await context_.caches.nodes.Patch(MetadataPatch::IfUnchanged(now->meta).Annotate(
        keys::kMoves, outcome ? std::nullopt : std::optional(RefusalJson(outcome.error()))));
    const NodePtr tried = std::exchange(now, context_.caches.nodes.Find(name));
    if (!reply.conflict() || now == tried) co_return reply.Outcome("answering on node").map(Next::OnChange);
  }
  co_return Next::OnChange();
}

Task<Result<>> Defragmenter::CarryOut(NodePtr node) {
  const Orders orders = ReadOrders(node->moves);
  if (context_.loop.WallNow() - orders.at > kOrderLifetime)
    co_return Fail("the order is over {} minutes old, or cannot be read", kOrderLifetime / 1min);
  if (orders.moves.size() > rooms_.Allowance())
    co_return Fail("the setting defrag.movesPerHour allows {} more for now", rooms_.Allowance());
  const Result<std::vector<Victim>> judged =
      JudgeOrders(context_.cluster, node->meta.name, orders.moves, context_.packer, context_.loop.WallNow());
  if (!judged) co_return Fail(judged);
  const std::vector<Victim>& moves = *judged;

  rooms_.Hold(moves);
  for (const Victim& move : moves) {
    if (context_.ledger.Find(move.room->pod->meta.uid) != nullptr)
      context_.cluster.emptying.insert(move.pod->meta.uid);
  }
  Result<> outcome = co_await RehearseEvictions(context_, scope_, PodsOf(moves));
  for (const Victim& move : moves) {
    if (!outcome) break;
    bool sound = true;
    const auto next = [&]() -> std::vector<Eviction> {
      const PodPtr pod = context_.Current(move.pod->meta);
      if (!pod || !pod->alive()) return {};
      const NodePtr now = context_.caches.nodes.Find(node->meta.name);
      sound = now && now->moves == node->moves && context_.caches.Unreadable().empty() &&
              EmptiesGpus(context_.ledger, moves) &&
              MovesHold(context_.cluster, moves, context_.packer, context_.loop.WallNow());
      if (!sound) return {};
      rooms_.Open(pod->meta);
      return {{pod->meta, "move",
               fmt::format("Evicted by `allot defrag` to free its GPU: its replacement has room on node {}",
                           move.room->node)}};
    };
    outcome = co_await ExecutePlan(context_, CatchUp(node->meta, moves, move.pod->meta), next);
    if (!sound) outcome = Fail("the cluster changed before pod {} could be moved", move.pod->meta.Key());
  }
  rooms_.Cancel(moves);
  co_return outcome;
}

Task<Result<>> Defragmenter::CatchUp(Meta node, std::vector<Victim> moves, Meta next) {
  std::set<std::string> nodes{node.name};
  for (const Victim& move : moves) nodes.insert(move.room->node);
  co_return co_await CatchUpWith(context_, nodes, {next.ns}, MetadataPatch::For(next));
}

}  // namespace allot
