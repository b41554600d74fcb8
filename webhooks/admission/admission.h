#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <shared_mutex>
#include <string>

#include "operator/codec/reads.h"
#include "webhooks/admission/review.h"

namespace allot {

// Answers AdmissionReviews. Thread-safe, with no side effects and no need for the ledger, so every replica
// serves it from the server's own threads. What must hold while Allot is down is guarded by policies in
// config/.
class Admission {
 public:
  explicit Admission(const Settings& settings)
      : settings_(settings), injection_(settings.InjectionUnder({})) {}

  // `path` is /mutate-pod, /keep-toleration, /mutate-bindrequest, /validate-queue or /warn. With `may_defer`,
  // a pod whose namespace is not known yet gets no answer: the namespace may name another backend, so ask
  // again shortly.
  [[nodiscard]] std::optional<HttpResponse> Review(std::string_view path, std::string_view body,
                                                   bool may_defer = false) const;

  void SetNamespace(const std::string& name, std::optional<std::string> backend);
  void SetQueue(const std::string& name, QueuePtr queue);
  // What the GPU Operator's ClusterPolicy calls for, if there is one.
  void SetOperatorInjection(std::optional<Injection> injection) {
    injection_ = settings_.InjectionUnder(injection);
  }

 private:
  [[nodiscard]] Result<Approval> MutatePod(JsonView request, std::string_view namespace_backend) const;
  [[nodiscard]] static Result<Approval> MutateBindRequest(JsonView object);
  [[nodiscard]] Result<Approval> ValidateQueueObject(JsonView object) const;
  [[nodiscard]] std::optional<std::string> BackendOf(std::string_view ns) const;

  const Settings& settings_;
  std::atomic<Injection> injection_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, std::string, std::less<>> namespaces_;
  std::map<std::string, QueuePtr, std::less<>> queues_;
};

}  // namespace allot
