#include "reconcilers/eviction/truces.h"

#include "operator/base/log.h"

namespace allot {
namespace {

constexpr int kMostTurns = 6;
constexpr Duration kMemory = 15min;  // Longer than a victim may take to leave, by default.
constexpr Duration kReview = 30s;

}  // namespace

void Truces::Note(const Plan& plan) {
  const Instant now = context_.loop.Now();
  std::erase_if(feuds_, [now](const auto& feud) { return now - feud.second.last_turn > kMemory; });
  const std::string& taker = plan.places.front().pod->scheduling->queue;
  for (const Victim& victim : plan.victims) {
    if (victim.cause != Victim::Cause::kBorrowed || !victim.pod->scheduling) continue;
    const QueuePair queues = std::minmax(taker, victim.pod->scheduling->queue);
    Feud& feud = feuds_[queues];
    if (std::exchange(feud.last_taker, taker) == taker) continue;
    feud.last_turn = now;
    if (++feud.turns < kMostTurns) continue;
    feuds_.erase(queues);
    if (context_.cluster.truces.insert(queues).second) scope_.Spawn(Keep(queues));
    return;
  }
}

Task<> Truces::Keep(QueuePair queues) {
  log::Warning("two queues keep evicting each other, and stop doing so by fair share",
               {{"queue", queues.first}, {"other", queues.second}});
  // The last victims are replaced first.
  co_await Sleep(context_.loop, kReview);
  for (const std::string demand = DemandOf(queues); DemandOf(queues) == demand;)
    co_await Sleep(context_.loop, kReview);
  context_.cluster.truces.erase(queues);
}

std::string Truces::DemandOf(const QueuePair& queues) const {
  const Cluster& cluster = context_.cluster;
  std::string demand;
  for (const std::string& name : {queues.first, queues.second}) {
    if (const Account* account = cluster.queues.LeafOf(name))
      demand += fmt::format("{} {} ", account->queue->meta.version, account->used.Of("gpu"));
  }
  for (const auto& [uid, pod] : cluster.pending()) {
    if (pod->scheduling->queue == queues.first || pod->scheduling->queue == queues.second) demand += uid;
  }
  return demand;
}

}  // namespace allot
