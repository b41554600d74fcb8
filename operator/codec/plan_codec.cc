#include "operator/codec/plan_codec.h"

#include "operator/backends/grants.h"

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
    json["victims"].push_back({{"pod", victim.pod->meta.Key()},
                               {"uid", victim.pod->meta.uid},
                               {"borrowed", victim.cause == Victim::Cause::kBorrowed},
                               {"withGang", victim.with_gang}});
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
    const Victim::Cause cause =
        victim["borrowed"].IsTrue() ? Victim::Cause::kBorrowed : Victim::Cause::kPriority;
    if (pod) plan.victims.push_back({pod, cause, victim["withGang"].IsTrue()});
  }
  return plan.places.empty() ? std::nullopt : std::optional(std::move(plan));
}

}  // namespace allot
