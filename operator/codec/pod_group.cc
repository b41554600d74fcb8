#include "operator/codec/pod_group.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/codec/workloads.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

std::string_view FirstOf(std::initializer_list<JsonView> values) {
  for (const JsonView value : values) {
    if (!Trim(value.View()).empty()) return Trim(value.View());
  }
  return {};
}

struct Belonging {
  const WorkloadKind* kind = nullptr;
  Seat seat;
};

Belonging FindKind(const PodView& pod, bool groups) {
  for (const WorkloadKind& kind : WorkloadKinds()) {
    if ((kind.say == WorkloadKind::Say::kGroup) != groups) continue;
    if (Seat seat = kind.seat(pod, kind.name); !seat.object.empty()) return {&kind, std::move(seat)};
  }
  return {};
}

// All revisions of a Deployment are one group.
std::string_view OwnersName(const PodView& pod) {
  const JsonView owner = ControllerOf(pod.metadata);
  std::string_view name = owner["name"].View();
  const std::string revision = "-" + pod.labels["pod-template-hash"].Str();
  if (owner["kind"].View() == "ReplicaSet" && name.ends_with(revision)) name.remove_suffix(revision.size());
  return name;
}

}  // namespace

Membership ReadMembership(const PodView& pod, std::string_view ns, bool regrouped) {
  const Belonging group = regrouped ? Belonging() : FindKind(pod, /*groups=*/true);
  const Belonging workload = FindKind(pod, /*groups=*/false);
  Membership membership{.run = workload.seat.run.empty() ? ControllerOf(pod.metadata)["uid"].Str()
                                                         : workload.seat.run};
  GangMinimum& minimum = membership.minimum;
  if (workload.kind != nullptr) {
    minimum.workload = workload.kind->KeyOf(ns, workload.seat.object);
    minimum.workload_role = workload.seat.role;
    minimum.made_with = workload.seat.size;
  }
  const auto mark = [&membership](std::string_view name) {
    if (membership.name.empty()) membership.name = name;
  };
  const auto join = [&](const Belonging& of) {
    if (!membership.name.empty() || of.kind == nullptr || of.kind->say == WorkloadKind::Say::kPace) return;
    membership.name = of.seat.object + of.seat.suffix;
    minimum.source = of.kind->KeyOf(ns, of.seat.object);
    minimum.role = of.seat.role;
  };
  mark(FirstOf({pod.labels[keys::kPodGroup]}));
  join(group);
  mark(FirstOf({pod.annotations["scheduling.volcano.sh/group-name"],
                pod.labels["pod-group.scheduling.sigs.k8s.io"],
                pod.labels["pod-group.scheduling.sigs.k8s.io/name"]}));
  join(workload);
  if (minimum.source != minimum.workload) minimum.made_with = 0;  // A PodGroup may hold several such gangs.
  mark(FirstOf(
      {pod.annotations["kueue.x-k8s.io/pod-group-name"], pod.labels["kueue.x-k8s.io/pod-group-name"]}));
  membership.marked = !membership.name.empty();
  mark(OwnersName(pod));

  // Kueue admits some groups on their first pod, and counts a workload's pods whether or not they come
  // together.
  const bool kueue_counts = (minimum.source.empty() || minimum.source != minimum.workload) &&
                            pod.annotations["kueue.x-k8s.io/pod-group-fast-admission"].View() != "true";
  for (const JsonView count :
       {pod.annotations[keys::kMinMember],
        kueue_counts ? pod.annotations["kueue.x-k8s.io/pod-group-total-count"] : JsonView(),
        pod.labels["pod-group.scheduling.sigs.k8s.io/min-available"]}) {
    if (minimum.count == 0) minimum.count = CountIn(count);
  }
  minimum.started_with = CountIn(pod.annotations[keys::kStartedWith]);
  return membership;
}

int CountIn(JsonView text) {
  return static_cast<int>(std::clamp<std::int64_t>(ParseInt(Trim(text.View())).value_or(0), 0, kMillion));
}

std::string_view ReadQueueName(const PodView& pod) {
  return FirstOf({pod.labels[keys::kQueue], pod.labels["kai.scheduler/queue"],
                  pod.annotations["scheduling.volcano.sh/queue-name"], pod.labels["volcano.sh/queue-name"]});
}

}  // namespace allot
