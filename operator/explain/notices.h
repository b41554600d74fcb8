#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "operator/codec/usage_codec.h"
#include "operator/explain/explain.h"
#include "operator/explain/queue_list.h"
#include "operator/explain/top_list.h"

// What the operator tells a namespace about itself, as Events there: whoever may read a namespace's pods may
// read its events, so RBAC guards these answers and no new right is needed. The message is for people. An
// annotation has the whole answer, for the commands.
namespace allot::inspect {

inline constexpr std::string_view kTopicLabel = "allot.gpu/answers";
inline constexpr std::string_view kWhyTopic = "why";
inline constexpr std::string_view kGpusTopic = "gpus";  // And queues.
inline constexpr std::string_view kTopTopic = "top";
inline constexpr std::string_view kUsageTopic = "usage";

struct Notice {
  std::string_view topic;
  Meta about;  // A pod; or a namespace, which is then both `ns` and `name`.
  std::string reason;
  std::string message;
  std::string data;      // JSON.
  bool complete = true;  // Else some is left out, as annotations hold 256 KiB.
  WallTime as_of;

  // Fixed, so that a later notice takes the place of this one.
  [[nodiscard]] std::string EventName() const;
};

// Serves as a merge patch too, if `count` is above one.
[[nodiscard]] std::string EventJson(const Notice& notice, int count, WallTime now);
// Without its topic, reason and message.
[[nodiscard]] Notice ReadNotice(JsonView event);

using PodsByUid = std::map<std::string, PodPtr, std::less<>>;

// The callers leave other namespaces' pods out. The readers leave out those that are not among `pods`.
[[nodiscard]] Notice WhyNotice(const Meta& pod, const Explanation& explanation);
[[nodiscard]] Explanation ReadExplanation(const Notice& notice);

[[nodiscard]] Notice GpusNotice(const std::string& ns, std::span<const GpuRow> gpus,
                                std::span<const QueueRow> queues);
[[nodiscard]] std::vector<GpuRow> ReadGpus(const Notice& notice, const PodsByUid& pods);
[[nodiscard]] std::vector<QueueRow> ReadQueues(const Notice& notice);

// Each row must have a reading.
[[nodiscard]] Notice TopNotice(const std::string& ns, std::span<const TopRow> rows);
[[nodiscard]] std::vector<TopRow> ReadTop(const Notice& notice, const PodsByUid& pods);

[[nodiscard]] Notice UsageNotice(const std::string& ns, Timesheet sheet);
[[nodiscard]] Result<StoredUsage> ReadUsage(const Notice& notice);

}  // namespace allot::inspect
