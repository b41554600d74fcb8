#include "reconcilers/bindrequest/binder.h"

#include <algorithm>
#include <cassert>

#include "crds/bind_request_codec.h"
#include "operator/placement/gang_search.h"
#include "operator/placement/judge.h"
#include "reconcilers/bindrequest/attempt.h"
#include "reconcilers/bindrequest/volumes.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

constexpr Metric kBindSeconds{"allot_bind_duration_seconds",
                              "From first seeing a BindRequest to its Binding."};

// On top of the time that a reservation may take to start.
constexpr Duration kBindPatience = 60s;
// Waits end on an event. This is for the few causes that have none, and grows with the number waiting.
constexpr Duration kBindPoll = 500ms;
constexpr Duration kBindPollPerJob = 5ms;

}  // namespace

Binder::Binder(Context& context, Reservations& reservations, const std::vector<Booking>& unfenced)
    : context_(context),
      claims_(context),
      queue_(context.loop, "bindrequest", Api::kCallsAtOnce,
             [this](std::string key) { return Reconcile(std::move(key)); }),
      drivers_(MakeDrivers(context, reservations, resume_)) {
  for (const char* result : {"succeeded", "failed"}) context.metrics.Declare(kBinds, {{"result", result}});
  subscriptions_.push_back(
      context.caches.requests.Subscribe([this](const BindRequestPtr& before, const BindRequestPtr& after) {
        if (!after) retry_at_.erase(before->meta.uid);
        if (receipts_.Has(Latest(before, after))) return;
        if ((before && before->open()) || (after && after->open()))
          queue_.Add(Latest(before, after).PodKey());
      }));
  subscriptions_.push_back(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    const Pod& pod = Latest(before, after);
    const bool was_unbound = !pod.bound() || (before && !before->bound());
    if (jobs_.contains(pod.meta.Key()) || (!pod.bound() && pod.has_attempt) ||
        (was_unbound && claims_.HasLeftovers(pod))) {
      queue_.Add(pod.meta.Key());
    }
  }));
  subscriptions_.push_back(
      context.caches.claims.Subscribe([this](const ResourceClaimPtr& before, const ResourceClaimPtr& after) {
        for (const Meta& pod : Latest(before, after).reserved_by_binder) {
          if (!jobs_.contains(pod.Key())) queue_.Add(pod.Key());
        }
      }));
  for (const Booking& booking : unfenced) Inherit(booking);
  context.caches.requests.ForEach([this](const BindRequestPtr& request) {
    if (request == NextRequest(request->PodKey()) && !BoundPlace(*request))
      Accept(*request, JobFor(*request));
  });
}

// A job for no request, of which only the rollback remains. Until then it keeps its room and its turn.
void Binder::Inherit(Booking unfenced) {
  unfenced.pod = context_.Current(unfenced.pod->meta);
  if (!unfenced.pod || unfenced.pod->bound() || unfenced.pod->finished()) return;
  context_.ledger.Commit(unfenced);
  std::ignore = DriverOf(unfenced).TakeTurn(unfenced);
  jobs_[unfenced.pod->meta.Key()].booking = unfenced;
  queue_.Add(unfenced.pod->meta.Key());
}

void Binder::Expect(const std::string& uid) {
  const Booking* hold = context_.ledger.Find(uid);
  if (hold == nullptr || hold->stage != Stage::kHeld) return;
  const Pod& pod = *hold->pod;
  const bool may_wait = pod.MayBeInGang() || pod.has_volume_claims || !pod.claims.empty();
  if (may_wait || pod.refused || pod.has_attempt || jobs_.contains(pod.meta.Key())) return;
  const BackendDriver& driver = DriverOf(*hold);
  if (!driver.AllowsHeadStart(*hold)) return;
  head_starts_.Offer(*hold, !pod.untried || driver.NeedsFlag(*hold));
  queue_.Add(pod.meta.Key());
}

