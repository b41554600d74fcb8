#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>

#include "operator/codec/reads.h"
#include "webhooks/admission/known_queues.h"
#include "webhooks/admission/pod_rules.h"
#include "webhooks/admission/review.h"

namespace allot {

class Outlook;

// Answers AdmissionReviews. Thread-safe, with no side effects and no need for the ledger, so every replica
// serves it from the server's own threads. What must hold while Allot is down is guarded by policies in
// config/.
class Admission {
 public:
  explicit Admission(const Settings& settings)
      : settings_(settings), injection_(settings.InjectionUnder({})) {}

  // `path` is /mutate-pod, /reapply, /mutate-bindrequest, /validate-queue or /warn. With `may_defer`,
  // a pod whose namespace is not known yet gets no answer: the namespace may have defaults, so ask
  // again shortly. Nor does one whose form depends on where there is room, until it is asked with `outlook`,
  // on that one's loop.
  [[nodiscard]] std::optional<HttpResponse> Review(std::string_view path, std::string_view body,
                                                   bool may_defer = false, Outlook* outlook = nullptr) const;

  void SetNamespace(const Namespace& ns, bool exists = true);
  void SetLocalQueue(const Meta& queue, bool exists);
  void SetQueue(const std::string& name, QueuePtr queue);
  // Those that pods may name, of whichever source.
  [[nodiscard]] KnownQueues& known_queues() { return known_queues_; }
  void SetWholeGpusByDra(bool served) { whole_gpus_by_dra_ = served; }
  void SetCrowded(bool crowded) { crowded_ = crowded; }
  // What the GPU Operator's ClusterPolicy calls for, if there is one.
  void SetOperatorInjection(std::optional<Injection> injection) {
    injection_ = settings_.InjectionUnder(injection);
  }

 private:
  [[nodiscard]] static Result<Approval> MutateBindRequest(JsonView object);
  [[nodiscard]] Result<Approval> ValidateQueueObject(JsonView object) const;
  [[nodiscard]] Approval Warn(JsonView request) const;
  // Nothing if the namespace is not known, and that is reason to wait.
  [[nodiscard]] std::optional<Surroundings> SurroundingsIn(std::string_view ns, bool may_defer) const;

  const Settings& settings_;
  std::atomic<Injection> injection_;
  std::atomic<bool> whole_gpus_by_dra_ = false;
  std::atomic<bool> crowded_ = false;
  mutable std::shared_mutex mutex_;
  std::map<std::string, Surroundings, std::less<>> namespaces_;
  std::set<std::pair<std::string, std::string>> local_queues_;  // Namespace and name.
  std::map<std::string, QueuePtr, std::less<>> queues_;
  KnownQueues known_queues_;
};

}  // namespace allot
