#include "reconcilers/bindrequest/receipts.h"

#include "crds/bind_request_codec.h"

namespace allot {
namespace {

// Well within P3's 30 s.
constexpr Duration kLongestDeferral = 10s;
// Without a bind. On a loaded API server they come in waves, and a lull must outlast an attempt too.
constexpr Duration kLull = 150ms;

}  // namespace

Receipts::Receipts(Context& context, std::function<void(const std::string&)> hand_back)
    : context_(context),
      hand_back_(std::move(hand_back)),
      turns_(context.loop, Api::kCallsAtOnce),
      scope_(context.loop) {}

void Receipts::Add(BindRequestPtr request, const Pod& pod, std::string announcement) {
  unwritten_.insert(request->meta.uid);
  Receipt receipt{std::move(request), pod.meta, std::move(announcement),
                  context_.loop.Now() + kLongestDeferral};
  // Whoever else writes BindRequests may be waiting for the answer.
  if (!pod.scheduling) return scope_.Spawn(Write(std::move(receipt), nullptr));
  MakeWay();
  waiting_.push_back(std::move(receipt));
  if (waiting_.size() == 1) scope_.Spawn(Drain());
}

void Receipts::MakeWay() { lull_ = context_.loop.Now() + kLull + attempt_time_; }

Task<> Receipts::Drain() {
  while (!waiting_.empty()) {
    Semaphore::Permit turn = co_await turns_.Acquire();
    const auto wait = [this] { return std::min(waiting_.front().due, lull_) - context_.loop.Now(); };
    while (wait() > 0s) co_await Sleep(context_.loop, std::min(wait(), kLull));
    scope_.Spawn(Write(std::move(waiting_.front()), std::move(turn)));
    waiting_.pop_front();
  }
}

Task<> Receipts::Write(Receipt receipt, Semaphore::Permit turn) {
  const BindRequest& request = *receipt.request;
  if (!receipt.announcement.empty())
    context_.events.Normal("Pod", receipt.pod, "GPUShared", receipt.announcement);
  const Written reply =
      co_await context_.caches.requests.Patch(request.meta, BindStatusJson(request, {}), "/status");
  turn.reset();
  unwritten_.erase(request.meta.uid);
  // A request goes with its pod, which may have ended by now.
  if (reply.ok() || reply.absent()) context_.metrics.Count(kBinds, {{"result", "succeeded"}});
  if (!reply.ok()) hand_back_(request.PodKey());
}

}  // namespace allot