Task<Reconciled> Binder::Reconcile(std::string key) {
  if (head_starts_.IsDue(key) && !NextRequest(key)) co_await head_starts_.Run(key);
  const BindRequestPtr request = NextRequest(key);
  if (!request && head_starts_.IsHeld(key)) co_return Next::After(kBindPoll);
  if (!request || (jobs_.contains(key) && jobs_[key].request_uid != request->meta.uid)) {
    if (Result<> undone = co_await RollBack(key); !undone) co_return Fail(undone);
    co_return request ? Next::After(0s) : Next::OnChange();
  }
  if (const auto retry = retry_at_.find(request->meta.uid);
      retry != retry_at_.end() && retry->second > context_.loop.Now()) {
    co_return Next::After(retry->second - context_.loop.Now());
  }

  Job& job = JobFor(*request);
  if (!BoundPlace(*request) && job.refusal.empty()) {
    const Step step = co_await Advance(request, job);
    if (step.done()) co_return Succeed(request, job);
    if (step.kind == Step::Kind::kRefused) {
      job.refusal = step.why;
    } else if (context_.loop.Now() >= job.deadline) {
      job.refusal =
          (step.kind == Step::Kind::kWaiting ? "gave up waiting for " : "gave up retrying: ") + step.why;
    } else if (!BoundPlace(*request)) {
      if (step.kind != Step::Kind::kWaiting) co_return Fail("{}", step.why);
      co_return Next::After(std::max<Duration>(kBindPoll, kBindPollPerJob * std::ssize(jobs_)));
    }
  }
  Job ended = job;  // The rollback erases it.
  if (!BoundPlace(*request)) {
    if (Result<> undone = co_await RollBack(key); !undone) co_return Fail(undone);
    JobFor(*request).refusal = ended.refusal;  // In case writing the status has to be tried again.
  }
  // Fencing may have shown that a Binding got through after all.
  const std::optional<Booking> bound = BoundPlace(*request);
  const Result<> outcome = bound ? CheckFulfilled(*request, *bound) : Fail("{}", ended.refusal);
  if (outcome && ended.booking) co_return Succeed(request, ended);
  co_return co_await Conclude(request, outcome);
}

BindRequestPtr Binder::NextRequest(const std::string& key) const {
  const auto job = jobs_.find(key);
  BindRequestPtr oldest;
  for (const BindRequestPtr& request : context_.requests_by_pod.Find(key)) {
    if (receipts_.Has(*request)) continue;
    if (job != jobs_.end() && job->second.request_uid == request->meta.uid) return request;
    if (!oldest || request->meta.version < oldest->meta.version) oldest = request;
  }
  return oldest;
}

Binder::Job& Binder::JobFor(const BindRequest& request) {
  const Instant now = context_.loop.Now();
  return jobs_
      .try_emplace(request.PodKey(),
                   Job{request.meta.uid, now, now + context_.settings.reservation.timeout + kBindPatience,
                       head_starts_.TicketFor(request)})
      .first->second;
}

