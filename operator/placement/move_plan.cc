#include "operator/placement/move_plan.h"

#include <algorithm>

#include "operator/placement/decide.h"
#include "operator/placement/victim_bound.h"

namespace allot {
namespace {

constexpr std::int64_t kStepsPerPlan = 8000;
constexpr std::size_t kSitesPerPlan = 1500;

// Makes room for one pod on one node, trying ever more moves on node after node.
class MoveSearch {
 public:
  MoveSearch(Cluster& cluster, const PendingPod& waiting, Rehousing& rehousing, Packer& packer, WallTime now)
      : cluster_(cluster),
        ledger_(cluster.ledger),
        waiting_(waiting),
        rehousing_(rehousing),
        fitter_(cluster, {.pod = waiting.pod, .vouched = false, .capped = false}, packer,
                When::kAfterCleanup),
        now_(now) {}

  // If there is a plan, its place and its rooms are left in the ledger, which must be in a trial.
  std::optional<Plan> Run(std::size_t most) {
    const std::vector<Site> sites = Survey(most);
    for (std::size_t count = 1; count <= most && !plan_; ++count) {
      for (const Site& site : sites) {
        if (site.fewest > count || plan_) break;
        site_ = &site;
        Pick(site.movable, count);
      }
    }
    if (!plan_) return std::nullopt;
    ledger_.Assume(plan_->places.front());
    for (const Victim& move : plan_->victims) ledger_.Assume(*move.room);
    return std::move(plan_);
  }

 private:
  struct Site {
    const NodeBook* book = nullptr;
    std::vector<const Booking*> movable;
    std::size_t fewest = 0;
  };

  [[nodiscard]] bool MayMove(const Booking& booking) {
    const Pod& pod = *booking.pod;
    return pod.priority <= waiting_.pod->priority && MoveObstacle(cluster_, booking, now_).empty() &&
           !cluster_.condemned.contains(pod.meta.uid) && ledger_.Find(StandInUid(pod)) == nullptr &&
           rehousing_.MightFind(booking.pod);
  }

  // Where not every node can be looked at, each plan begins at another.
  std::vector<Site> Survey(std::size_t most) {
    const auto& books = ledger_.nodes();
    const std::size_t start = books.size() > kSitesPerPlan ? now_.time_since_epoch().count() : 0;
    std::vector<Site> sites;
    for (std::size_t n = 0, seen = 0; n < books.size() && seen < kSitesPerPlan; ++n) {
      const NodeBook* book = books[(start + n) % books.size()].get();
      if (book == nullptr || !book->node || !waiting_.nodes->StillContains(*book) ||
          HasStuckReservation(cluster_, *book, now_))
        continue;
      ++seen;
      Site site{book};
      std::ranges::copy_if(book->bookings, std::back_inserter(site.movable),
                           [this](const Booking* booking) { return MayMove(*booking); });
      if (site.movable.empty()) continue;
      // The newest have the least work to lose.
      std::ranges::sort(site.movable, {}, [](const Booking* booking) {
        return std::pair(-booking->pod->started.time_since_epoch(), std::string_view(booking->pod->meta.uid));
      });
      site.fewest = FewestVictims(*book, *waiting_.pod, site.movable);
      if (site.fewest <= most) sites.push_back(std::move(site));
    }
    std::ranges::sort(sites, {}, [](const Site& site) { return std::pair(site.fewest, site.book->index); });
    return sites;
  }

  // Takes `count` more of them out of the ledger, in every way that might do.
  void Pick(std::span<const Booking* const> candidates, std::size_t count) {
    if (count == 0) return TryPicked();
    for (; candidates.size() >= count && !plan_ && rehousing_.Spend(1); candidates = candidates.subspan(1)) {
      if (FewestVictims(*site_->book, *waiting_.pod, candidates) > count) return;
      const Ledger::Transaction trial(ledger_);
      picked_.push_back(*candidates.front());
      ledger_.Release(picked_.back().pod->meta.uid);
      Pick(candidates.subspan(1), count - 1);
      picked_.pop_back();
    }
  }

