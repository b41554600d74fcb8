#include "reconcilers/status/queue_counters.h"

#include <algorithm>

#include "reconcilers/eviction/causes.h"

namespace allot {
namespace {

constexpr Metric kPodWaitSeconds{"allot_pod_wait_seconds",
                                 "Time from a pod's creation to its binding, by queue.", /*long_waits=*/true};

}  // namespace

QueueCounters::QueueCounters(Context& context)
    : context_(context),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (after && after->scheduling && after->bound()) Observe(before.get(), *after);
      })) {}

void QueueCounters::Observe(const Pod* before, const Pod& bound) {
  const std::string& queue = bound.scheduling->queue;
  if (declared_.insert(queue).second) {
    for (const char* cause : kEvictionCauses)
      context_.metrics.Declare(kQueueEvictions, {{"queue", queue}, {"cause", cause}});
  }
  if (before == nullptr || before->bound()) return;
  // Both times are the API server's, so neither our clock nor a late watch comes into it.
  const std::chrono::duration<double> waited = bound.started - bound.meta.created;
  context_.metrics.ObserveSeconds(kPodWaitSeconds, {{"queue", queue}}, std::max(waited.count(), 0.0));
}

}  // namespace allot
