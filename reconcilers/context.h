#pragma once

#include "operator/placement/packing.h"
#include "operator/runtime/http/metrics.h"
#include "operator/runtime/kube/elector.h"
#include "operator/runtime/kube/event_recorder.h"
#include "reconcilers/caches.h"
#include "reconcilers/usage/endings.h"

namespace allot {

// What outlives a term of leadership.
struct Services {
  const Settings& settings;
  Api& api;
  Caches& caches;
  Elector& elector;
  Metrics& metrics;
  const Endings& endings;

  [[nodiscard]] Injection injection() const { return settings.InjectionUnder(caches.OperatorInjection()); }
};

// What the reconcilers of one term share. The cluster subscribes to the caches first, so by the time a
// reconciler hears of a change the ledger already has it. Pointers into the ledger do not survive an await.
struct Context : Services {
  explicit Context(const Services& services);

  // The pod as the cache has it now, unless it is gone or has been replaced by another of that name.
  [[nodiscard]] PodPtr Current(const Meta& pod) const;

  Loop& loop;
  Cluster cluster;
  Ledger& ledger = cluster.ledger;
  Packer packer;
  EventRecorder events;
  std::vector<Subscription> feeds;
  // Open ones only.
  Index<BindRequest> requests_by_pod;  // By the pod's key.
  Index<BindRequest> requests_by_group;
};

// Whichever of a change's two sides exists, the newer first.
template <typename T>
const T& Latest(const std::shared_ptr<const T>& before, const std::shared_ptr<const T>& after) {
  return after ? *after : *before;
}

}  // namespace allot