Task<Step> Binder::Advance(BindRequestPtr request, Job& job) {
  // Absence from a cache is no evidence.
  if (!CheckSubject(*request, context_.caches.pods.Find(request->PodKey())) && !request->pod_name.empty()) {
    if (Result<> read = co_await context_.caches.pods.Fetch(request->meta.ns, request->pod_name); !read)
      co_return Step::Retry(read.error());
  }
  if (!context_.caches.nodes.Find(request->node) && !request->node.empty()) {
    if (Result<> read = co_await context_.caches.nodes.Fetch("", request->node); !read)
      co_return Step::Retry(read.error());
  }
  if (BoundPlace(*request)) co_return Step::Waiting("the pod to settle");
  if (Step step = Accept(*request, job); !step.done()) co_return step;

  const Booking booking = *job.booking;
  BackendDriver& driver = DriverOf(booking);
  std::ignore = caps_.Read(*booking.pod, job.ticket);  // Beside the rest.
  Step step = driver.Prepare(booking);
  // kube-scheduler has seen to the claims and volumes of the pods that come through it.
  if (!job.prepared && !booking.pod->scheduling && step.kind != Step::Kind::kRefused) {
    Step prepared = co_await claims_.Allocate(request, booking.pod);
    if (prepared.done() && booking.pod->has_volume_claims)
      prepared = co_await BindVolumes(context_.api, booking.pod->meta, booking.node);
    job.prepared = prepared.done();
    if (!job.prepared) co_return prepared;
    if (context_.ledger.Find(booking.pod->meta.uid) == nullptr) co_return Step::Waiting("the pod to settle");
  }
  if (step.done() && booking.pod->scheduling) step = co_await CheckCaps(job);
  if (step.done()) step = AwaitGang(job);
  if (!step.done()) co_return step;

  if (const std::optional<std::string> first = driver.TakeTurn(booking)) {
    // A line is waited out however long it is, provided that it moves.
    if (std::exchange(job.first_in_line, *first) != *first)
      job.deadline = std::max(job.deadline, context_.loop.Now() + kBindPatience);
    co_return Step::Waiting("the node's other vGPU pods to start");
  }
  if (step = co_await claims_.Check(booking.pod->meta, booking.node); !step.done()) co_return step;
  if (context_.ledger.Find(booking.pod->meta.uid) == nullptr) co_return Step::Waiting("the pod to settle");
  // Other schedulers cannot see the booking, and may have filled the node while it waited.
  if (const Reason reason = VerifyBooking(context_.cluster, booking, context_.packer, When::kAfterCleanup);
      reason != Reason::kFits) {
    driver.NoteMisfit(booking);
    co_return Step::Refused(fmt::format("no room on node {} any more: {}", booking.node, TextOf(reason)));
  }
  if (booking.pod->scheduling) {
    if (step = caps_.Judge(*context_.ledger.Find(booking.pod->meta.uid)); !step.done()) co_return step;
  }
  receipts_.MakeWay();
  const Instant began = context_.loop.Now();
  Attempt attempt(context_, driver, request, booking);
  if (step = co_await attempt.Run(head_starts_.Take(booking)); step.done())
    job.announcement = attempt.Announcement();
  receipts_.NoteAttemptTime(context_.loop.Now() - began);
  co_return step;
}

Step Binder::Accept(const BindRequest& request, Job& job) {
  const PodPtr pod = context_.caches.pods.Find(request.PodKey());
  if (const Result<> subject = CheckSubject(request, pod); !subject) return Step::Refused(subject.error());
  if (job.booking) {
    if (job.booking->pod->meta.uid != pod->meta.uid)
      return Step::Refused("the pod was replaced while it was being bound");
    if (!context_.caches.nodes.Find(request.node))
      return Step::Refused(fmt::format("node {} is gone", request.node));
    return Step::Done();
  }
  Result<std::optional<Booking>> verdict = Judge(context_.cluster, context_.packer, request, pod);
  if (!verdict) return Step::Refused(verdict.error());
  if (!*verdict) {
    // If an earlier leader wrote the request, this one's hold for the pod may be what keeps them.
    if (context_.ledger.IsAt(pod->meta.uid, Stage::kHeld)) context_.ledger.Release(pod->meta.uid);
    return Step::Waiting("idle reservations to release their GPUs");
  }
  job.booking = std::move(*verdict);
  context_.ledger.Commit(*job.booking);
  return Step::Done();
}

BackendDriver& Binder::DriverOf(const Booking& booking) const {
  const auto found = std::ranges::find_if(
      drivers_, [&booking](const auto& driver) { return driver->Serves(booking.pod->backend()); });
  assert(found != drivers_.end() && "every backend needs a driver in MakeDrivers");
  return **found;
}

// What a claim costs shows only in its allocation, so that is read first.
Task<Step> Binder::CheckCaps(Job& job) {
  const PodPtr pod = job.booking->pod;
  if (!job.prepared && !pod->claims.empty()) {
    if (Step reserved = co_await claims_.Check(pod->meta, job.booking->node); !reserved.done())
      co_return reserved;
    job.prepared = true;
  }
  const Booking* entry = context_.ledger.Find(pod->meta.uid);
  if (entry == nullptr) co_return Step::Waiting("the pod to settle");
  const Step read = caps_.Read(*entry->pod, job.ticket);
  co_return read.done() ? caps_.Judge(*entry) : read;
}

Step Binder::AwaitGang(Job& job) {
  const Pod& pod = *job.booking->pod;
  const std::optional<Gang> gang = pod.scheduling ? context_.cluster.GangOf(pod) : std::nullopt;
  if (!gang || barrier_.Pass(*gang, pod)) return Step::Done();
  // The others have been written off, and keeping this room would only block their next plan.
  if (gang->Missing() > 0 && context_.loop.Now() - job.began > 15s)
    return Step::Refused("other members of the pod's gang have no place");
  // A large gang gets more time for as long as its members keep coming.
  if (std::cmp_greater(gang->min_member, kLargeGang))
    job.deadline = std::max(job.deadline, barrier_.LastArrival(*gang) + kBindPatience);
  return Step::Waiting("the rest of the pod's gang");
}

