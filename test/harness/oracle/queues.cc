// P8 and P9: what queues and namespaces may hold, and what they are owed.
#include <algorithm>
#include <limits>
#include <span>

#include "test/harness/oracle/oracle.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();
constexpr double kRounding = 0.005;  // A vGPU plugin rounds each share down.

// The versions that were in force at that moment or later.
template <typename History>
auto Since(const History& history, Version moment) {
  const auto later =
      std::ranges::upper_bound(history, moment, {}, [](const auto& version) { return version.first; });
  return std::span(later - 1, history.end());
}

}  // namespace

std::vector<std::string> Oracle::PathOf(const std::string& queue) const {
  std::vector<std::string> path;
  for (std::string name = queue; queues_.contains(name) && queues_.at(name).back().second;) {
    path.push_back(name);
    name = (*queues_.at(name).back().second)["spec"]["parent"].Str();
  }
  return path;
}

double Oracle::Cost(const std::function<bool(const PodFacts&)>& counts) const {
  double cost = 0;
  std::set<std::pair<std::string, std::string_view>> paid;
  for (const auto& [uid, pod] : pods_) {
    if (!pod.queued || !counts(pod)) continue;
    const bool instance = static_cast<bool>(pod.object->Annotation("allot.gpu/instance"));
    cost += instance ? NumberOf(pod.object->Annotation("allot.gpu/portion")) : pod.whole_gpus;
    for (const PodFacts::Want& want : pod.wants)
      cost += want.lasting ? want.count * std::max(want.PartOf(GpuMib(pod.node)), want.cores / 100) : 0;
    const std::string_view name = pod.object->claim();
    if (name.empty() || !paid.emplace(pod.queue, name).second) continue;
    double devices = 1;
    for (const auto& [claim_uid, claim] : claims_) {
      if (claim->meta.name == name && claim->device())
        devices = static_cast<double>((*claim)["status"]["allocation"]["devices"]["results"].Size());
    }
    cost += devices;
  }
  return cost;
}

double Oracle::HeldBy(const std::string& queue) const {
  return Cost(
      [&](const PodFacts& pod) { return pod.live && std::ranges::count(PathOf(pod.queue), queue) > 0; });
}

std::pair<double, double> Oracle::Range(const std::string& queue, std::string_view field,
                                        Version since) const {
  const double unset = field == "limit" ? kUnlimited : 0;
  if (!queues_.contains(queue)) return {unset, unset};
  std::pair range(kUnlimited, 0.0);
  for (const auto& [moment, object] : Since(queues_.at(queue), since)) {
    const JsonView given = object ? (*object)["spec"][field]["gpu"] : JsonView();
    const double amount = given ? NumberOf(given) : unset;
    range = {std::min(range.first, amount), std::max(range.second, amount)};
  }
  return range;
}

// A bind is held to the rules as they were when it began, or any time since.
void Oracle::CheckCaps(const PodFacts& pod) {
  const std::string& uid = pod.meta().uid;
  const Version since = requested_.contains(uid) ? requested_.at(uid) : created_.at(uid);
  if (Cost([&](const PodFacts& other) { return &other == &pod; }) == 0) return;
  for (const std::string& queue : PathOf(pod.queue)) {
    if (HeldBy(queue) > Range(queue, "limit", since).second + kRounding)
      Violate(fmt::format("P8: pod {} took queue {} past its limit, to {}", pod.meta().Key(), queue,
                          HeldBy(queue)));
  }

  if (quotas_.contains(pod.meta().ns)) {
    double gpus = 0;
    for (const auto& [moment, quota] : Since(quotas_.at(pod.meta().ns), since)) {
      const JsonView hard = quota ? (*quota)["spec"]["hard"] : JsonView();
      const JsonView count = hard["requests.nvidia.com/gpu"];
      const JsonView mib = hard["limits.nvidia.com/gpumem"];
      gpus = std::max(gpus, std::min(count ? NumberOf(count) : kUnlimited,
                                     mib ? NumberOf(mib) / GpuMib(pod.node) : kUnlimited));
    }
    // The size of a GPU goes with its node.
    const auto beside = [&](const PodFacts& other) {
      return other.live && other.meta().ns == pod.meta().ns && !excused_.contains(other.node);
    };
    if (Cost(beside) > gpus + kRounding)
      Violate(
          fmt::format("P8: pod {} took its namespace past its quota, to {}", pod.meta().Key(), Cost(beside)));
  }

  if (pod.preemptible || PathOf(pod.queue).empty()) return;
  double unclaimed = 0;
  for (const auto& [node, count] : gpu_count_) unclaimed += count;
  std::set<std::string> parents;
  for (const auto& [name, history] : queues_) {
    if (const std::vector<std::string> path = PathOf(name); path.size() > 1) parents.insert(path[1]);
  }
  for (const auto& [name, history] : queues_)
    unclaimed -= name == pod.queue || parents.contains(name) ? 0 : Range(name, "quota", since).first;
  const double firm = Cost(
      [&](const PodFacts& other) { return other.live && other.queue == pod.queue && !other.preemptible; });
  double quotas = 0;
  for (const auto& [name, history] : queues_)
    quotas += parents.contains(name) ? 0 : Range(name, "quota", since).second;
  // A parent may hold the sum of its children's quotas, even if the cluster has less.
  const double own = Range(pod.queue, "quota", since).second;
  if (firm > std::max({own, unclaimed, parents.empty() ? 0 : quotas}) + kRounding)
    Violate(fmt::format("P9: pod {} can never be evicted, and took room that another queue's quota claims",
                        pod.meta().Key()));
}

