#include "reconcilers/vgpu/driver.h"

#include <algorithm>

#include "operator/backends/grants.h"
#include "operator/backends/vgpu/mig.h"
#include "operator/backends/vgpu/wire.h"
#include "operator/placement/judge.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

constexpr Duration kForeignLockExpiry = 5min;  // As in HAMi.

bool IsVgpuPod(const Pod& pod) { return pod.Uses(kHamiBackend) || pod.Uses(kVolcanoBackend); }
bool Unconsumed(const Pod& pod) { return pod.bound() && pod.sharing && pod.sharing->unconsumed; }
// A terminating pod counts: the kubelet may be admitting it at this moment.
bool AwaitsAllocate(const Pod& pod) { return Unconsumed(pod) && pod.phase == Phase::kPending; }
bool Names(const NodeLock& lock, const Meta& pod) { return lock.pod == pod.name && lock.ns == pod.ns; }

}  // namespace

VgpuDriver::VgpuDriver(Context& context, Wake wake)
    : context_(context),
      wake_(std::move(wake)),
      unconsumed_(context.caches.pods,
                  [](const Pod& pod) {
                    return Unconsumed(pod) ? std::vector{pod.node} : std::vector<std::string>();
                  }),
      queue_(context.loop, "vgpu", 32, [this](std::string node) { return Reconcile(std::move(node)); }) {
  subscriptions_.push_back(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    if (const Pod& pod = Latest(before, after); pod.bound() && IsVgpuPod(pod)) queue_.Add(pod.node);
  }));
  subscriptions_.push_back(
      context.caches.nodes.Subscribe([this](const NodePtr& before, const NodePtr& after) {
        if ((before && before->lock) || (after && after->lock)) queue_.Add(Latest(before, after).meta.name);
      }));
}

bool VgpuDriver::Serves(Backend backend) const {
  return backend == kHamiBackend || backend == kVolcanoBackend;
}

std::optional<std::string> VgpuDriver::TakeTurn(const Booking& booking) {
  const Meta& pod = booking.pod->meta;
  std::deque<Meta>& line = lines_[booking.node];
  if (std::ranges::count(line, pod.uid, &Meta::uid) == 0) line.push_back(pod);
  return line.front().uid == pod.uid && Free(booking.node, pod) ? std::nullopt
                                                                : std::optional(line.front().uid);
}

Task<Step> VgpuDriver::Confirm(Booking& booking, Version flagged) {
  if (!booking.pod->Uses(kHamiBackend)) co_return Step::Done();
  const Result<bool> locked = co_await Lock(booking.node, booking.pod->meta, flagged);
  if (!locked) co_return Step::Retry(locked.error());
  co_return *locked ? Step::Done() : Step::Waiting("the node's lock");
}

void VgpuDriver::Release(const Booking& booking) {
  const std::string& node = booking.node;
  const std::string& uid = booking.pod->meta.uid;
  const auto line = lines_.find(node);
  if (line == lines_.end()) return;
  std::erase_if(line->second, [&uid](const Meta& pod) { return pod.uid == uid; });
  if (line->second.empty()) lines_.erase(line);
  queue_.Add(node);
}

bool VgpuDriver::Free(const std::string& node, const Meta& pod) const {
  const NodeBook* book = context_.ledger.FindNode(node);
  if (book == nullptr || !book->node || !unconsumed_.Find(node).empty()) return false;
  if (book->node->backend == kHamiBackend && book->node->lock && !Names(*book->node->lock, pod)) return false;
  return std::ranges::none_of(book->bookings, [](const Booking* booking) {
    return booking->stage == Stage::kBound && !booking->pod->bound() &&
           IsVgpuPod(*booking->pod);  // Not yet seen.
  });
}

bool VgpuDriver::FirstInLine(const Node& node) const {
  const auto line = lines_.find(node.meta.name);
  return line != lines_.end() && Names(*node.lock, line->second.front());
}

// A lock of an earlier attempt is released and taken anew. That changes the node, and so voids a release that
// someone else decided on before this attempt began.
Task<Result<bool>> VgpuDriver::Lock(std::string node, Meta pod, Version flagged) {
  Result<> written;
  for (int tries = 0; tries < 5; ++tries) {
    const NodePtr seen = context_.caches.nodes.Find(node);
    if (!seen || (seen->lock && !Names(*seen->lock, pod))) co_return false;
    // If the pod has been written to since, the lock may be that of a later attempt, by a later leader.
    if (seen->lock) {
      if (Result<> read = co_await context_.caches.pods.Fetch(pod.ns, pod.name); !read) co_return Fail(read);
      if (const PodPtr current = context_.Current(pod); !current || current->meta.version != flagged)
        co_return false;
    }
    written = co_await WriteLock(
        seen, seen->lock ? std::nullopt : std::optional(FormatLock(context_.loop.WallNow(), pod)));
    if (written && !seen->lock) co_return true;
  }
  co_return Fail("{}", written ? "the node lock keeps changing" : written.error());
}

