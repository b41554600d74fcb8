#include "reconcilers/leader.h"

#include "operator/base/log.h"
#include "reconcilers/fence.h"

namespace allot {

Task<> TakeOver(Services services) {
  Caches& caches = services.caches;
  Loop& loop = services.api.loop();
  co_await caches.pods.Refresh();
  std::vector<Meta> attempted;
  caches.pods.ForEach([&attempted](const PodPtr& pod) {
    if (pod->has_attempt && !pod->bound()) attempted.push_back(pod->meta);
  });
  for (const Meta& pod : attempted) {
    for (int failures = 1;; ++failures) {
      const Result<> fenced = co_await Fence(services.api, caches.pods, pod);
      if (fenced) break;
      log::Warning("cannot take over yet", {{"error", fenced.error()}});
      co_await Sleep(loop, Backoff(loop, failures, 50ms, 2s));
    }
  }
  while (!caches.Synced()) co_await Sleep(loop, 20ms);
}

Leader::Leader(const Services& services) : context(services) {
  if (services.settings.autoscaling.enabled) placeholders.emplace(context);
}

}  // namespace allot