// Room is given back only once no Binding can land on it.
Task<Result<>> Binder::RollBack(std::string key) {
  if (const PodPtr pod = context_.caches.pods.Find(key);
      pod && !context_.ledger.IsAt(pod->meta.uid, Stage::kBound)) {
    if (Result<> fenced = co_await Fence(context_.caches.pods, pod->meta); !fenced) co_return fenced;
  }
  if (const auto job = jobs_.find(key); job != jobs_.end() && job->second.booking) {
    const PodPtr pod = job->second.booking->pod;
    const bool bound = context_.ledger.IsAt(pod->meta.uid, Stage::kBound);
    if (!bound) context_.ledger.Release(pod->meta.uid);
    if (!bound && !pod->scheduling) {
      if (Result<> released = co_await claims_.Deallocate(pod); !released) co_return released;
    }
  }
  // From an earlier leader, or from a write that landed after its request had failed.
  if (const PodPtr pod = context_.caches.pods.Find(key); pod && claims_.HasLeftovers(*pod)) {
    if (Result<> released = co_await claims_.Deallocate(pod); !released) co_return released;
  }
  EndJob(key);
  co_return Result<>();
}

void Binder::EndJob(const std::string& key) {
  head_starts_.Drop(key);
  const auto job = jobs_.extract(key);
  if (!job || !job.mapped().booking) return;
  const Booking& booking = *job.mapped().booking;
  DriverOf(booking).Release(booking);
  barrier_.Leave(*booking.pod);
}

Next Binder::Succeed(const BindRequestPtr& request, Job& job) {
  const std::string key = request->PodKey();
  context_.metrics.ObserveSeconds(kBindSeconds, {},
                                  std::chrono::duration<double>(context_.loop.Now() - job.began).count());
  receipts_.Add(request, *job.booking->pod, std::move(job.announcement));
  EndJob(key);
  return NextRequest(key) ? Next::After(0s) : Next::OnChange();
}

// For a request that has failed, or whose pod was bound before this job began.
Task<Reconciled> Binder::Conclude(BindRequestPtr request, Result<> outcome) {
  const std::string key = request->PodKey();
  if (outcome) {
    EndJob(key);  // The next pod in a vGPU node's line need not wait for this write.
  } else if (Result<> leading = co_await context_.elector.Confirm(); !leading) {
    co_return Fail(leading);  // A successor may be binding it.
  }
  const Written reply =
      co_await context_.caches.requests.Patch(request->meta, BindStatusJson(*request, outcome), "/status");
  if (!reply.ok()) co_return Fail(reply.Outcome("writing the status of BindRequest"));
  EndJob(key);
  context_.metrics.Count(kBinds, {{"result", outcome ? "succeeded" : "failed"}});
  if (outcome) co_return Next::OnChange();
  if (request->backoff_limit)
    retry_at_[request->meta.uid] = context_.loop.Now() + 1s * (1 << std::min(request->failed_attempts, 6));
  if (const PodPtr pod = context_.caches.pods.Find(key); pod && CheckSubject(*request, pod)) {
    context_.events.Warning("Pod", pod->meta, "BindFailed",
                            fmt::format("BindRequest {} failed: {}", request->meta.name, outcome.error()));
  }
  co_return Next::OnChange();
}

// A Binding that we have just stored is in the ledger before it is in the cache.
std::optional<Booking> Binder::BoundPlace(const BindRequest& request) const {
  const PodPtr pod = context_.caches.pods.Find(request.PodKey());
  if (!CheckSubject(request, pod)) return std::nullopt;
  if (pod->bound())
    return Booking{pod, pod->node, Stage::kBound, pod->sharing ? pod->sharing->grants : std::vector<Grant>()};
  const Booking* entry = context_.ledger.Find(pod->meta.uid);
  return entry != nullptr && entry->stage == Stage::kBound ? std::optional(*entry) : std::nullopt;
}

}  // namespace allot
