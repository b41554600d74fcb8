#include "operator/inspect/move_orders.h"

#include <algorithm>

#include "operator/base/metadata_patch.h"
#include "operator/codec/plan_codec.h"
#include "operator/model/keys.h"

namespace allot::inspect {
namespace {

constexpr Duration kAnswerPatience = 60s;

Task<Result<>> Annotate(Api& api, Meta node, std::optional<std::string> value) {
  const ApiResponse reply = co_await api.Patch(
      kNodes.Path("", node.name), MetadataPatch::For(node).Annotate(keys::kMoves, std::move(value)).Json());
  if (!reply.ok()) co_return Fail("annotating node {}: {}", node.name, reply.Message());
  co_return Result<>();
}

Task<Result<>> Order(Api& api, Meta node, std::vector<Victim> moves) {
  Loop& loop = api.loop();
  if (Result<> asked = co_await Annotate(api, node, OrdersJson(moves, loop.WallNow())); !asked)
    co_return asked;
  std::string refusal;
  for (const Instant deadline = loop.Now() + kAnswerPatience; refusal.empty();) {
    co_await Sleep(loop, 100ms);
    const ApiResponse reply = co_await api.Get(kNodes.Path("", node.name));
    const JsonDocument object(reply.body);
    const JsonView answer = object["metadata"]["annotations"][keys::kMoves];
    if (reply.ok() && !answer) co_return Result<>();
    refusal = loop.Now() > deadline ? "the operator did not answer; run `allot doctor`"
                                    : ReadOrders(answer.View()).refusal;
  }
  std::ignore = co_await Annotate(api, node, std::nullopt);
  co_return Fail("{}", refusal);
}

Task<bool> HasLeft(Api& api, Meta pod) {
  const ApiResponse reply = co_await api.Get(kPods.Path(pod.ns, pod.name));
  const Meta now = ReadMeta(JsonDocument(reply.body).root());
  co_return reply.not_found() || (reply.ok() && (now.uid != pod.uid || now.deleting));
}

}  // namespace

// After a refusal the rest is not tried: the cluster is no longer as it was planned for.
Task<> OrderMoves(Api& api, MoveList& list) {
  std::map<std::string, std::vector<MoveRow*>> by_node;
  for (MoveRow& row : list.moves) by_node[row.from.name].push_back(&row);
  Result<> outcome;
  std::set<std::pair<std::string, std::string>> kept;
  for (const auto& [node, rows] : by_node) {
    std::vector<Victim> moves;
    for (const MoveRow* row : rows) moves.push_back(row->move);
    outcome =
        outcome ? co_await Order(api, rows.front()->from, std::move(moves)) : Fail("an earlier move failed");
    for (MoveRow* row : rows) {
      row->failure = outcome || co_await HasLeft(api, row->move.pod->meta) ? "" : outcome.error();
      if (!row->failure->empty()) kept.emplace(node, row->from_gpu);
    }
  }
  list.gpus_freed -= static_cast<int>(kept.size());
}

}  // namespace allot::inspect
