#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "operator/base/meta.h"
#include "operator/base/quantity.h"
#include "operator/model/labels.h"
#include "operator/model/origin.h"
#include "operator/model/topology.h"

namespace allot {

// By resource: "gpu" and "gpu/<canonical model>" in millionths of a GPU, "cpu" in thousandths of a core,
// "memory" in bytes.
using Amounts = std::map<std::string, std::int64_t, std::less<>>;

// Further keys, which only a namespace's quota and Volcano's queues have: GPUs in millionths, their memory in
// MiB, and their cores in percent of one GPU's.
inline constexpr std::string_view kGpuCount = "GPUs";
inline constexpr std::string_view kGpuMib = "MiB of GPU memory";
inline constexpr std::string_view kGpuCores = "percent of GPU cores";

[[nodiscard]] inline std::int64_t AmountOf(const Amounts& amounts, std::string_view resource) {
  const auto found = amounts.find(resource);
  return found == amounts.end() ? 0 : found->second;
}

[[nodiscard]] inline Scale ScaleOf(std::string_view resource) {
  if (resource == "memory" || resource == kGpuMib || resource == kGpuCores) return Scale::kUnits;
  return resource == "cpu" ? Scale::kThousandths : Scale::kMillionths;
}

// As its quantity.
[[nodiscard]] inline std::string FormatAmount(std::string_view resource, std::int64_t amount) {
  return resource == "memory" ? FormatBytes(amount) : FormatDecimal(amount, ScaleOf(resource));
}

// Pods that name no queue are in this one, whether or not it exists.
inline constexpr std::string_view kDefaultQueue = "default";
// But for those that Kueue admits, which have passed its quota instead.
inline constexpr std::string_view kKueueQueue = "kueue";
// The parent of Volcano's queues, which need not exist either.
inline constexpr std::string_view kVolcanoRoot = "root";

struct QueueStatus {
  Amounts used;
  Amounts borrowed;
  Amounts fair_share;
  std::int64_t pending = 0;
  std::string message;
  bool operator==(const QueueStatus&) const = default;
};

struct Queue {
  Meta meta;
  Amounts quota;
  Amounts limit;
  std::int64_t weight = 1;
  std::string parent;
  bool reclaimable = true;
  Duration min_runtime{};
  std::vector<std::string> namespaces;  // Empty for all.
  std::optional<QueueStatus> status;
  Origin origin = Origin::kAllot;
  bool closed = false;         // To pods that are not yet bound.
  std::string foreign_status;  // As JSON, in the place of `status`.

  [[nodiscard]] bool HasSameSpec(const Queue& other) const {
    const auto spec = [](const Queue& q) {
      return std::tie(q.quota, q.limit, q.weight, q.parent, q.reclaimable, q.min_runtime, q.namespaces,
                      q.closed);
    };
    return spec(*this) == spec(other);
  }
};

struct DisruptionBudget {
  Meta meta;
  std::optional<Selector> selector;  // None selects no pod.
  std::int64_t allowed = 0;
  bool absolute = false;  // It allows no disruption, however many of its pods are healthy.
};

// What a ResourceQuota says about GPUs.
struct NamespaceQuota {
  Meta meta;
  Amounts hard;
  Selector scopes;  // Over Scheduling::scopes.
};

// What a namespace sets for its pods, unchecked. Empty where it sets nothing.
struct PodDefaults {
  std::string backend;
  std::string enforce;
  std::string idle_timeout;
  std::string isolation;
  Topology topology;
};

// The queue that a namespace gives its pods, by label or else by annotation. It is unchecked.
struct NamespaceQueue {
  std::string name;  // Empty if it gives none.
  // Webhooks can select a namespace only by label, so only then do all its GPU pods come to admission.
  bool labelled = false;
};

struct Namespace {
  Meta meta;
  Labels labels;
  PodDefaults defaults;
  std::string volcano_queue;
  NamespaceQueue queue;
};

// One of Kueue's. Its namespace is all that matters.
struct LocalQueue {
  Meta meta;
};

using QueuePtr = std::shared_ptr<const Queue>;
using NamespaceQuotaPtr = std::shared_ptr<const NamespaceQuota>;
using NamespacePtr = std::shared_ptr<const Namespace>;
using DisruptionBudgetPtr = std::shared_ptr<const DisruptionBudget>;

}  // namespace allot
