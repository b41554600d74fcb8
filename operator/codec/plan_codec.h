#pragma once

#include <functional>
#include <optional>

#include "operator/base/json.h"
#include "operator/placement/defrag.h"

// Attempts, eviction plans and orders for moves, as annotations store them.
namespace allot {

// The token makes each attempt differ from the last.
[[nodiscard]] std::string AttemptJson(const Booking& booking, const std::string& token);
// Nothing for a bare token, as release 9886710 wrote.
[[nodiscard]] std::optional<Booking> ReadAttempt(std::string_view json, const PodPtr& pod);

// A plan that is too large for a pod's annotations is stored as its size alone, and a successor plans anew.
[[nodiscard]] std::string PlanJson(const Plan& plan);
// `find` gives the pod with that key and UID, or null. Victims that are gone are left out; a plan that has
// lost a preemptor reads as none.
[[nodiscard]] std::optional<Plan> ReadPlan(
    std::string_view json, const std::function<PodPtr(const std::string&, std::string_view)>& find);

// The moves off one node. The operator removes the annotation once it has made them, or puts a refusal there.
struct Orders {
  WallTime at;
  std::vector<MoveOrder> moves;
  std::string refusal;
};

[[nodiscard]] std::string OrdersJson(std::span<const Victim> moves, WallTime now);
[[nodiscard]] std::string RefusalJson(std::string_view why);
[[nodiscard]] Orders ReadOrders(std::string_view json);

}  // namespace allot
