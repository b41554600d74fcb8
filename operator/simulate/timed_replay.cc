#include "operator/simulate/timed_replay.h"

#include <algorithm>
#include <numeric>

#include "operator/model/timesheet.h"
#include "operator/placement/line.h"
#include "operator/placement/make_room.h"
#include "operator/placement/reclaim.h"
#include "operator/simulate/sandbox.h"

namespace allot {
namespace {

constexpr std::size_t kCurvePoints = 150;
constexpr int kMostRestarts = 10;  // Then it keeps its work, or queues that take turns would never finish.
constexpr int kMostPassesAtOnce =
    100;  // Pods start and end in no time, so evictions could go round for ever.

double SecondsOf(Duration time) { return std::chrono::duration<double>(time).count(); }

Waits WaitsOf(std::vector<double> seconds) {
  if (seconds.empty()) return {};
  std::ranges::sort(seconds);
  const auto pods = static_cast<double>(seconds.size());
  return {pods, std::reduce(seconds.begin(), seconds.end()) / pods, seconds[seconds.size() / 2],
          seconds[seconds.size() * 95 / 100], seconds.back()};
}

class TimedReplay {
 public:
  TimedReplay(const Scenario& scenario, const ReplayPolicy& policy)
      : scenario_(scenario),
        settings_(scenario.settings),
        best_fit_(policy.best_fit),
        sandbox_(scenario, policy.policy),
        guard_(
            cluster_, sandbox_.packer, settings_, [this] { return Shares(); }, [this] { return now_; }),
        recent_{.half_life = settings_.fair_share.half_life} {
    for (std::size_t i = 0; i < scenario.pods.size(); ++i) {
      const TraceStay& stay = scenario.stays[i];
      jobs_.push_back({.pod = scenario.pods[i],
                       .stay = &stay,
                       .since = WallTime(1s * stay.arrival),
                       .left = 1s * stay.length});
    }
    std::ranges::sort(jobs_, {}, [](const Job& job) { return std::pair(job.since, job.stay); });
    first_ = now_ = recent_.at = jobs_.front().since;
    part_ = std::max<Duration>((jobs_.back().since - first_) / kCurvePoints, 1ms);
    outcome_.days = SecondsOf(part_ * kCurvePoints) / 86'400;
    outcome_.curve.resize(kCurvePoints);
  }

  TimedOutcome Run(const std::function<void(double)>& progress) && {
    for (std::size_t arrived = 0; arrived < jobs_.size() || !ends_.empty();) {
      WallTime next = arrived < jobs_.size() ? jobs_[arrived].since : WallTime::max();
      if (!ends_.empty()) next = std::min(next, ends_.begin()->first);
      if (!waiting_.empty() && !best_fit_) next = std::min(next, NextReview());
      AdvanceTo(next);
      while (!ends_.empty() && ends_.begin()->first <= now_)
        Finish(*ends_.extract(ends_.begin()).value().second);
      for (; arrived < jobs_.size() && jobs_[arrived].since <= now_; ++arrived)
        Arrive(jobs_[arrived], arrived);
      if (best_fit_) OfferByArrival();
      for (int pass = 0; !best_fit_ && pass < kMostPassesAtOnce && OfferInLine();) ++pass;
      progress(static_cast<double>(arrived) / static_cast<double>(jobs_.size()));
    }
    return Sum();
  }

 private:
  // A row of the trace, through all the pods that stand for it.
  struct Job {
    PodPtr pod;
    const TraceStay* stay = nullptr;
    WallTime since;  // When it arrives, and then when it last started or began to wait.
    Duration left{};
    Duration waited{};
    int restarts = 0;
    bool done = false;
  };
  using Kind =
      std::tuple<decltype(BulkOf(Pod())), std::string_view, std::int32_t, bool, std::vector<std::string>>;

  static Kind KindOf(const Pod& pod) {
    return {BulkOf(pod), pod.scheduling->queue, pod.priority, pod.scheduling->yields,
            pod.scheduling->models.allowed};
  }

  // The operator looks several times a second. Between arrivals and ends, little but these moments matters.
  WallTime NextReview() {
    reviews_.erase(reviews_.begin(), reviews_.upper_bound(now_));
    const WallTime routine = now_ + std::max<Duration>(settings_.starvation_after, 5min);
    return reviews_.empty() ? routine : std::min(routine, *reviews_.begin());
  }

