#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "operator/explain/notices.h"
#include "operator/runtime/kube/api.h"

namespace allot::inspect {

// What one user can see: a whole cluster, from which the answers are worked out; or the pods of one
// namespace, and what the operator has told that namespace.
class Sight {
 public:
  explicit Sight(std::unique_ptr<Snapshot> snapshot) : snapshot_(std::move(snapshot)) {}
  // Takes the right to list the namespace's pods, and for most answers its events. `settings` must outlive
  // it.
  static Task<Result<Sight>> OfNamespace(Api& api, const Settings& settings, std::string ns);

  // Within one namespace it has only that one's pods.
  [[nodiscard]] Snapshot& snapshot() const { return *snapshot_; }
  // Empty for a whole cluster.
  [[nodiscard]] const std::string& ns() const { return ns_; }

  [[nodiscard]] Result<std::vector<GpuRow>> Gpus();
  [[nodiscard]] Result<std::vector<QueueRow>> Queues();
  // `readings` count only for a whole cluster.
  [[nodiscard]] Result<std::vector<TopRow>> Top(Readings readings);
  // Only within one namespace.
  [[nodiscard]] Result<StoredUsage> Usage();
  [[nodiscard]] std::vector<Explanation> Why(std::span<const SeenPodPtr> pods, Depth depth);

  // The answers so far lack a pod so new that the operator is likely to tell of it in a moment.
  [[nodiscard]] bool lags() const { return lags_; }
  // What the user should know about the answers so far.
  [[nodiscard]] const std::vector<std::string>& remarks() const { return remarks_; }

 private:
  // Its data is empty if the operator has told nothing.
  [[nodiscard]] Result<Notice> Told(std::string_view topic);
  [[nodiscard]] Explanation WhyAsTold(const SeenPod& seen,
                                      const std::map<std::string, const Notice*>& by_likeness);
  [[nodiscard]] bool IsNew(const Pod& pod) const;

  std::unique_ptr<Snapshot> snapshot_;
  std::string ns_;
  PodsByUid pods_;
  std::map<std::string, Notice> notices_;  // By the event's name.
  std::string unheard_;                    // Why the events could not be read.
  bool lags_ = false;
  std::vector<std::string> remarks_;
};

// Whether the server refuses this user that collection or object.
Task<bool> IsForbidden(Api& api, std::string path);

}  // namespace allot::inspect
