#include "reconcilers/resourceclaim/driver.h"

#include "operator/backends/dra/claims.h"
#include "operator/backends/grants.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"
#include "operator/placement/judge.h"
#include "operator/placement/place.h"
#include "reconcilers/fence.h"
#include "reconcilers/resourceclaim/claim_writes.h"

namespace allot {
namespace {

constexpr Duration kPatienceWithOthers = 1s;
constexpr Duration kPoll = 50ms;

std::string ClaimKeyOf(const Pod& pod) { return KeyOf(pod.meta.ns, pod.sharing->claim); }

ResourceClaim AsPlanned(const Pod& pod, const ShareClaim& claim) {
  return {.meta = {pod.meta.ns, pod.sharing->claim},
          .devices = ReadAllocation(JsonDocument(claim.allocation).root())};
}

}  // namespace

DraDriver::DraDriver(Context& context, Wake wake)
    : context_(context),
      wake_(std::move(wake)),
      being_allocated_(context.caches.claims,
                       [](const ResourceClaim& claim) {
                         return std::vector<std::string>(claim.freed_with_pods && !claim.allocated ? 1 : 0);
                       }),
      queue_(context.loop, "share", 16, [this](std::string key) { return Reconcile(std::move(key)); }),
      subscription_(context.caches.claims.Subscribe(
          [this](const ResourceClaimPtr& before, const ResourceClaimPtr& after) {
            const ResourceClaim& claim = Latest(before, after);
            if (!claim.share_of.uid.empty() && !context_.ledger.IsAt(claim.share_of.uid, Stage::kBound))
              queue_.Add(claim.meta.Key());
          })) {}

Step DraDriver::Prepare(const Booking& booking) {
  const std::string key = ClaimKeyOf(*booking.pod);
  if (const auto job = jobs_.find(key); job != jobs_.end()) {
    if (job->second->booking.pod->meta.uid == booking.pod->meta.uid) return job->second->step;
    return Step::Refused(fmt::format("ResourceClaim {} is another pod's", booking.pod->sharing->claim));
  }
  const auto token = [this] { return FreshToken(context_.loop); };
  const std::string attempt = token();
  Result<ShareClaim> claim = WriteShareClaim(context_.ledger, booking,
                                             context_.caches.claims.resource().group_version, attempt, token);
  if (!claim) return Step::Refused(claim.error());
  queue_.Add(key);
  return (jobs_[key] = std::make_shared<Job>(Job{booking, attempt, *std::move(claim)}))->step;
}

Task<Step> DraDriver::Confirm(Booking& booking, Version) {
  const std::string key = ClaimKeyOf(*booking.pod);
  const JobPtr job = jobs_.at(key);
  if (Result<> read =
          co_await context_.caches.claims.Fetch(booking.pod->meta.ns, booking.pod->sharing->claim);
      !read)
    co_return Step::Retry(read.error());
  co_return Check(context_.caches.claims.Find(key), *job);
}

void DraDriver::Describe(const Booking& booking, const BindRequest&, Annotations& annotations) const {
  annotations.emplace(keys::kDevices, Join(DevicesOf(booking), ","));
  annotations.emplace(keys::kGrants, Dump(GrantsJson(booking.grants)));
  annotations.emplace(keys::kPortion, PortionOf(context_.ledger, booking));
}

void DraDriver::Release(const Booking& booking) {
  const std::string key = ClaimKeyOf(*booking.pod);
  if (jobs_.contains(key) && jobs_.at(key)->booking.pod->meta.uid == booking.pod->meta.uid) jobs_.erase(key);
  queue_.Add(key);
}

Task<Reconciled> DraDriver::Reconcile(std::string key) {
  const ResourceClaimPtr claim = context_.caches.claims.Find(key);
  const JobPtr job = jobs_.contains(key) ? jobs_.at(key) : nullptr;
  const bool left_over =
      claim &&
      (!job || (claim->attempt != job->attempt && claim->share_of.uid == job->booking.pod->meta.uid));
  if (left_over) co_return co_await Remove(claim);
  if (!job || job->step.kind != Step::Kind::kWaiting) co_return Next::OnChange();

  const Step step = co_await Advance(key, job);
  job->step =
      step.kind == Step::Kind::kRetry ? Step::Waiting("the share's ResourceClaim: " + step.why) : step;
  if (step.kind == Step::Kind::kRetry) co_return Fail("{}", step.why);
  if (step.kind == Step::Kind::kWaiting) co_return Next::After(kPoll);
  wake_(job->booking.pod->meta.Key());
  co_return Next::OnChange();
}

Task<Step> DraDriver::Advance(std::string key, JobPtr job) {
  Cache<ResourceClaim>& claims = context_.caches.claims;
  if (job->allocated == 0) {
    if (Step step = co_await Allocate(key, job); !step.done()) co_return step;
    if (Step step = Check(claims.Find(key), *job); !step.done()) co_return step;
    const Version allocated = claims.Find(key)->meta.version;
    if (Result<> current = co_await claims.Reach(allocated); !current) co_return Step::Retry(current.error());
    job->allocated = allocated;
    job->allocated_at = context_.loop.Now();
  }
  if (Step step = co_await OutwaitOthers(job); !step.done()) co_return step;
  const std::string rival = context_.ledger.dra().RivalOf(AsPlanned(*job->booking.pod, job->claim));
  if (!rival.empty())
    co_return Step::Refused(fmt::format("ResourceClaim {} has taken the device meanwhile",
                                        ClaimAsSeenBy(job->booking.pod->meta.ns, rival)));
  co_return Step::Done();
}

Task<Step> DraDriver::Allocate(std::string key, JobPtr job) {
  Cache<ResourceClaim>& claims = context_.caches.claims;
  const Pod& pod = *job->booking.pod;
  const std::string doing = "making ResourceClaim " + pod.sharing->claim;
  ResourceClaimPtr claim = claims.Find(key);
  if (claim && claim->attempt != job->attempt)
    co_return Step::Refused(doing + ": it exists, and is not this pod's");
  if (claim && claim->allocated) co_return Step::Done();
  // The ledger counts no claim that is about to be freed.
  if (const std::string rival = context_.ledger.dra().RivalOf(AsPlanned(pod, job->claim)); !rival.empty()) {
    const Reason reason = VerifyBooking(context_.cluster, job->booking, context_.packer, When::kAfterCleanup);
    co_return reason == Reason::kFits
        ? Step::Waiting(fmt::format("ResourceClaim {} to be freed", ClaimAsSeenBy(pod.meta.ns, rival)))
        : Step::Refused(
              fmt::format("ResourceClaim {} has taken the device", ClaimAsSeenBy(pod.meta.ns, rival)));
  }
  if (!claim) {
    const Written created = co_await claims.Create(pod.meta.ns, pod.sharing->claim, job->claim.object);
    if (!created.ok()) co_return Step::From(created, doing);
    claim = claims.Find(key);
    if (!claim || claim->attempt != job->attempt) co_return Step::Retry(doing + ": it has gone again");
  }
  const Json consumer{{"resource", "pods"}, {"name", pod.meta.name}, {"uid", pod.meta.uid}};
  co_return Step::From(
      co_await claims.Patch(
          claim->meta, ClaimStatusPatch(claim->meta.version, {consumer}, job->claim.allocation), "/status"),
      doing);
}

// A scheduler whose claim has lost the finalizer puts it back, and tries again.
Task<Step> DraDriver::OutwaitOthers(JobPtr job) {
  for (const ResourceClaimPtr& other : being_allocated_.Find("")) {
    if (other->meta.version >= job->allocated || jobs_.contains(other->meta.Key())) continue;
    if (context_.loop.Now() - job->allocated_at >= kPatienceWithOthers) {
      const Written changed = co_await context_.caches.claims.Patch(other->meta, FreedClaimPatch(*other));
      if (context_.caches.claims.Find(other->meta.Key()) == other)
        co_return Step::Retry(fmt::format(
            "changing a ResourceClaim that kube-scheduler is allocating: status {}", changed.status));
    }
    co_return Step::Waiting(fmt::format("kube-scheduler to allocate ResourceClaim {}",
                                        ClaimAsSeenBy(job->booking.pod->meta.ns, other->meta.Key())));
  }
  co_return Step::Done();
}

Step DraDriver::Check(const ResourceClaimPtr& claim, const Job& job) const {
  const Pod& pod = *job.booking.pod;
  const auto same = [](const ResourceClaim::Allocation& stored, const ResourceClaim::Allocation& planned) {
    return stored.IsOn(planned) && stored.shared == planned.shared && stored.consumed == planned.consumed;
  };
  if (!claim || claim->meta.deleting || claim->attempt != job.attempt ||
      std::ranges::count(claim->consumers, pod.meta.uid) == 0)
    return Step::Refused(
        fmt::format("ResourceClaim {} is no longer reserved for the pod", pod.sharing->claim));
  if (std::ranges::equal(claim->devices, AsPlanned(pod, job.claim).devices, same)) return Step::Done();
  return Step::Refused(fmt::format(
      "ResourceClaim {} does not hold what was written; is the API server's gate DRAConsumableCapacity off?",
      pod.sharing->claim));
}

Task<Reconciled> DraDriver::Remove(ResourceClaimPtr claim) {
  Cache<ResourceClaim>& claims = context_.caches.claims;
  const Meta owner = claim->share_of;
  const auto unbound = [&] {
    const PodPtr pod = context_.Current(owner);
    return pod && !pod->bound() && !context_.ledger.IsAt(owner.uid, Stage::kBound) && pod->sharing &&
           pod->sharing->claim == claim->meta.name;
  };
  if (owner.uid.empty() || context_.ledger.IsAt(owner.uid, Stage::kBound)) co_return Next::OnChange();
  if (Result<> read = co_await context_.caches.pods.Fetch(owner.ns, owner.name); !read) co_return Fail(read);
  if (!unbound()) co_return Next::OnChange();
  // Someone has pointed another pod at it.
  if (std::ranges::count(claim->consumers, owner.uid) < std::ssize(claim->consumers))
    co_return Next::OnChange();
  if (Result<> leading = co_await context_.elector.Confirm(); !leading) co_return Fail(leading);
  if (Result<> fenced = co_await Fence(context_.caches.pods, owner); !fenced) co_return Fail(fenced);
  if (!unbound()) co_return Next::OnChange();

  Meta freed = claim->meta;
  Written written = co_await claims.Patch(freed, FreedClaimPatch(*claim));
  if (written.ok() && !freed.deleting) {
    freed.version = written.version;
    written = co_await claims.Delete(freed);
  }
  co_return written.not_found() ? Next::OnChange() : written.Outcome("removing claim").map(Next::OnChange);
}

}  // namespace allot