  void AdvanceTo(WallTime next) {
    const double allocated = static_cast<double>(sandbox_.allocated()) / kMillion;
    if (std::ranges::any_of(waiting_, [](const Job* job) { return job->pod->MayUseGpus(); })) {
      const double hours = SecondsOf(next - now_) / 3600;
      outcome_.waiting_hours += hours;
      outcome_.idle_gpu_hours += hours * (gpus_ - allocated);
    }
    for (std::size_t part = (now_ - first_) / part_; part < kCurvePoints && first_ + part_ * part < next;
         ++part) {
      const Duration within = std::min<WallTime>(next, first_ + part_ * (part + 1)) -
                              std::max<WallTime>(now_, first_ + part_ * part);
      outcome_.curve[part] += 100 * allocated / gpus_ * SecondsOf(within) / SecondsOf(part_);
    }
    if (recent_.half_life > 0s) {
      recent_.AdvanceTo(next);
      for (const auto& [queue, held] : cluster_.queues.holdings())
        recent_.Add(queue, static_cast<double>(held.used.Of("gpu")) / kMillion, now_, next);
      cluster_.recent_use = recent_.gpus;
    }
    now_ = next;
    shares_ = nullptr;
  }

  void Arrive(Job& job, std::size_t ordinal) {
    Pod pod = *job.pod;
    pod.meta.uid = std::to_string(ordinal);
    pod.meta.created = now_;
    const auto large_enough = [&](const NodeSize& size) { return CouldEverFit(cluster_, pod, size); };
    if (std::ranges::none_of(cluster_.ReachOf(pod).sizes, large_enough)) return;
    job.pod = std::make_shared<const Pod>(std::move(pod));
    sandbox_.packer.Learn(*job.pod);
    cluster_.Observe(job.pod);
    Wait(job);
  }

  void Wait(Job& job) {
    job.since = now_;
    by_uid_[job.pod->meta.uid] = &job;
    waiting_.insert(&job);
    reviews_.insert({now_ + settings_.defrag.after, now_ + settings_.starvation_after});
  }

  void Start(const Booking& place) {
    Job& job = *by_uid_.at(place.pod->meta.uid);
    job.pod = sandbox_.Start(place, now_);
    job.waited += now_ - std::exchange(job.since, now_);
    waiting_.erase(&job);
    ends_.emplace(now_ + job.left, &job);
    shares_ = nullptr;
  }

  // A member that has succeeded still counts towards its gang's minimum.
  void Finish(Job& job) {
    job.done = true;
    by_uid_.erase(job.pod->meta.uid);
    sandbox_.End(job.pod);
    if (job.pod->group_key.empty()) return;
    Pod succeeded = *job.pod;
    succeeded.phase = Phase::kSucceeded;
    cluster_.Observe(std::make_shared<const Pod>(std::move(succeeded)));
  }

  void CarryOut(const Plan& plan) {
    for (const Victim& victim : plan.victims) {
      Job& job = *by_uid_.extract(victim.pod->meta.uid).mapped();
      ends_.erase({job.since + job.left, &job});
      if (!job.stay->batch || ++job.restarts > kMostRestarts) job.left -= now_ - job.since;
      job.pod = sandbox_.Replace(victim, now_);
      Wait(job);
      ++(victim.room ? outcome_.moved : outcome_.evicted);
      if (!victim.room) continue;
      moves_.Note(now_);
      Start({job.pod, victim.room->node, Stage::kHeld, victim.room->grants});
    }
    for (const Booking& place : plan.places) Start(place);
  }

  std::shared_ptr<const FairShares> Shares() {
    if (!shares_) shares_ = std::make_shared<const FairShares>(cluster_);
    return shares_;
  }

  // A gang is there once.
  [[nodiscard]] std::vector<Request> Requests() const {
    const auto anywhere = [this](const PodPtr& member) { return sandbox_.Anywhere(member); };
    std::vector<Request> requests;
    std::set<std::string_view> gangs;
    for (const Job* job : waiting_) {
      if (gangs.contains(job->pod->group_key)) continue;
      tl::expected<Request, allot::Wait> request = RequestOf(cluster_, anywhere(job->pod), anywhere);
      if (request && request->is_gang) gangs.insert(job->pod->group_key);
      if (request) requests.push_back(*std::move(request));
    }
    return requests;
  }

