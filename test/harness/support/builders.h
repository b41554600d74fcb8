#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace allot::test {

[[nodiscard]] std::string JsonString(std::string_view text);
[[nodiscard]] std::string MergeJson(std::string_view json, std::string_view merge_patch);
[[nodiscard]] std::string PatchJson(std::string_view json, std::string_view json_patch);
// Of one document. Throws if it does not parse.
[[nodiscard]] std::string JsonOf(std::string_view yaml);
[[nodiscard]] std::string AnnotationPatch(std::string_view key, std::string_view value);

// A pod in the namespace "default" with one container, "main". A test states only what matters to it.
class MakePod {
 public:
  explicit MakePod(std::string_view name);

  MakePod& In(std::string_view ns);
  MakePod& Annotate(std::string_view key, std::string_view value);
  MakePod& Label(std::string_view key, std::string_view value);
  MakePod& Fraction(std::string_view value) { return Annotate("gpu-fraction", value); }
  MakePod& Queue(std::string_view name) { return Label("allot.gpu/queue", name); }
  MakePod& Group(std::string_view name) { return Label("allot.gpu/pod-group", name); }
  MakePod& Gang(std::string_view name, int size) {
    return Group(name).Annotate("allot.gpu/min-member", std::to_string(size));
  }
  // As Volcano's controllers leave it.
  MakePod& InVolcanoGroup(std::string_view name, std::string_view task) {
    return Scheduler("volcano")
        .Annotate("scheduling.k8s.io/group-name", name)
        .Annotate("volcano.sh/task-spec", task);
  }
  MakePod& Scheduler(std::string_view name = "allot");
  MakePod& WholeGpus(int count) { return Scheduler().Limit("nvidia.com/gpu", std::to_string(count)); }
  MakePod& Cpu(std::string_view amount) { return Limit("cpu", amount); }
  MakePod& Priority(int value);
  MakePod& OnNode(std::string_view node);
  MakePod& Phase(std::string_view phase);
  MakePod& Claim(std::string_view name);
  MakePod& Deadline(int seconds);
  // Of a ReplicaSet that does not exist, or of some other kind in apps/v1.
  MakePod& ReplicaOf(std::string_view owner, std::string_view kind = "ReplicaSet");
  // As KAI's admission leaves a pod: it reads its GPU from ConfigMaps.
  MakePod& WiredByKai();

  // Adds a container, to which the calls below then apply.
  MakePod& Container(std::string_view name);
  MakePod& InitContainer(std::string_view name);
  MakePod& Sidecar(std::string_view name) {
    return InitContainer(name).MergeContainer(R"({"restartPolicy":"Always"})");
  }
  // Sets the request too, as the API server would.
  MakePod& Limit(std::string_view resource, std::string_view amount);
  MakePod& HostPort() { return MergeContainer(R"({"ports":[{"containerPort":80,"hostPort":8080}]})"); }
  MakePod& MergeContainer(std::string_view merge_patch);

  MakePod& Merge(std::string_view merge_patch);

  [[nodiscard]] const std::string& Json() const { return json_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& ns() const { return ns_; }

 private:
  MakePod& Append(const std::string& list, std::string_view name);

  std::string name_;
  std::string ns_ = "default";
  std::string json_;
  std::string container_;  // A JSON pointer.
};

// A node as its kubelet and device plugin would register it.
struct NodeSpec {
  std::string name;
  int gpus = 1;
  std::string backend = "reservation";
  std::int64_t gpu_mib = 24576;
  std::int64_t cpu_milli = 64'000;
  std::int64_t memory_mib = 512 << 10;
  std::string model = "NVIDIA-L4";
  int slots = 10;  // For each GPU, on a vGPU backend.
  // On reservation: single or mixed, which are static MIG. On hami: mig. On dra, for NVIDIA: shared,
  // static-mig or dynamic-mig; or amd-qpx, amd-auto or intel. There, with none, NVIDIA's devices go to one
  // claim each.
  std::string mode;

  [[nodiscard]] std::string Uuid(int index) const { return "GPU-" + name + "-" + std::to_string(index); }
  [[nodiscard]] std::string Json() const;
};

// `spec` is the JSON of the spec.
[[nodiscard]] std::string QueueJson(std::string_view name, std::string_view spec);

// As KAI's scheduler writes one. No groups make it Regular; no UID leaves out the owner.
[[nodiscard]] std::string BindRequestFor(std::string_view pod, std::string_view uid, std::string_view node,
                                         const std::vector<std::string>& groups,
                                         std::string_view portion = "0.50");

// A ResourceQuota of the namespace "default".
[[nodiscard]] std::string QuotaJson(std::string_view resource, std::string_view hard);

// For ClaimJson: that much of a device with consumable capacity.
[[nodiscard]] std::string PartOfAGpu(std::int64_t mib);
inline constexpr std::string_view kOneGpu = R"("exactly":{"deviceClassName":"gpu.nvidia.com"})";
// `request` is the JSON of the one request's fields, its name aside.
[[nodiscard]] std::string ClaimJson(std::string_view name, std::string_view request = kOneGpu);
[[nodiscard]] std::string AllocationJson(std::string_view node, std::string_view device);
// A BindRequest's spec that allocates the device: to the pod's claim, or as its extended resource.
[[nodiscard]] std::string ClaimAllocationSpec(std::string_view node, std::string_view device);
[[nodiscard]] std::string ExtendedAllocationSpec(std::string_view node, std::string_view device);

}  // namespace allot::test
