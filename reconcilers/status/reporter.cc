#include "reconcilers/status/reporter.h"

namespace allot {

Reporter::Reporter(Context& context, const WaitingList& waiting)
    : context_(context), waiting_(waiting), scope_(context.loop) {
  scope_.Spawn(Run());
}

Task<> Reporter::Run() {
  for (;;) {
    // An audit reads the whole ledger, so a large cluster is audited less often.
    co_await Sleep(context_.loop, 1s + 2ms * std::ssize(context_.ledger.nodes()));
    std::vector<Finding> findings;
    co_await ForEachNode([&](const NodeBook& book) { Audit(context_.cluster, book, findings); });
    RaiseEvents(findings);
  }
}

// Only what two audits in a row agree on: news of a pod and of its reservation may come a moment apart.
void Reporter::RaiseEvents(const std::vector<Finding>& findings) {
  const std::set<std::string> earlier = std::exchange(suspected_, {});
  for (const Finding& finding : findings) {
    if (finding.kind == Finding::Kind::kOrphanedReservation || finding.kind == Finding::Kind::kDeadLock)
      continue;  // Being mended.
    suspected_.insert(finding.message);
    if (!earlier.contains(finding.message)) continue;
    // A node's events are in the namespace "default", which may be a tenant's too.
    const std::string& message = finding.anonymous.empty() ? finding.message : finding.anonymous;
    if (const NodePtr node = context_.caches.nodes.Find(finding.node))
      context_.events.Warning("Node", node->meta, finding.reason(), message);
    for (const PodPtr& pod : finding.pods)
      context_.events.Warning("Pod", pod->meta, finding.reason(), message);
  }
}

Future<Gauges> Reporter::ReadGauges() {
  Future<Gauges> read;
  const auto hand_over = [&loop = context_.loop, resolve = read.Resolver()](Gauges* gauges) {
    loop.Post([resolve, owned = std::shared_ptr<Gauges>(gauges)] { resolve(std::move(*owned)); });
  };
  scope_.Spawn(Fill({new Gauges, hand_over}));
  return read;
}

Task<> Reporter::Fill(std::shared_ptr<Gauges> gauges) {
  gauges->AddQueues(context_.cluster);
  co_await Sleep(context_.loop, 0s);
  WaitSurvey survey(context_.cluster, context_.loop.WallNow(),
                    [this](const Pod& pod) { return waiting_.Find(pod.meta.uid) != nullptr; });
  while (survey.Advance()) co_await Sleep(context_.loop, 0s);
  gauges->AddWaits(survey.waits());
  co_await ForEachNode([&](const NodeBook& book) { gauges->AddNode(context_.cluster, book); });
}

Task<> Reporter::ForEachNode(std::function<void(const NodeBook&)> visit) {
  const auto& books = context_.ledger.nodes();
  for (std::size_t index = 0; index < books.size(); ++index) {
    if (index % 400 == 100) co_await Sleep(context_.loop, 0s);
    if (books[index]) visit(*books[index]);
  }
}

}  // namespace allot