bool Oracle::MayEvict(const PodFacts& preemptor, const PodFacts& victim) const {
  if (!victim.preemptible && !victim.object->Annotation("allot.gpu/bound-preemptible")) return false;
  const Version since = created_.at(preemptor.meta().uid);
  const auto ever_absent = [since](const auto& queue) {
    return std::ranges::any_of(Since(queue.second, since),
                               [](const auto& version) { return !version.second; });
  };
  const bool by_priority = victim.priority < preemptor.priority;
  if (victim.queue == preemptor.queue) return by_priority;
  if (by_priority && std::ranges::all_of(queues_, ever_absent)) return true;
  // Its queue's waiting pods may have holds, which no object shows.
  const double held =
      Cost([&](const PodFacts& pod) { return pod.queue == victim.queue && !pod.object->finished(); });
  // On a node that is gone, nobody can say what part of a GPU an amount of memory is.
  const bool unsized = std::ranges::any_of(pods_, [&](const auto& pod) {
    return pod.second.queue == victim.queue && pod.second.live && excused_.contains(pod.second.node);
  });
  return !queues_.empty() &&
         (held == 0 || unsized || held > Range(victim.queue, "quota", since).first + kSlack);
}

bool Oracle::SharesACap(const PodFacts& a, const PodFacts& b) const {
  const std::vector<std::string> others = PathOf(b.queue);
  const auto limits_both = [&](const std::string& queue) {
    return std::ranges::count(others, queue) > 0 && Range(queue, "limit", 0).first < kUnlimited;
  };
  return std::ranges::any_of(PathOf(a.queue), limits_both) ||
         (a.meta().ns == b.meta().ns && quotas_.contains(a.meta().ns));
}

bool Oracle::WouldFitWithout(const PodFacts& pod, const PodFacts& victim) const {
  std::set<std::string> leaving;
  std::set<std::string> groups;
  int reservations = 0;
  for (const auto& [uid, other] : pods_) {
    if (&other == &victim || (victim.min_member > 1 && other.group_key == victim.group_key)) {
      // A gang with members to spare, or one that is finishing, may fit in its quota.
      if (!other.preemptible || other.object->Label("app") || !other.live) return false;
      leaving.insert(uid);
    }
    if (!other.live || other.node != victim.node) continue;
    if (other.meta().deleting || other.object->Annotation("allot.gpu/closed")) return false;
    reservations += other.reservation ? 1 : 0;
    if (!other.reservation) groups.insert(other.gpu_groups.begin(), other.gpu_groups.end());
  }
  if (reservations != std::ssize(groups) || std::ssize(leaving) != std::max(victim.min_member, 1) ||
      std::ranges::any_of(groups, [this](const std::string& group) { return excused_.contains(group); }) ||
      !victim.object->claim().empty() || pod.vgpu != victim.vgpu || pod.by_uuid != victim.by_uuid)
    return false;

  std::vector<std::string> devices = victim.by_uuid ? victim.told : victim.gpu_groups;
  std::erase_if(devices, [](const std::string& device) { return device.starts_with("share-"); });
  if (!victim.by_uuid) devices.emplace_back("new");
  return std::ranges::any_of(devices, [&](const std::string& device) {
    const JsonDocument places(fmt::format(
        R"([{{"uid":{},"node":{},"grants":[{}]}}])", JsonString(pod.meta().uid), JsonString(victim.node),
        pod.wants.empty() ? "" : R"({"device":)" + JsonString(device) + "}"));
    return PlanFits(places.root(), leaving);
  });
}

std::vector<std::string> Oracle::Starved() const {
  std::vector<std::string> starved;
  for (const auto& [uid, pod] : pods_) {
    const bool plain = pod.group_key.empty() && pod.object->claim().empty() && pod.preemptible &&
                       !pod.object->Annotation("allot.gpu/share-with") &&
                       !pod.object->Annotation("allot.gpu/enforce") &&
                       (pod.wants.empty() || pod.wants.front().count == 1);
    if (!pod.pending || !pod.queued || !plain || PathOf(pod.queue).empty() || quotas_.contains(pod.meta().ns))
      continue;
    // Room may be kept for one that is ahead of it in its own queue.
    const auto ahead = [&](const auto& entry) {
      const PodFacts& other = entry.second;
      return &other != &pod && other.pending && other.queued && other.queue == pod.queue &&
             std::pair(-other.priority, other.meta().created) <= std::pair(-pod.priority, pod.meta().created);
    };
    const double cost = Cost([&](const PodFacts& other) { return &other == &pod; });
    if (HeldBy(pod.queue) + cost > Range(pod.queue, "quota", step_).first + kSlack ||
        std::ranges::any_of(pods_, ahead))
      continue;
    for (const auto& [other_uid, victim] : pods_) {
      if (!victim.live || !victim.queued || victim.queue == pod.queue ||
          HeldBy(victim.queue) < Range(victim.queue, "quota", step_).first + kRounding)
        continue;
      const double freed = Cost([&](const PodFacts& other) { return &other == &victim; });
      const auto stays_within = [&](const std::string& queue) {
        const double after = HeldBy(queue) + cost - (queue == pod.queue ? 0 : freed);
        return after <= Range(queue, "limit", step_).first + kSlack;
      };
      if (!std::ranges::all_of(PathOf(pod.queue), stays_within) || !WouldFitWithout(pod, victim)) continue;
      starved.push_back(fmt::format("P9: pod {} is within its quota, and waits while {} borrows its room",
                                    pod.meta().Key(), victim.meta().Key()));
      break;
    }
  }
  return starved;
}

}  // namespace allot::test
