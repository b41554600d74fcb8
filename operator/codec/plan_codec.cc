#include "operator/codec/plan_codec.h"

#include "operator/backends/grants.h"
#include "operator/placement/judge.h"

namespace allot {

std::string AttemptJson(const Booking& booking, const std::string& token) {
  return Dump({{"id", token}, {"node", booking.node}, {"grants", GrantsJson(booking.grants)}});
}

std::optional<Booking> ReadAttempt(std::string_view json, const PodPtr& pod) {
  const JsonDocument attempt(json);
  if (attempt["node"].View().empty()) return std::nullopt;
  return Booking{pod, attempt["node"].Str(), Stage::kRequested,
                 pod->sharing ? ReadGrants(attempt["grants"]) : std::vector<Grant>()};
}

std::string PlanJson(const Plan& plan) {
  Json json = {{"places", Json::array()}, {"victims", Json::array()}};
  for (const Booking& place : plan.places) {
    json["places"].push_back({{"pod", place.pod->meta.Key()},
                              {"uid", place.pod->meta.uid},
                              {"node", place.node},
                              {"grants", GrantsJson(place.grants)}});
  }
  for (const Victim& victim : plan.victims) {
    Json& entry = json["victims"].emplace_back(Json{{"uid", victim.pod->meta.uid},
                                                    {"borrowed", victim.cause == Victim::Cause::kBorrowed},
                                                    {"withGang", victim.with_gang}});
    // The preemptor's namespace can read the plan.
    if (victim.pod->meta.ns == plan.places.front().pod->meta.ns) entry["pod"] = victim.pod->meta.Key();
    if (victim.cause == Victim::Cause::kLoan) entry["onLoan"] = true;
    if (victim.room) entry["to"] = {{"node", victim.room->node}, {"grants", GrantsJson(victim.room->grants)}};
  }
  constexpr std::size_t kMostBytes = 128 << 10;  // Half of what the API server allows for all annotations.
  std::string text = Dump(json);
  return text.size() <= kMostBytes
             ? text
             : Dump({{"placeCount", plan.places.size()}, {"victimCount", plan.victims.size()}});
}

std::optional<Plan> ReadPlan(std::string_view json,
                             const std::function<PodPtr(const std::string&, std::string_view)>& find) {
  const JsonDocument stored(json);
  Plan plan;
  for (const JsonView place : stored["places"].Items()) {
    const PodPtr pod = find(place["pod"].Str(), place["uid"].View());
    if (!pod || !pod->scheduling || !pod->bindable()) return std::nullopt;
    plan.places.push_back({pod, place["node"].Str(), Stage::kNominated, ReadGrants(place["grants"])});
  }
  for (const JsonView victim : stored["victims"].Items()) {
    const PodPtr pod = find(victim["pod"].Str(), victim["uid"].View());
    if (!pod) continue;
    using enum Victim::Cause;
    const Victim::Cause cause = victim["onLoan"].IsTrue()     ? kLoan
                                : victim["borrowed"].IsTrue() ? kBorrowed
                                                              : kPriority;
    const JsonView to = victim["to"];
    plan.victims.push_back(to ? MoveTo(pod, to["node"].Str(), ReadGrants(to["grants"]))
                              : Victim{pod, cause, victim["withGang"].IsTrue()});
    if (plan.IsOfMoves() != static_cast<bool>(to)) return std::nullopt;
  }
  return plan.places.empty() ? std::nullopt : std::optional(std::move(plan));
}

std::string OrdersJson(std::span<const Victim> moves, WallTime now) {
  Json json = {{"at", FormatTime(now)}};
  for (const Victim& move : moves) {
    const Meta& pod = move.pod->meta;
    json["moves"].push_back({{"namespace", pod.ns},
                             {"name", pod.name},
                             {"uid", pod.uid},
                             {"node", move.room->node},
                             {"gpus", DevicesOf(*move.room)}});
  }
  return Dump(json);
}

std::string RefusalJson(std::string_view why) { return Dump({{"refused", why}}); }

Orders ReadOrders(std::string_view json) {
  const JsonDocument stored(json);
  Orders orders{.at = ParseTime(stored["at"].View()).value_or(WallTime()),
                .refusal = stored["refused"].Str()};
  for (const JsonView move : stored["moves"].Items()) {
    orders.moves.push_back({{move["namespace"].Str(), move["name"].Str(), move["uid"].Str()},
                            move["node"].Str(),
                            move["gpus"].Strings()});
  }
  return orders;
}

}  // namespace allot
