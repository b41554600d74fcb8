#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/meta.h"
#include "operator/model/request.h"

namespace allot {

struct BindRequest {
  enum class State { kPending, kSucceeded, kFailed };
  struct ClaimAllocation {
    std::string entry;
    std::string allocation;  // JSON, passed on unread.
  };

  Meta meta;
  std::string pod_name;
  std::string pod_uid;  // From the owner reference; a hand-written request may have none.
  std::string node;
  std::string type;  // Regular, Fraction or MigInstance.
  std::string portion;
  std::vector<std::string> groups;
  std::vector<Grant> grants;  // vGPU devices. If there are none, the binder chooses.
  std::optional<int> backoff_limit;

  // From KAI's scheduler. JSON, passed on unread.
  std::vector<ClaimAllocation> claims;
  std::string extended_claim;
  std::string numa_zones;

  State state = State::kPending;
  std::string reason;
  int failed_attempts = 0;

  [[nodiscard]] std::string PodKey() const { return KeyOf(meta.ns, pod_name); }
  // Still to be bound. Failed is final only once the backoff limit, if there is one, is used up.
  [[nodiscard]] bool open() const {
    if (meta.deleting || state == State::kSucceeded) return false;
    return state == State::kPending || failed_attempts < backoff_limit.value_or(0);
  }
};

using BindRequestPtr = std::shared_ptr<const BindRequest>;

}  // namespace allot