  void OfferByArrival() {
    std::set<Kind> refused;
    for (const Request& request : Requests()) {
      if (refused.contains(KindOf(request.first()))) continue;
      std::vector<Booking> places;
      {
        const Ledger::Transaction trial(cluster_.ledger);
        for (const PendingPod& member : request.members) {
          if (const auto place = sandbox_.PlaceByBestFit(member.pod))
            cluster_.ledger.Assume(places.emplace_back(*place));
        }
      }
      if (places.size() >= request.needed) {
        for (const Booking& place : places) Start(place);
      } else if (!request.is_gang) {
        refused.insert(KindOf(request.first()));
      }
    }
  }

  // True if another pass might start more. What one pod was refused, a younger one of its kind would be too.
  bool OfferInLine() {
    std::vector<Request> left;
    std::set<Kind> refused;
    Line line(cluster_, Shares(), Requests());
    while (std::optional<Request> request = line.Next()) {
      if (request->is_gang || !refused.contains(KindOf(request->first()))) {
        if (const Decision decision = guard_.DecideFor(*request); std::holds_alternative<Place>(decision)) {
          for (const Booking& place : std::get<Place>(decision).bookings) Start(place);
          continue;
        }
        if (!request->is_gang) refused.insert(KindOf(request->first()));
      }
      left.push_back(*std::move(request));
    }
    StarvationGuard::Review review;
    for (const Request& request : left) {
      if (guard_.IsOverdue(request)) guard_.Consider(review, request);
    }
    return guard_.Adopt(std::move(review)) || MakeRoom(left);
  }

  bool MakeRoom(std::span<const Request> requests) {
    std::set<Kind> moved_for;
    for (const Request& request : requests) {
      const bool due = settings_.defrag.enabled &&
                       now_ - request.first().meta.created >= settings_.defrag.after &&
                       (request.is_gang || moved_for.insert(KindOf(request.first())).second);
      if (!due && !MayHaveVictims(cluster_, *Shares(), request.first())) continue;
      const std::optional<Plan> plan = PlanRoom(cluster_, *Shares(), guard_, request,
                                                due ? moves_.Allowance(now_) : 0, sandbox_.packer, now_);
      if (!plan) continue;
      CarryOut(*plan);
      return true;
    }
    return false;
  }

  TimedOutcome Sum() {
    std::array<std::vector<double>, kPodSizeNames.size()> waits;
    for (const Job& job : jobs_) {
      ++(job.done ? outcome_.pods : outcome_.unstarted);
      if (!job.done) continue;
      const std::int64_t whole = job.pod->requests.gpus;
      waits[whole > 1          ? kSeveralGpus
            : whole == 1       ? kOneGpu
            : job.pod->sharing ? kShare
                               : kNoGpu]
          .push_back(SecondsOf(job.waited));
      if (whole > 0) waits[kWhole].push_back(SecondsOf(job.waited));
    }
    std::ranges::transform(waits, outcome_.waits.begin(), WaitsOf);
    outcome_.gpus = gpus_;
    if (outcome_.waiting_hours > 0)
      outcome_.allocated_percent = 100 * (1 - outcome_.idle_gpu_hours / (gpus_ * outcome_.waiting_hours));
    return std::move(outcome_);
  }

  const Scenario& scenario_;
  const Settings& settings_;
  const bool best_fit_;
  const double gpus_ = static_cast<double>(scenario_.Capacity()) / kMillion;
  Sandbox sandbox_;
  Cluster& cluster_ = sandbox_.cluster;
  StarvationGuard guard_;
  RecentUse recent_;
  MoveLog moves_{settings_.defrag.moves_per_hour};
  std::shared_ptr<const FairShares> shares_;

  std::vector<Job> jobs_;  // By arrival, and so are the pointers to them.
  std::map<std::string, Job*> by_uid_;
  std::set<Job*> waiting_;
  std::set<std::pair<WallTime, Job*>> ends_;
  std::set<WallTime> reviews_;
  WallTime now_;
  WallTime first_;
  Duration part_{};  // Of the curve.
  TimedOutcome outcome_;
};

}  // namespace

TimedOutcome ReplayInTime(const Scenario& scenario, const ReplayPolicy& policy,
                          const std::function<void(double)>& progress) {
  return TimedReplay(scenario, policy).Run(progress);
}

}  // namespace allot
