#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "test/harness/support/builders.h"
#include "test/harness/support/custom_kinds.h"

// What workloads' controllers do, written down. The scenarios replay it in their place, and
// `make test-controllers` holds it to the real programs.
namespace allot::test {

// Pods that a controller makes together, and not before those of the act before run or have ended.
struct Act {
  std::vector<MakePod> pods;  // A real one's name may have a random end. "@uid" is the workload's UID.
  bool ends = false;          // The next act waits until they have succeeded.
};

struct Play {
  std::string title;
  CustomKind kind;
  std::string workload;  // YAML, of the object "demo".
  // YAML of the PodGroup "demo-@uid", if there is one. No pod is made while that is Pending.
  std::string pod_group;
  std::vector<Act> acts;

  friend void PrintTo(const Play& play, std::ostream* out) { *out << play.title; }
};

// Each fits on two nodes of two GPUs, and needs Volcano's queue "research" if it has a PodGroup.
[[nodiscard]] std::vector<Play> Plays();
[[nodiscard]] std::string WithUid(std::string text, std::string_view uid);

// An ordered StatefulSet "demo" of three halves of a GPU, with these additions to its template's metadata and
// spec.
[[nodiscard]] std::string StatefulSetYaml(std::string_view metadata = "{}", std::string_view spec = "{}");
// Kueue's webhook adds the annotations to that template, and the gate to each pod.
inline constexpr std::string_view kKueueTemplate =
    "annotations: {kueue.x-k8s.io/pod-suspending-parent: statefulset}";
inline constexpr std::string_view kKueueGate = "schedulingGates: [{name: kueue.x-k8s.io/admission}]";
// Then its controller patches each pod so, with a name for the group, and lifts the gate.
inline constexpr std::string_view kKueuePatch = R"(
metadata:
  labels: {kueue.x-k8s.io/managed: "true", kueue.x-k8s.io/queue-name: team}
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "3"
    kueue.x-k8s.io/pod-group-fast-admission: "true"
    kueue.x-k8s.io/pod-group-serving: "true")";

}  // namespace allot::test
