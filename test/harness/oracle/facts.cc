#include "test/harness/oracle/facts.h"

#include <algorithm>
#include <cstdlib>

#include "operator/base/text.h"

namespace allot::test {
namespace {

void ReadVgpuWant(JsonView container, bool lasting, bool on_hami, PodFacts& facts) {
  const JsonView limits = container["resources"]["limits"];
  const auto either = [limits](std::string_view volcano, std::string_view hami) {
    return NumberOf(limits[volcano]) + NumberOf(limits[hami]);
  };
  const int count = static_cast<int>(NumberOf(limits["volcano.sh/vgpu-number"]) +
                                     (on_hami ? NumberOf(limits["nvidia.com/gpu"]) : 0));
  if (!on_hami) facts.whole_gpus += static_cast<int>(NumberOf(limits["nvidia.com/gpu"]));
  if (count == 0) return;
  facts.vgpu = true;
  PodFacts::Want want{container["name"].Str(),
                      lasting,
                      count,
                      either("volcano.sh/vgpu-memory-percentage", "nvidia.com/gpumem-percentage") / 100,
                      either("volcano.sh/vgpu-memory", "nvidia.com/gpumem"),
                      either("volcano.sh/vgpu-cores", "nvidia.com/gpucores")};
  if (want.fraction + want.mib == 0) want.fraction = 1;
  facts.wants.push_back(want);
}

void ReadAnnotatedWant(const Object& pod, PodFacts& facts) {
  const JsonView fraction = pod.Annotation("gpu-fraction");
  const JsonView named = pod.Annotation("gpu-fraction-container-name");
  JsonView memory = pod.Annotation("gpu-memory");
  for (const char* bound : {"request", "limit"}) {
    if (!memory && named)
      memory = pod.Annotation(fmt::format("nvidia.com/container.{}.gpu-memory.{}", named.View(), bound));
  }
  if (!fraction && !memory) return;
  facts.wants = {
      {.container = (named ? named : pod["spec"]["containers"].First()["name"]).Str(),
       .count = std::max(static_cast<int>(NumberOf(pod.Annotation("gpu-fraction-num-devices"))), 1),
       .fraction = NumberOf(fraction),
       .mib = NumberOf(memory) / (memory.View().ends_with('i') ? 1 << 20 : 1)}};
}

}  // namespace

std::string GpuOf(JsonView result) {
  return "GPU-" + result["pool"].Str() + "-" + std::string(Split(result["device"].View(), '-').at(1));
}

double NumberOf(JsonView quantity) {
  const std::string text = quantity.Scalar();
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  static const std::map<std::string, double, std::less<>> kUnits{
      {"m", 1e-3}, {"k", 1e3}, {"Ki", 1 << 10}, {"Mi", 1 << 20}, {"Gi", 1 << 30}};
  const auto unit = kUnits.find(Trim(end));
  return unit == kUnits.end() ? number : number * unit->second;
}

PodFacts::PodFacts(ObjectPtr pod_object) : object(std::move(pod_object)) {
  const Object& pod = *object;
  node = pod.node();
  live = pod.live();
  pending = node.empty() && !pod.finished() && !pod.meta.deleting;
  reservation = pod.meta.ns == kReservationNamespace;
  rebooted = pod["status"]["containerStatuses"].First()["state"]["terminated"]["reason"].View() == "Unknown";
  reserved_uuid = pod.Annotation("run.ai/reserve_for_gpu_index").Str();
  told = SplitList(pod.Annotation("allot.gpu/devices").View());
  group_key = pod.Annotation("allot.gpu/pod-group-key").Str();
  // The tests' StatefulSets make their pods one by one.
  if (!pod.Label("statefulset.kubernetes.io/pod-name"))
    min_member = static_cast<int>(NumberOf(pod.Annotation("allot.gpu/min-member")));
  spread = pod.Annotation("allot.gpu/spread").View() == "true" ||
           pod.Annotation("volcano.sh/vgpu-podgroup-policy").View() == "spread";

  const bool on_hami = pod.Annotation("allot.gpu/wired-for").View() == "hami" ||
                       pod.Annotation("hami.io/vgpu-devices-allocated");
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const JsonView container : pod["spec"][list].Items()) {
      const bool lasting = list == "containers" || container["restartPolicy"].View() == "Always";
      if (lasting) cpu += NumberOf(container["resources"]["requests"]["cpu"]);
      has_port = has_port || container["ports"].First()["hostPort"];
      ReadVgpuWant(container, lasting, on_hami, *this);
    }
  }
  if (!pod.Annotation("allot.gpu/instance")) ReadAnnotatedWant(pod, *this);
  by_uuid = vgpu || pod.shares_by_claim();
  isolated = pod.Annotation("allot.gpu/isolation").View() == "mig";
  // Any scheduler but the default one may bind through a BindRequest.
  const std::string_view scheduler = pod["spec"]["schedulerName"].View();
  uses_allot = !wants.empty() || (!scheduler.empty() && scheduler != "default-scheduler") ||
               pod.Label("allot.gpu/pod-group");
  queued = (scheduler == "allot" || scheduler == "allot-shares") && !reservation;
  queue = pod.Label("allot.gpu/queue") ? pod.Label("allot.gpu/queue").Str() : "default";
  preemptible = pod.Annotation("allot.gpu/preemptible").View() != "false";
  priority = pod["spec"]["priority"].Int().value_or(0);
  if (const JsonView named = pod.Annotation("scheduling.volcano.sh/queue-name")) queue = named.Str();
  if (const JsonView text = pod.Annotation("allot.gpu/terms")) {
    const JsonDocument terms(text.View());
    queued = true;
    queue = terms["queue"].Str();
    priority = terms["priority"].Int().value_or(priority);
    preemptible = preemptible && (!terms["preemptible"] || terms["preemptible"].IsTrue());
  }
  task = pod.Annotation("volcano.sh/task-spec").Str();
  placed_by_peers = pod["spec"]["affinity"]["podAntiAffinity"] || pod["spec"]["topologySpreadConstraints"];

  for (const auto& [key, value] : pod["metadata"]["labels"].Fields()) {
    if (key.starts_with("runai-gpu-group") && (reservation || (!wants.empty() && !by_uuid)))
      gpu_groups.push_back(value.Str());
  }
  if (pod.phase() != "Running") return;
  const JsonDocument record(pod.Annotation(kNodeRecord).View());
  for (const auto& [container, entry] : record.root().Fields()) {
    got[std::string(container)] = entry["gpus"].Strings();
    limit_mib[std::string(container)] =
        std::strtod(entry["env"]["CUDA_DEVICE_MEMORY_LIMIT_0"].Str().c_str(), nullptr);
  }
}

bool PodFacts::Touches(const std::string& uuid) const {
  return std::ranges::count(told, uuid) > 0 || std::ranges::any_of(got, [&uuid](const auto& container) {
           return std::ranges::count(container.second, uuid) > 0;
         });
}

}  // namespace allot::test
