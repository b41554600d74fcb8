#include "webhooks/admission/outlook.h"

#include "operator/placement/place.h"

namespace allot {
namespace {

constexpr Duration kGuessLifetime = 30s;
constexpr std::size_t kMostArrivals = 32;  // Bounds the work of one review.

bool AsksTheSame(const Pod& a, const Pod& b) {
  return a.meta.ns == b.meta.ns && a.requests.gpus == b.requests.gpus &&
         a.requests.extended == b.requests.extended &&
         (a.sharing && b.sharing ? a.sharing->request == b.sharing->request : a.sharing == b.sharing);
}

}  // namespace

Outlook::Outlook(Loop& loop, Caches& caches, const Settings& settings)
    : loop_(loop),
      own_(std::in_place, settings),
      cluster_(*own_),
      packer_(settings.policy),
      subscriptions_(caches.Feed(cluster_)) {
  subscriptions_.push_back(caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    if (!before && after->scheduling && after->bindable() && after->MayUseGpus()) NoteArrival(after);
  }));
}

Outlook::Room Outlook::RoomFor(const PodPtr& pod) {
  CatchUp();
  if (PlaceOf(pod)) return Room::kNow;
  const auto could_fit = [&](const NodeSize& size) { return CouldEverFit(cluster_, *pod, size); };
  return std::ranges::any_of(cluster_.ReachOf(*pod).sizes, could_fit) ? Room::kLater : Room::kNever;
}

void Outlook::Expect(const PodPtr& pod) {
  if (pod->bindable()) Hold(pod, /*stored=*/false);
}

// A pod has no UID, and perhaps no name, until it is stored. Any guess for one like it will do.
void Outlook::NoteArrival(const PodPtr& pod) {
  const auto guess = std::ranges::find_if(
      guesses_, [&pod](const Guess& made) { return !made.stored && AsksTheSame(*made.pod, *pod); });
  if (guess == guesses_.end()) {
    if (loop_.WallNow() - pod->meta.created < kGuessLifetime) arrivals_.push_back(pod);
    if (arrivals_.size() > kMostArrivals) arrivals_.pop_front();
    return;
  }
  Booking place = *cluster_.ledger.Find(guess->pod->meta.uid);
  cluster_.ledger.Release(guess->pod->meta.uid);
  guess->stored = true;
  place.pod = guess->pod = pod;
  cluster_.ledger.Hold(std::move(place));
}

void Outlook::CatchUp() {
  for (; !guesses_.empty() && guesses_.front().until <= loop_.Now(); guesses_.pop_front()) {
    const std::string& uid = guesses_.front().pod->meta.uid;
    if (cluster_.ledger.IsAt(uid, Stage::kHeld)) cluster_.ledger.Release(uid);
  }
  for (const PodPtr& pod : std::exchange(arrivals_, {})) {
    if (cluster_.pending().contains(pod->meta.uid)) Hold(pod, /*stored=*/true);
  }
}

std::optional<Booking> Outlook::PlaceOf(const PodPtr& pod) {
  return PlacePod(cluster_, {.pod = pod, .nodes = cluster_.ReachOf(*pod).nodes, .capped = false}, packer_,
                  When::kAfterCleanup);
}

void Outlook::Hold(const PodPtr& pod, bool stored) {
  std::optional<Booking> place = cluster_.ledger.Find(pod->meta.uid) == nullptr ? PlaceOf(pod) : std::nullopt;
  if (!place) return;
  cluster_.ledger.Hold(*std::move(place));
  guesses_.push_back({pod, loop_.Now() + kGuessLifetime, stored});
}

}  // namespace allot
