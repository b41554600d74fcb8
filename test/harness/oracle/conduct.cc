// P1 for enforced shares, and P5 for the evictions that an agent's measurements justify.
#include <cmath>

#include "operator/base/text.h"
#include "test/harness/oracle/oracle.h"

namespace allot::test {

void Oracle::CheckCap(const PodFacts& pod) {
  if (pod.vgpu || pod.isolated || pod.wants.empty() || !nodes_.contains(pod.node)) return;
  const Object& node = *nodes_.at(pod.node);
  const JsonDocument record(pod.object->Annotation(kNodeRecord).View());
  const JsonView env = record[pod.wants.front().container]["env"];
  const JsonView limit = env["NVIDIA_GPU_MEMORY_LIMIT"];
  if (pod.object->Annotation("allot.gpu/enforce").View() != "true") {
    if (limit || env["NVIDIA_GPU_MEMORY_REQUEST"])
      Violate("P1: pod " + pod.meta().Key() + " has a cap unasked");
    return;
  }
  const JsonView label = node.Label("allot.gpu/enforces-memory");
  if (label ? label.View() != "true" : NumberOf(node.Label("nvidia.com/cuda.driver-version.major")) < 615)
    Violate(fmt::format("P1: pod {} is to be capped, on node {}, which cannot", pod.meta().Key(), pod.node));
  const double asked = pod.wants.front().PartOf(GpuMib(pod.node)) * GpuMib(pod.node);
  if (!ParseInt(limit.View()) || limit.View() != env["NVIDIA_GPU_MEMORY_REQUEST"].View() ||
      std::abs(NumberOf(limit) - asked) >= 1)
    Violate(fmt::format("P1: pod {} asked for {} MiB and got a cap of {}", pod.meta().Key(), asked,
                        limit.View()));
}

void Oracle::ReviewQuestion(const Object& before, const Object& after) {
  const std::string_view question = after.Annotation("allot.gpu/question").View();
  if (question != before.Annotation("allot.gpu/question").View()) asked_.insert(after.meta.name);
  if (!asked_.contains(after.meta.name)) return;
  for (const auto& [uid, pod] : pods_) ReviewConduct(pod);
  if (question == after.Annotation("allot.gpu/answer").View()) asked_.erase(after.meta.name);
}

// What the agent said before it was asked justifies nothing.
void Oracle::ReviewConduct(const PodFacts& pod) {
  constexpr Duration kLeaseLag = 10s;
  const std::string& uid = pod.meta().uid;
  const std::vector<std::string_view> use = Split(pod.object->Annotation(kGpuUse).View(), ' ');
  if (use.size() < 2 || use[1] != "0" || pod.object->phase() != "Running") {
    idle_from_.erase(uid);
  } else {
    idle_from_.try_emplace(uid, now_);
  }
  if (use.size() < 2 || !asked_.contains(pod.node)) return;
  const bool over =
      evicts_overuse_ && !pod.wants.empty() &&
      static_cast<double>(*ParseInt(use[0])) > pod.wants.front().PartOf(GpuMib(pod.node)) * GpuMib(pod.node);
  const auto timeout = ParseDuration(pod.object->Annotation("allot.gpu/idle-timeout").View());
  const bool idle = timeout && idle_from_.contains(uid) &&
                    *ParseTime(now_) + kLeaseLag - *ParseTime(idle_from_.at(uid)) >= *timeout;
  if (over || idle) once_caught_.insert(uid);
}

}  // namespace allot::test
