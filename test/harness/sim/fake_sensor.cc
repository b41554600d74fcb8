#include "test/harness/sim/fake_sensor.h"

#include <algorithm>

#include "operator/base/text.h"

namespace allot::test {
namespace {

std::vector<std::string_view> UseOf(const Object& pod) {
  return Split(pod.Annotation(kGpuUse) ? pod.Annotation(kGpuUse).View() : "1 50", ' ');
}

std::set<std::string> GpusTouchedBy(const Object& pod) {
  if (UseOf(pod).size() > 2) return {std::string(UseOf(pod)[2])};
  std::set<std::string> gpus;
  const JsonDocument record(pod.Annotation(kNodeRecord).View());
  for (const auto& [container, entry] : record.root().Fields()) {
    for (const JsonView gpu : entry["gpus"].Items()) gpus.insert(gpu.Str());
  }
  return gpus;
}

}  // namespace

FakeSensor::FakeSensor(FakeApi& api, NodeSpec node) : api_(api), node_(std::move(node)) {
  api.AddObserver([this](std::string_view kind, const ObjectPtr& before, const ObjectPtr&) {
    if (kind == "pods" && before && before->node() == node_.name && UseOf(*before)[1] != "0")
      were_busy_.insert(before->meta.uid);
  });
}

Hardware FakeSensor::Describe() {
  Hardware hardware{.enforces = enforces, .boot = boot};
  for (int i = 0; i < node_.gpus; ++i) hardware.gpus.push_back({node_.Uuid(i), node_.model, node_.gpu_mib});
  return hardware;
}

std::vector<GpuSample> FakeSensor::Sample() {
  std::vector<GpuSample> samples;
  samples.reserve(node_.gpus);
  for (int i = 0; i < node_.gpus; ++i) {
    const std::string uuid = node_.Uuid(i);
    samples.push_back({.uuid = uuid,
                       .listed = !blind,
                       .timed = !blind,
                       .percent = 0,
                       .xids = std::exchange(xids[uuid], {}),
                       .well = well.try_emplace(uuid, true).first->second});
  }
  for (const ObjectPtr& pod : blind ? std::vector<ObjectPtr>() : api_.All("pods")) {
    if (pod->node() != node_.name || pod->phase() != "Running" || pod->meta.ns == kReservationNamespace)
      continue;
    const int percent = static_cast<int>(*ParseInt(UseOf(*pod)[1]));
    for (const std::string& uuid : GpusTouchedBy(*pod)) {
      const auto gpu = std::ranges::find(samples, uuid, &GpuSample::uuid);
      if (gpu == samples.end()) continue;
      gpu->processes.push_back({pod->meta.uid, ParseInt(UseOf(*pod)[0]), percent,
                                percent > 0 || were_busy_.contains(pod->meta.uid)});
    }
  }
  were_busy_.clear();
  return samples;
}

}  // namespace allot::test
