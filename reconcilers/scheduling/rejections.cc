#include "reconcilers/scheduling/rejections.h"

namespace allot {

Rejections::Rejections(Context& context)
    : backoff_(context, &NodeBook::refuses_pods, 1min),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        // A pod that had been running was rejected by a reboot, which says nothing about new ones.
        if (!before || !after || !after->scheduling || before->phase != Phase::kPending) return;
        if (after->rejected) backoff_.Fail(after->node);
        if (after->phase == Phase::kRunning) backoff_.Succeed(after->node);
      })) {}

}  // namespace allot
