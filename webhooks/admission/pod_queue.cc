#include "webhooks/admission/pod_queue.h"

#include "operator/base/text.h"
#include "webhooks/admission/known_queues.h"

namespace allot {
namespace {

struct QueueNaming {
  std::string_view key;
  std::string_view queue;
};

// In the order of ReadQueueName, so the first counts.
std::vector<QueueNaming> QueuesNamedBy(const PodView& pod) {
  std::vector<QueueNaming> named;
  for (const auto& [map, key] : {std::pair<JsonView, keys::Key>(pod.labels, keys::kQueue),
                                 {pod.labels, "kai.scheduler/queue"},
                                 {pod.annotations, "scheduling.volcano.sh/queue-name"},
                                 {pod.labels, "volcano.sh/queue-name"}}) {
    const std::string_view queue = Trim(map[key].View());
    // Volcano's controllers write that for a job that names none.
    const bool filled_in = queue == kDefaultQueue && key.ends_with("volcano.sh/queue-name");
    if (!queue.empty() && !filled_in) named.push_back({key, queue});
  }
  return named;
}

// As the policy allot-teams spells it.
std::string DefaultsStampOf(const Surroundings& surroundings) {
  const PodDefaults& defaults = surroundings.defaults;
  std::string stamp = "queue=" + surroundings.queue.name;
  for (const auto& [name, value] : {std::pair("backend", &defaults.backend),
                                    {"enforce", &defaults.enforce},
                                    {"idle-timeout", &defaults.idle_timeout},
                                    {"isolation", &defaults.isolation}}) {
    if (!value->empty()) stamp += fmt::format(",{}={}", name, *value);
  }
  return stamp;
}

Result<> KeepToNamespace(const PodView& pod, std::span<const QueueNaming> named,
                         const Surroundings& surroundings, Admitted& admitted) {
  const std::string& given = surroundings.queue.name;
  if (!IsLabelName(given))
    return Fail("{} on the namespace is {}: it must be the name of one queue", keys::kQueue, Quote(given));
  const std::string_view queue = named.empty() ? given : named.front().queue;
  if (queue != given && !(surroundings.queues != nullptr && surroundings.queues->IsWithin(queue, given))) {
    return Fail(
        "{} is {}: this namespace's pods are in queue {}, or one below it; remove it, or name such a queue",
        named.front().key, Quote(queue), given);
  }
  const std::string& backend = surroundings.defaults.backend;
  if (const JsonView own = pod.annotations[keys::kBackend];
      own && !backend.empty() && backend != "auto" && Trim(own.View()) != backend) {
    return Fail("{} is {}, but this namespace's backend is {}: remove the annotation", keys::kBackend,
                Quote(own.View()), Quote(backend));
  }
  admitted.queue = queue;
  admitted.inherited[kDefaultsStamp] = DefaultsStampOf(surroundings);
  return {};
}

}  // namespace

Result<> ApplyQueue(const PodView& pod, std::string_view ns, const Surroundings& surroundings,
                    Admitted& admitted) {
  const std::vector<QueueNaming> named = QueuesNamedBy(pod);
  if (!surroundings.queue.name.empty()) {
    if (Result<> kept = KeepToNamespace(pod, named, surroundings, admitted); !kept) return kept;
  }
  for (const QueueNaming& other : named) {
    if (other.queue == named.front().queue) continue;
    admitted.warnings.push_back(fmt::format("{} is {} and {} is {}: only the first counts", named.front().key,
                                            Quote(named.front().queue), other.key, Quote(other.queue)));
  }
  std::string_view queue = named.empty() ? admitted.queue : named.front().queue;
  if (queue.empty() && !admitted.under_kueue && admitted.replaced == nullptr) queue = kDefaultQueue;
  if (queue.empty() || surroundings.queues == nullptr) return {};
  if (const std::optional<std::string> objection = surroundings.queues->Objection(queue, ns)) {
    admitted.warnings.push_back(admitted.queue.empty()
                                    ? fmt::format("{} (the pod waits, and its label {} can be set meanwhile)",
                                                  *objection, keys::kQueue)
                                    : *objection + " (the pod waits)");
  }
  return {};
}

}  // namespace allot
