#include "reconcilers/scheduling/pacer.h"

#include "operator/base/json_value.h"
#include "operator/placement/decide.h"
#include "operator/placement/place.h"

namespace allot {
namespace {

constexpr std::size_t kPodsPerCall = 4;
// It does not try a pod whose claim is missing, and our watch may be late.
constexpr Duration kHearingPatience = 1s;

bool IsPaced(const PodPtr& pod) { return pod && pod->paced && pod->alive(); }

}  // namespace

Pacer::Pacer(Context& context)
    : context_(context),
      queue_(context.loop, "pace", 8, [this](std::string key) { return Reconcile(std::move(key)); }),
      scope_(context.loop),
      subscription_(context.caches.pods.Subscribe(std::bind_front(&Pacer::Observe, this))) {}

void Pacer::Observe(const PodPtr& before, const PodPtr& after) {
  if (IsPaced(before)) Leave(*before);
  if (IsPaced(after)) queue_.Add(after->meta.Key());
  const bool answered = !after || after->refused || after->bound();
  if (answered && !called_.empty() && called_.erase(Latest(before, after).meta.Key()) > 0) CallNext();
}

Task<Reconciled> Pacer::Reconcile(std::string key) {
  const PodPtr pod = context_.caches.pods.Find(key);
  if (!IsPaced(pod)) co_return Next::OnChange();
  if (!called_.contains(key) && pod->scheduling && !Fits(pod)) {
    lines_[pod->scheduling->queue].insert(RankOf(*pod));
    CallNext();
    co_return Next::OnChange();
  }
  const Written reply = co_await context_.caches.pods.Patch(
      pod->meta, Dump({{"metadata", Preconditions(pod->meta.uid, pod->meta.version)},
                       {"spec", {{"schedulingGates", nullptr}}}}));
  if (reply.conflict() || reply.absent()) co_return Next::After(0s);
  co_return reply.Outcome("lifting the gate of pod").map(Next::OnChange);
}

bool Pacer::Fits(const PodPtr& pod) {
  const Cluster& cluster = context_.cluster;
  return QueueObstacle(cluster, *pod) == Reason::kFits &&
         PlacePod(cluster, {pod, cluster.ReachOf(*pod).nodes}, context_.packer);
}

Pacer::Rank Pacer::RankOf(const Pod& pod) {
  return {-std::int64_t{pod.priority}, pod.meta.created, pod.meta.Key()};
}

void Pacer::Leave(const Pod& pod) {
  const auto line = pod.scheduling ? lines_.find(pod.scheduling->queue) : lines_.end();
  if (line != lines_.end() && line->second.erase(RankOf(pod)) > 0 && line->second.empty()) lines_.erase(line);
}

// kube-scheduler takes the oldest pod first. Unless its queue runs dry between two calls, a younger pod never
// gets a turn.
void Pacer::CallNext() {
  if (!called_.empty()) return;
  while (called_.size() < kPodsPerCall && !lines_.empty()) {
    auto line = lines_.upper_bound(last_queue_);
    if (line == lines_.end()) line = lines_.begin();
    last_queue_ = line->first;
    const std::string key = std::get<std::string>(line->second.extract(line->second.begin()).value());
    if (line->second.empty()) lines_.erase(line);
    called_.insert(key);
    queue_.Add(key);
    scope_.Post(
        [this, key] {
          if (called_.erase(key) > 0) CallNext();
        },
        kHearingPatience);
  }
}

}  // namespace allot
