#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "operator/base/json.h"
#include "test/harness/cluster/files.h"
#include "test/harness/cluster/process.h"
#include "test/harness/support/builders.h"

// Snapshots are built as YAML documents, which join with +.
namespace allot::test {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

inline std::string AllotProgram() { return BuildDirectory() / "allot"; }

inline std::string SavedSnapshot(std::string_view name) {
  return ReadFile(SourceDirectory() / "test/e2e/inspect/snapshots" / name);
}

// Runs an inspection command on a snapshot.
inline Output Inspect(Command arguments, std::string_view snapshot) {
  arguments.insert(arguments.begin(), AllotProgram());
  arguments.insert(arguments.end(), {"-f", "-"});
  return RunCommand(arguments, snapshot);
}

inline JsonDocument InspectJson(Command arguments, std::string_view snapshot) {
  arguments.emplace_back("-ojson");
  const Output output = Inspect(std::move(arguments), snapshot);
  EXPECT_LT(output.exit_code, 2) << output.err;
  return JsonDocument(output.out);
}

// One field of every item, as text.
inline std::vector<std::string> Column(JsonView items, std::string_view field) {
  std::vector<std::string> column;
  for (const JsonView item : items.Items())
    column.push_back(item[field].IsString() ? item[field].Str() : item[field].Dump());
  return column;
}

// With 8 CPUs, and GPUs of 10000 MiB.
inline std::string NodeDoc(std::string_view name, int gpus, std::string_view spec = "") {
  return fmt::format(R"(---
{{apiVersion: v1, kind: Node, spec: {{{}}},
  metadata: {{name: {}, labels: {{nvidia.com/gpu.product: T4, nvidia.com/gpu.memory: "10000"}}}},
  status: {{allocatable: {{cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "{}"}}}}}}
)",
                     spec, name, gpus);
}

inline std::string ReservationDoc(std::string_view group, std::string_view node) {
  return fmt::format(R"(---
{{apiVersion: v1, kind: Pod, spec: {{nodeName: {1}, containers: [{{name: hold, image: hold}}]}}, status: {{phase: Running}},
  metadata: {{name: hold-{0}, namespace: kai-resource-reservation, labels: {{runai-gpu-group: {0}}},
    annotations: {{run.ai/reserve_for_gpu_index: GPU-{0}}}}}}}
)",
                     group, node);
}

inline std::string QueueDoc(std::string_view name, std::string_view spec) {
  return fmt::format(
      "---\n{{apiVersion: allot.gpu/v1alpha1, kind: Queue, metadata: {{name: {}}}, spec: {{{}}}}}\n", name,
      spec);
}

inline std::string RequestDoc(std::string_view pod, std::string_view node, std::string_view group,
                              std::string_view status = "") {
  return fmt::format(R"(---
{{apiVersion: scheduling.run.ai/v1alpha2, kind: BindRequest, metadata: {{name: {0}}}, status: {{{3}}},
  spec: {{podName: {0}, selectedNode: {1}, receivedResourceType: Fraction, selectedGPUGroups: [{2}]}}}}
)",
                     pod, node, group, status);
}

// A pod that has passed Allot's admission and asks for "0.5" or "500Mi". It waits unless told otherwise.
class PodDoc {
 public:
  PodDoc(std::string name, std::string_view share) : name_(std::move(name)) {
    Annotate(share.ends_with("Mi") ? "gpu-memory" : "gpu-fraction", share)
        .Annotate("allot.gpu/wired-for", "reservation");
  }

  PodDoc& Label(std::string_view key, std::string_view value) { return Add(labels_, key, JsonString(value)); }
  PodDoc& Annotate(std::string_view key, std::string_view value) {
    return Add(annotations_, key, JsonString(value));
  }
  PodDoc& Spec(std::string_view key, std::string_view yaml) { return Add(spec_, key, yaml); }
  PodDoc& Status(std::string_view key, std::string_view yaml) { return Add(status_, key, yaml); }
  PodDoc& Request(std::string_view resource, std::string_view amount) {
    return Add(requests_, resource, amount);
  }
  PodDoc& InQueue(std::string_view queue) { return Label("allot.gpu/queue", queue); }
  PodDoc& InGang(std::string_view size) {
    return Label("allot.gpu/pod-group", "job").Annotate("allot.gpu/min-member", size);
  }
  PodDoc& On(std::string_view node, std::string_view group) {
    return Spec("nodeName", node).Label("runai-gpu-group", group).Status("phase", "Running");
  }
  PodDoc& ScheduledBy(std::string scheduler) {
    scheduler_ = std::move(scheduler);
    return *this;
  }

  [[nodiscard]] std::string Yaml() const {
    return fmt::format(R"(---
{{apiVersion: v1, kind: Pod, metadata: {{name: {}, labels: {{{}}}, annotations: {{{}}}}}, status: {{{}}},
  spec: {{{} schedulerName: {}, containers: [{{name: main, image: main, resources: {{requests: {{{}}}}}}}]}}}}
)",
                       name_, labels_, annotations_, status_, spec_, scheduler_, requests_);
  }

 private:
  PodDoc& Add(std::string& map, std::string_view key, std::string_view value) {
    map += fmt::format("{}: {}, ", key, value);
    return *this;
  }

  std::string name_, labels_, annotations_, spec_, status_, requests_;
  std::string scheduler_ = "allot";
};

inline std::string operator+(const std::string& snapshot, const PodDoc& pod) { return snapshot + pod.Yaml(); }

}  // namespace allot::test
