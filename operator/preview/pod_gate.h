#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "operator/explain/snapshot.h"
#include "operator/inspect/saved_objects.h"
#include "operator/runtime/async/loop.h"
#include "webhooks/admission/admission.h"
#include "webhooks/admission/outlook.h"

namespace allot::inspect {

// All that stands between a pod's maker and the scheduler: the API server's defaults, Allot's own webhook,
// and the terms of a scheduler that it replaces.
class PodGate {
 public:
  // `objects` are those of `cluster`, and `snapshot` was made of them.
  PodGate(Loop& loop, const SavedObjects& cluster, const Objects& objects, Snapshot& snapshot);

  // Each pod as it would be stored, or why it would be refused. They come together, so each sees the room
  // that those before it are likely to take. `workload` is empty for the replacements of pods that were.
  [[nodiscard]] std::vector<Result<std::string>> Admit(std::span<const std::string> pods, JsonView workload);
  // For any object: what the webhooks would refuse or remark on, if it were applied.
  [[nodiscard]] Result<> Review(const SavedObjects::Object& object);

  // What kubectl would have printed since the last call.
  [[nodiscard]] std::set<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }

 private:
  [[nodiscard]] Result<std::string> AdmitOne(const std::string& pod, JsonView workload,
                                             std::optional<Outlook>& outlook);
  // The JSON patch, or empty.
  [[nodiscard]] Result<std::string> Ask(std::string_view path, JsonView object,
                                        std::optional<Outlook>& outlook);
  [[nodiscard]] bool ReachesWebhook(const PodView& pod) const;
  // A merge patch, or empty if the pod needs no terms or must wait for them.
  [[nodiscard]] std::string AdoptionOf(JsonView pod, JsonView written, JsonView workload) const;

  Loop& loop_;
  const SavedObjects& cluster_;
  Snapshot& snapshot_;
  Admission admission_;
  std::set<std::string> warnings_;
  int serial_ = 0;
};

}  // namespace allot::inspect