  void TryPicked() {
    if (fitter_.Try(*site_->book) != Reason::kFits) return;
    const Booking place = fitter_.Take(Stage::kNominated);
    const Ledger::Transaction trial(ledger_);
    std::vector<PodPtr> pods;
    for (const Booking& back : picked_) {
      ledger_.Assume(back);
      pods.push_back(back.pod);
    }
    // A move makes no room under a cap.
    const std::vector<Cap> caps = CapsOf(cluster_, *waiting_.pod);
    ledger_.Assume(place);
    if (FirstPassed(caps, ledger_.ChargeOf(*ledger_.Find(place.pod->meta.uid))) != nullptr) return;
    const GpuVeto left = [this](const NodeBook& book, const Gpu* gpu) {
      return gpu != nullptr && &book == site_->book &&
             std::ranges::any_of(picked_, [gpu](const Booking& one) { return one.HasGrantOn(gpu->id); });
    };
    if (auto moves = rehousing_.Find(std::move(pods), left)) plan_ = {{place}, *std::move(moves)};
  }

  Cluster& cluster_;
  Ledger& ledger_;
  const PendingPod& waiting_;
  Rehousing& rehousing_;
  Fitter fitter_;
  const WallTime now_;
  const Site* site_ = nullptr;
  std::vector<Booking> picked_;
  std::optional<Plan> plan_;
};

std::optional<Plan> MemberByMember(Cluster& cluster, const std::vector<PendingPod>& members,
                                   std::size_t needed, std::size_t most, Rehousing& rehousing, Packer& packer,
                                   WallTime now) {
  const Ledger::Transaction trial(cluster.ledger);
  Plan plan;
  for (const PendingPod& member : std::span(members).last(needed)) {
    std::optional<Booking> free;
    if (needed > 1) {
      const Ledger::Transaction moved(cluster.ledger);
      for (const Victim& move : plan.victims) cluster.ledger.Release(move.pod->meta.uid);
      free = PlacePod(cluster, member, packer, When::kAfterCleanup);
    }
    if (free) {
      free->stage = Stage::kNominated;
      cluster.ledger.Assume(plan.places.emplace_back(*std::move(free)));
      continue;
    }
    const std::optional<Plan> more =
        MoveSearch(cluster, member, rehousing, packer, now).Run(most - plan.victims.size());
    if (!more) return std::nullopt;
    plan.places.push_back(more->places.front());
    std::ranges::copy(more->victims, std::back_inserter(plan.victims));
  }
  return plan;
}

// As it will be checked before each eviction, and less the moves that it can do without.
std::optional<Plan> Trimmed(Cluster& cluster, Plan plan, Packer& packer, WallTime now) {
  const Ledger::Transaction trial(cluster.ledger);
  for (const Victim& move : plan.victims) cluster.ledger.Assume(*move.room);
  if (!MovesHold(cluster, plan.victims, packer, now)) return std::nullopt;
  ReleaseLeavers(cluster, now);
  if (!Fits(cluster, plan, packer)) return std::nullopt;
  plan = SpareUnneeded(cluster, std::move(plan), packer);
  return plan.victims.empty() ? std::nullopt : std::optional(std::move(plan));
}

}  // namespace

std::optional<Plan> PlanMoves(Cluster& cluster, std::vector<PendingPod> waiting, std::size_t needed,
                              std::size_t most, std::span<const std::size_t> barred, Packer& packer,
                              WallTime now) {
  most = std::min(most, kMostMovesPerPlan);
  const auto may_preempt = [](const PendingPod& pending) { return pending.pod->scheduling->may_preempt; };
  if (most == 0 || needed > kLargeGang || !std::ranges::all_of(waiting, may_preempt) ||
      QueueObstacle(cluster, *waiting.front().pod) != Reason::kFits)
    return std::nullopt;
  SortForPlacing(waiting);
  {
    const Ledger::Transaction trial(cluster.ledger);
    ReleaseLeavers(cluster, now);
    if (!PlaceGang(cluster, waiting, needed, packer, When::kAfterCleanup).empty()) return std::nullopt;
  }
  Rehousing rehousing(cluster, packer, barred, kStepsPerPlan);
  const auto movable = [&](const Booking& booking) { return MoveObstacle(cluster, booking, now).empty(); };
  std::optional<Plan> best;
  ForEachDomainToClear(
      cluster, waiting, needed, movable, now.time_since_epoch().count(), [&](const auto& confined) {
        std::optional<Plan> plan = MemberByMember(
            cluster, confined, needed, best ? best->victims.size() - 1 : most, rehousing, packer, now);
        if (plan) plan = Trimmed(cluster, *std::move(plan), packer, now);
        if (plan) best = std::move(plan);
        return best && best->victims.size() == 1;
      });
  return best;
}

}  // namespace allot
