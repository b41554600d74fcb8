#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "operator/base/meta.h"
#include "operator/base/quantity.h"
#include "operator/model/labels.h"

namespace allot {

// By resource: "gpu" and "gpu/<canonical model>" in millionths of a GPU, "cpu" in thousandths of a core,
// "memory" in bytes.
using Amounts = std::map<std::string, std::int64_t, std::less<>>;

[[nodiscard]] inline std::int64_t AmountOf(const Amounts& amounts, std::string_view resource) {
  const auto found = amounts.find(resource);
  return found == amounts.end() ? 0 : found->second;
}

[[nodiscard]] inline Scale ScaleOf(std::string_view resource) {
  return resource == "memory" ? Scale::kUnits : resource == "cpu" ? Scale::kThousandths : Scale::kMillionths;
}

// As its quantity.
[[nodiscard]] inline std::string FormatAmount(std::string_view resource, std::int64_t amount) {
  return resource == "memory" ? FormatBytes(amount) : FormatDecimal(amount, ScaleOf(resource));
}

// Pods that name no queue are in this one, whether or not it exists.
inline constexpr std::string_view kDefaultQueue = "default";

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

  [[nodiscard]] bool HasSameSpec(const Queue& other) const {
    const auto spec = [](const Queue& q) {
      return std::tie(q.quota, q.limit, q.weight, q.parent, q.reclaimable, q.min_runtime, q.namespaces);
    };
    return spec(*this) == spec(other);
  }
};

// A PodGroup object or a workload, reduced to what it says about a gang.
struct GangSpec {
  Meta meta;
  std::string key;  // "<kind>/<namespace>/<name>"
  int min_member = 0;
};

struct DisruptionBudget {
  Meta meta;
  std::optional<Selector> selector;  // None selects no pod.
  std::int64_t allowed = 0;
};

using QueuePtr = std::shared_ptr<const Queue>;
using GangSpecPtr = std::shared_ptr<const GangSpec>;
using DisruptionBudgetPtr = std::shared_ptr<const DisruptionBudget>;

}  // namespace allot
