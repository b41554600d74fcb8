#pragma once

#include <map>
#include <optional>
#include <shared_mutex>
#include <string>

#include "crds/codecs.h"
#include "operator/runtime/http_server.h"
#include "webhooks/admission/json_patch.h"

namespace allot {

// Answers AdmissionReviews. Thread-safe, with no side effects and no need for the ledger, so every replica
// serves it from the server's own threads. What must hold while Allot is down is guarded by policies in
// config/.
class Admission {
 public:
  explicit Admission(const Settings& settings) : settings_(settings) {}

  // `path` is /mutate-pod, /mutate-bindrequest, /validate-queue or /warn. With `may_defer`, a pod whose
  // namespace is not known yet gets no answer: the namespace may name another backend, so ask again shortly.
  [[nodiscard]] std::optional<HttpResponse> Review(std::string_view path, std::string_view body,
                                                   bool may_defer = false) const;

  void SetNamespace(const std::string& name, std::optional<std::string> backend);
  void SetQueue(const std::string& name, QueuePtr queue);

 private:
  struct Decision {
    JsonPatch patch;
    std::vector<std::string> warnings;
  };

  [[nodiscard]] Result<Decision> MutatePod(JsonView request, std::string_view namespace_backend) const;
  [[nodiscard]] static Result<Decision> MutateBindRequest(JsonView object);
  [[nodiscard]] Result<Decision> ValidateQueueObject(JsonView object) const;
  [[nodiscard]] std::optional<std::string> BackendOf(std::string_view ns) const;
  [[nodiscard]] static std::string ReviewJson(JsonView request, const Result<Decision>& decision);

  const Settings& settings_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, std::string, std::less<>> namespaces_;
  std::map<std::string, QueuePtr, std::less<>> queues_;
};

}  // namespace allot