Task<Result<>> VgpuDriver::WriteLock(NodePtr node, std::optional<std::string> value) {
  const Written reply = co_await context_.caches.nodes.Patch(
      MetadataPatch::IfUnchanged(node->meta).Annotate(keys::kHamiLock, std::move(value)));
  co_return reply.Outcome("writing the lock of node");
}

void VgpuDriver::Describe(const Booking& booking, const BindRequest&, Annotations& annotations) const {
  const Sharing& sharing = *booking.pod->sharing;
  const keys::VgpuDialect& names = DialectOf(sharing.request.backend);
  annotations.emplace(keys::kDevices, Join(DevicesOf(booking), ","));
  annotations.emplace(names.node, booking.node);
  annotations.emplace(names.phase, "allocating");
  for (const keys::Key key : {names.time, names.bind_time})
    annotations.emplace(key, std::to_string(context_.loop.WallNow().time_since_epoch() / 1s));
  for (const keys::Key key : {names.assigned, names.work_list})
    annotations.emplace(key, FormatDeviceList(booking.grants, sharing, context_.settings));
  if (!sharing.request.isolated()) return;
  annotations.emplace(keys::kHamiInstances, FormatMigAllocations(booking.grants));
  annotations.emplace(keys::kGrants, Dump(GrantsJson(booking.grants)));
}

Task<Reconciled> VgpuDriver::Reconcile(std::string node) {
  for (const PodPtr& pod : unconsumed_.Find(node)) {
    if (AwaitsAllocate(*pod)) continue;
    if (Result<> cleared = co_await ClearWorkList(pod); !cleared) co_return Fail(cleared);
  }
  if (const NodePtr seen = context_.caches.nodes.Find(node); seen && seen->lock) {
    if (Result<> released = co_await ReleaseIfDead(seen); !released) co_return Fail(released);
  }
  if (const auto line = lines_.find(node); line != lines_.end() && Free(node, line->second.front()))
    wake_(line->second.front().Key());
  const NodePtr seen = context_.caches.nodes.Find(node);
  co_return seen && seen->lock ? Next::After(2s) : Next::OnChange();
}

// Left alone, it would capture the next pod's Allocate.
Task<Result<>> VgpuDriver::ClearWorkList(PodPtr pod) {
  const keys::VgpuDialect& names = DialectOf(pod->sharing->request.backend);
  MetadataPatch patch = MetadataPatch::For(pod->meta).Annotate(names.work_list, "");
  if (pod->finished()) patch.Annotate(names.phase, "failed");
  if (pod->Uses(kVolcanoBackend))
    patch.Annotate(names.time, std::to_string(std::numeric_limits<std::uint64_t>::max()));
  co_return (co_await context_.caches.pods.Patch(patch)).Outcome("clearing the work list of pod");
}

// The node is read before its holder, and the release is conditional on that read. So only the lock that was
// judged can be released.
Task<Result<>> VgpuDriver::ReleaseIfDead(NodePtr node) {
  const NodeLock& lock = *node->lock;
  const bool expired = context_.loop.WallNow() - lock.taken > kForeignLockExpiry;
  if (lock.pod.empty()) co_return expired ? co_await WriteLock(node, std::nullopt) : Result<>();

  const auto holder = [&] { return context_.caches.pods.Find(KeyOf(lock.ns, lock.pod)); };
  const auto alive = [&] { return FirstInLine(*node) || (holder() && AwaitsAllocate(*holder())); };
  if (alive()) co_return Result<>();
  if (Result<> read = co_await context_.caches.pods.Fetch(lock.ns, lock.pod); !read || alive())
    co_return read;
  if (const PodPtr pod = holder(); pod && pod->bindable()) {
    const bool ours = pod->has_attempt || pod->scheduling || (pod->sharing && pod->sharing->wired);
    if (!ours && !expired) co_return Result<>();  // HAMi's own scheduler is binding it.
    if (Result<> fenced = co_await Fence(context_.caches.pods, pod->meta); !fenced || alive())
      co_return fenced;
  }
  co_return co_await WriteLock(node, std::nullopt);
}

}  // namespace allot
