#include "reconcilers/scheduling/waker.h"

#include "operator/model/keys.h"

namespace allot {
namespace {

constexpr Duration kFirstWake = 15s;
constexpr Duration kQueueGrace = 5s;

}  // namespace

Waker::Waker(Context& context)
    : context_(context),
      queue_(context.loop, "wake", 16, [this](std::string key) { return Write(std::move(key)); }) {
  // From which nodes the last leader turned pods away went with it. The others are in kube-scheduler's queue.
  for (const auto& [uid, pod] : context.cluster.pending()) {
    if (pod->refused) Wake(*pod);
  }
}

void Waker::WakeUnheard(const std::function<bool(const std::string& uid)>& has_asked) {
  const Instant now = context_.loop.Now();
  const auto& pending = context_.cluster.pending();
  const auto is_heard = [&](const std::string& uid) {
    return !pending.contains(uid) || has_asked(uid) || context_.ledger.Find(uid) != nullptr;
  };
  std::erase_if(unheard_, [&](const auto& entry) {
    if (!is_heard(entry.first)) return false;
    const auto& [due, pause] = entry.second;
    if (pause == kFirstWake && due - now < kQueueGrace) queueing_until_ = now + kQueueGrace;
    return true;
  });
  for (const auto& [uid, pod] : pending) {
    if (is_heard(uid)) continue;
    auto& [due, pause] = unheard_.try_emplace(uid, now + kFirstWake, kFirstWake).first->second;
    if (due > now || (!pod->refused && now < queueing_until_)) continue;
    Wake(*pod);
    pause *= 2;
    due = now + pause;
  }
}

Task<Reconciled> Waker::Write(std::string key) {
  const PodPtr pod = context_.caches.pods.Find(key);
  // The name may have passed to another scheduler's pod.
  if (!pod || !pod->bindable() || !pod->scheduling) co_return Next::OnChange();
  // A write now would void the binder's attempt. If that fails, the pod is woken after all.
  if (const Booking* entry = context_.ledger.Find(pod->meta.uid);
      entry != nullptr && entry->stage > Stage::kHeld)
    co_return Next::After(1s);
  const Written reply = co_await context_.caches.pods.Patch(
      MetadataPatch::For(pod->meta).Annotate(keys::kWake, FreshToken(context_.loop)));
  co_return reply.not_found() ? Next::OnChange() : reply.Outcome("waking pod").map(Next::OnChange);
}

}  // namespace allot
