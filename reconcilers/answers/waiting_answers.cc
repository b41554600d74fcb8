#include "reconcilers/answers/waiting_answers.h"

#include <algorithm>
#include <set>

#include "operator/explain/alike.h"

namespace allot {
namespace {

constexpr Duration kWaitWorthTelling = 2s;
// A pod that fits is most likely in kube-scheduler's queue.
constexpr Duration kFitWorthTelling = 30s;
constexpr Outbox::Pause kBetweenAnswers{2s, 5min};

}  // namespace

void WaitingAnswers::Round(inspect::Snapshot& snapshot, const std::function<bool()>& has_time,
                           Outbox& outbox) {
  std::erase_if(visits_,
                [&](const auto& visit) { return !snapshot.cluster.pending().contains(visit.first); });
  inspect::AlikeExplainer explainer(snapshot, inspect::Depth::kFull);
  for (const inspect::SeenPod* seen : InTurn(snapshot)) {
    if (outbox.full()) break;
    if (!explainer.Knows(*seen) && !has_time()) continue;
    snapshot.reader = seen->meta.ns;
    const inspect::Explanation explanation = explainer.Explain(*seen);
    Visit& visit = visits_[seen->meta.uid];
    visit.last = snapshot.now;
    const bool fits = explanation.cause == "Fits";
    visit.fits_since = fits ? std::optional(visit.fits_since.value_or(snapshot.now)) : std::nullopt;
    if (explanation.cause == "Binding" || (fits && snapshot.now - *visit.fits_since < kFitWorthTelling))
      continue;
    inspect::Notice notice = inspect::WhyNotice(seen->meta, explanation);
    notice.as_of = snapshot.now;
    outbox.Offer(notice, kBetweenAnswers);
  }
  snapshot.reader.clear();
}

std::vector<const inspect::SeenPod*> WaitingAnswers::InTurn(const inspect::Snapshot& snapshot) {
  struct Turn {
    const inspect::SeenPod* seen;
    WallTime visited;
    bool is_repeat = false;
    int in_namespace = 0;
  };
  std::vector<Turn> turns;
  for (const auto& [uid, pod] : snapshot.cluster.pending()) {
    if (snapshot.now - pod->meta.created >= kWaitWorthTelling)
      turns.push_back({snapshot.pods.at(pod->meta.Key()).get(), visits_[uid].last});
  }
  std::ranges::sort(turns, ByAge(), &Turn::seen);
  std::set<std::string> likenesses;
  for (Turn& turn : turns) turn.is_repeat = !likenesses.insert(inspect::LikenessOf(*turn.seen)).second;
  std::ranges::sort(turns, {}, [](const Turn& turn) {
    return std::tuple(turn.is_repeat, turn.visited, turn.seen->meta.created);
  });
  std::map<std::string_view, int> counts;
  for (Turn& turn : turns) turn.in_namespace = counts[turn.seen->meta.ns]++;
  std::ranges::sort(turns, {}, [](const Turn& turn) { return std::pair(turn.in_namespace, turn.visited); });

  std::vector<const inspect::SeenPod*> pods;
  pods.reserve(turns.size());
  for (const Turn& turn : turns) pods.push_back(turn.seen);
  return pods;
}

}  // namespace allot
