#include "test/harness/node/simulated_nodes.h"

#include <algorithm>

#include "operator/base/quantity.h"
#include "operator/base/text.h"
#include "test/harness/node/container_start.h"
#include "test/harness/support/builders.h"
#include "test/harness/support/slices.h"

namespace allot::test {
namespace {

constexpr std::string_view kNoDevices =
    "Pod was rejected: Allocate failed due to no healthy devices present; cannot allocate unhealthy devices "
    "nvidia.com/gpu, which is unexpected";

std::int64_t Thousandths(JsonView quantity) {
  return ParseQuantity(quantity.Scalar(), Scale::kThousandths).value_or(0);
}

std::vector<JsonView> ContainersOf(const Object& pod) {
  std::vector<JsonView> containers;
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const JsonView container : pod["spec"][list].Items()) containers.push_back(container);
  }
  return containers;
}

// Memory in bytes, all else in thousandths.
std::int64_t KubeletAmount(std::string_view resource, JsonView quantity) {
  return resource == "memory" ? ParseQuantity(quantity.Scalar()).value_or(0) : Thousandths(quantity);
}

std::map<std::string, std::int64_t> RequestsOf(const Object& pod) {
  std::map<std::string, std::int64_t> total{{"pods", 1000}};
  std::map<std::string, std::int64_t> peak;
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const JsonView container : pod["spec"][list].Items()) {
      const bool lasting = list == "containers" || container["restartPolicy"].View() == "Always";
      for (const auto& [key, quantity] : container["resources"]["requests"].Fields()) {
        const std::string name(key);
        const std::int64_t with_it = total[name] + KubeletAmount(name, quantity);
        peak[name] = std::max(peak[name], with_it);
        if (lasting) total[name] = with_it;
      }
    }
  }
  for (const auto& [name, amount] : peak) total[name] = amount;
  return total;
}

std::string StatusOfInterrupted(const Object& pod) {
  return fmt::format(R"({{"status":{{"containerStatuses":[{{"name":{},)"
                     R"("state":{{"terminated":{{"exitCode":255,"reason":"Unknown"}}}}}}]}}}})",
                     pod["spec"]["containers"].First()["name"].Dump());
}

// The end of `allot canary`, had its NVML shown what the node gave it.
std::string CanaryStatus(const Object& pod, const NodeSpec& node) {
  const JsonDocument record(pod.Annotation(kNodeRecord).View());
  std::vector<std::string> gpus;
  for (const std::string& uuid : record["canary"]["gpus"].Strings())
    gpus.push_back(
        fmt::format(R"({{"uuid":"{}","model":"{}","memoryMiB":{}}})", uuid, node.model, node.gpu_mib));
  const std::string report =
      fmt::format(R"({{"gpus":[{}],"visibleDevices":{}}})", Join(gpus, ","),
                  JsonString(record["canary"]["env"]["NVIDIA_VISIBLE_DEVICES"].View()));
  return fmt::format(R"({{"status":{{"phase":"Succeeded","containerStatuses":[{{"name":"canary",)"
                     R"("state":{{"terminated":{{"exitCode":0,"message":{}}}}}}}]}}}})",
                     JsonString(report));
}

}  // namespace

SimulatedNodes::SimulatedNodes(Api& api, const std::vector<NodeSpec>& nodes, Hooks hooks)
    : api_(api),
      hooks_(std::move(hooks)),
      pods_(api, {{kPods}}, Object::From),
      nodes_(api, {{kNodes}}, Object::From),
      admissions_(api.loop(), "kubelet admission", 64,
                  [this](std::string node) { return AdmitArrivals(std::move(node)); }),
      syncs_(api.loop(), "kubelet sync", 16, [this](std::string key) { return Sync(std::move(key)); }),
      subscription_(pods_.Subscribe(std::bind_front(&SimulatedNodes::OnPod, this))),
      boots_(nodes_.Subscribe([this](const ObjectPtr& before, const ObjectPtr& after) {
        if (before && after && hosts_.contains(after->meta.name) &&
            before->Annotation(kBoot).View() != after->Annotation(kBoot).View()) {
          scope_.Spawn(Reboot(hosts_.at(after->meta.name)));
        }
      })),
      scope_(api.loop()) {
  for (const NodeSpec& node : nodes) hosts_[node.name].spec = node;
  scope_.Spawn(pods_.Run());
  scope_.Spawn(nodes_.Run());
}

Task<Result<>> SimulatedNodes::Register() {
  std::set<std::string> classes;
  for (const auto& [name, host] : hosts_) {
    ApiResponse reply = co_await api_.Create(kNodes.Path(), host.spec.Json());
    nodes_.Offer(reply);
    if (reply.ok() && host.spec.backend == "dra") {
      reply = co_await api_.Create("/apis/resource.k8s.io/v1/resourceslices", SliceJson(host.spec));
      std::ranges::copy(DeviceClassJsons(host.spec), std::inserter(classes, classes.end()));
    }
    if (!reply.ok()) co_return Fail("registering node {}: {}", name, reply.Message());
  }
  for (const std::string& json : classes) {
    const ApiResponse reply = co_await api_.Create("/apis/resource.k8s.io/v1/deviceclasses", json);
    if (!reply.ok() && !reply.conflict()) co_return Fail("creating a device class: {}", reply.Message());
  }
  co_return Result<>();
}

void SimulatedNodes::OnPod(const ObjectPtr& before, const ObjectPtr& after) {
  const Object& pod = after ? *after : *before;
  const auto host = hosts_.find(pod.node());
  if (host == hosts_.end()) return;
  if (!after || pod.finished()) host->second.admitted.erase(pod.meta.uid);
  if (after) syncs_.Add(pod.meta.Key());
  if (after && (!before || before->node().empty())) {
    host->second.arrivals.insert(pod.meta.Key());
    admissions_.Add(host->first);
  }
}

// A kubelet that has booted admits its pods again before any device plugin has registered, and so fails those
// that hold a device. The others start again as they were.
Task<> SimulatedNodes::Reboot(Host& host) {
  const ObjectPtr node = nodes_.Find(host.spec.name);
  if (!node || host.spec.backend != "reservation" || std::exchange(host.booting, true)) co_return;
  co_await OfferGpus(host.spec.name, "0");
  for (auto& [uid, admitted] : host.admitted) {
    if (!admitted.gpus.empty()) admitted = {.rejection = std::string(kNoDevices), .interrupted = true};
  }
  pods_.ForEach([&](const ObjectPtr& pod) {
    if (pod->node() == host.spec.name) syncs_.Add(pod->meta.Key());
  });
  const auto unreported = [](const auto& entry) { return entry.second.interrupted; };
  do {
    co_await Sleep(api_.loop(), 500ms);
  } while (std::ranges::any_of(host.admitted, unreported));
  co_await OfferGpus(host.spec.name, (*node)["status"]["allocatable"]["nvidia.com/gpu"].Scalar());
  host.booting = false;
}

Task<> SimulatedNodes::OfferGpus(std::string node, std::string count) {
  nodes_.Offer(co_await api_.Patch(
      kNodes.Path("", node) + "/status",
      fmt::format(
          R"({{"status":{{"capacity":{{"nvidia.com/gpu":{0}}},"allocatable":{{"nvidia.com/gpu":{0}}}}}}})",
          JsonString(count))));
}

Task<Reconciled> SimulatedNodes::AdmitArrivals(std::string node) {
  Host& host = hosts_.at(node);
  if (hooks_.delay) co_await Sleep(api_.loop(), hooks_.delay());
  if (FaultOf(node) == "stall") co_return Next::After(50ms);
  // Pods that arrive together are admitted by age, not in the order they were bound.
  std::vector<ObjectPtr> arrivals;
  for (const std::string& key : host.arrivals) {
    if (const ObjectPtr pod = pods_.Find(key); pod && pod->node() == node) arrivals.push_back(pod);
  }
  std::ranges::sort(arrivals, {},
                    [](const ObjectPtr& pod) { return std::tie(pod->meta.created, pod->meta.name); });
  for (const ObjectPtr& pod : arrivals) {
    const auto current = [&] {
      const ObjectPtr latest = pods_.Find(pod->meta.Key());
      return latest && latest->meta.uid == pod->meta.uid && !latest->finished() ? latest : nullptr;
    };
    if (current() && !current()->meta.deleting) {
      Admitted admitted = co_await Admit(host, *pod);
      if (current()) host.admitted[pod->meta.uid] = std::move(admitted);
    }
    if (const ObjectPtr latest = pods_.Find(pod->meta.Key()); !latest || latest->meta.uid == pod->meta.uid)
      host.arrivals.erase(pod->meta.Key());
    syncs_.Add(pod->meta.Key());
  }
  co_return Next::OnChange();
}

Task<SimulatedNodes::Admitted> SimulatedNodes::Admit(Host& host, Object pod) {
  Admitted admitted{.requests = RequestsOf(pod)};
  if (pod["status"]["extendedResourceClaimStatus"]) admitted.requests.erase("nvidia.com/gpu");
  const std::string scarce = FindShortage(host, admitted.requests);
  if (pod.meta.ns == kReservationNamespace && FaultOf(host.spec.name) == "reject")
    co_return Admitted{.rejection = "the device plugin has no healthy GPU"};
  // Devices are allocated before anything else is looked at.
  if (scarce.find('/') != std::string::npos) co_return Admitted{.rejection = "not enough " + scarce};
  if (!scarce.empty()) co_return Admitted{.rejection = "not enough " + scarce, .reason = "OutOf" + scarce};

  const std::string& backend = host.spec.backend;
  for (const JsonView container : ContainersOf(pod)) {
    const auto count = static_cast<std::size_t>(
        Thousandths(container["resources"]["limits"]
                             [backend == "volcano" ? "volcano.sh/vgpu-number" : "nvidia.com/gpu"]) /
        1000);
    if (count == 0 || backend == "dra") continue;
    Result<Environment> env;
    if (backend == "hami") {
      env = co_await AllocateAsHami(api_, host.spec.name, count);
    } else if (backend == "volcano") {
      env = co_await AllocateAsVolcano(api_, host.spec.name, count);
    } else {
      const std::vector<std::string> gpus = PickGpus(host, admitted.gpus, count);
      admitted.gpus.insert(admitted.gpus.end(), gpus.begin(), gpus.end());
      env = Environment{{"NVIDIA_VISIBLE_DEVICES", Join(gpus, ",")}};
    }
    if (!env) co_return Admitted{.rejection = env.error()};
    admitted.plugin_env[container["name"].Str()] = std::move(*env);
  }
  co_return admitted;
}

std::string SimulatedNodes::FindShortage(const Host& host, const Amounts& requests) const {
  const ObjectPtr node = nodes_.Find(host.spec.name);
  if (!node) return "pods";
  for (const auto& [resource, wanted] : requests) {
    const JsonView allocatable = (*node)["status"]["allocatable"][resource];
    if (!allocatable || wanted == 0) continue;  // A kubelet ignores extended resources that it does not know.
    std::int64_t used = wanted;
    for (const auto& [uid, other] : host.admitted)
      used += other.requests.contains(resource) ? other.requests.at(resource) : 0;
    if (used > KubeletAmount(resource, allocatable)) return resource;
  }
  return {};
}

// Any that are free: a device plugin promises no order. A node that offers more than it has is time-slicing.
std::vector<std::string> SimulatedNodes::PickGpus(const Host& host, const std::vector<std::string>& taken,
                                                  std::size_t count) {
  const std::int64_t offered =
      Thousandths((*nodes_.Find(host.spec.name))["status"]["allocatable"]["nvidia.com/gpu"]) / 1000;
  std::vector<std::string> free;
  for (int i = 0; i < (host.spec.mode == "single" ? offered : host.spec.gpus); ++i) {
    const std::string uuid = host.spec.Uuid(i);
    std::int64_t slices =
        (host.spec.mode == "single" ? 1 : std::max<std::int64_t>(offered / host.spec.gpus, 1)) -
        std::ranges::count(taken, uuid);
    for (const auto& [uid, other] : host.admitted) slices -= std::ranges::count(other.gpus, uuid);
    free.insert(free.end(), std::max<std::int64_t>(slices, 0), uuid);
  }
  while (free.size() > count)
    free.erase(free.begin() + static_cast<std::ptrdiff_t>(api_.loop().Random() % free.size()));
  return free;
}

Task<Reconciled> SimulatedNodes::Sync(std::string key) {
  if (hooks_.delay) co_await Sleep(api_.loop(), hooks_.delay());
  const ObjectPtr pod = pods_.Find(key);
  if (!pod || !hosts_.contains(pod->node())) co_return Next::OnChange();
  Host& host = hosts_.find(pod->node())->second;
  if (host.arrivals.contains(key)) co_return Next::OnChange();

  if (pod->meta.deleting) {
    // One that was never admitted has no container that could hang.
    if (pod->Annotation(kLinger).View() == "true" &&
        (pod->finished() || host.admitted.contains(pod->meta.uid)))
      co_return Next::OnChange();
    // Only a reservation is known to exit cleanly when told to.
    if (!pod->finished()) {
      co_return co_await Report(pod->meta,
                                fmt::format(R"({{"status":{{"phase":"{}"}}}})",
                                            pod->meta.ns == kReservationNamespace ? "Succeeded" : "Failed"));
    }
    const ApiResponse reply = co_await api_.Delete(
        kPods.Path(pod->meta.ns, pod->meta.name),
        fmt::format(R"({{"gracePeriodSeconds":0,"preconditions":{{"uid":"{}"}}}})", pod->meta.uid));
    co_return reply.ok() || reply.not_found() || reply.conflict() ? Reconciled()
                                                                  : Fail("{}", reply.Message());
  }
  const auto admitted = host.admitted.find(pod->meta.uid);
  if (admitted == host.admitted.end()) co_return Next::OnChange();
  // For a while it still reads Running, and the plugin may be back before it has failed.
  if (admitted->second.interrupted) {
    const Reconciled reported = co_await Report(pod->meta, StatusOfInterrupted(*pod));
    if (!reported) co_return reported;
    if (host.admitted.contains(pod->meta.uid)) host.admitted.at(pod->meta.uid).interrupted = false;
    co_await Sleep(api_.loop(), Duration(api_.loop().Random() % 1000));
    co_return Next::After(0s);
  }
  if (!admitted->second.rejection.empty()) {
    co_return co_await Report(pod->meta,
                              fmt::format(R"({{"status":{{"phase":"Failed","reason":"{}","message":{}}}}})",
                                          admitted->second.reason, JsonString(admitted->second.rejection)));
  }
  if (pod->phase() == "Pending") co_return co_await Start(host, pod);
  if ((*pod)["spec"]["containers"].First()["args"].First().View() == "canary")
    co_return co_await Report(pod->meta, CanaryStatus(*pod, host.spec));
  if (const JsonView code = pod->Annotation(kExitCode)) {
    co_return co_await Report(pod->meta, fmt::format(R"({{"status":{{"phase":"{}"}}}})",
                                                     code.View() == "0" ? "Succeeded" : "Failed"));
  }
  co_return Next::OnChange();
}

Task<Reconciled> SimulatedNodes::Start(Host& host, ObjectPtr pod) {
  Admitted admitted = host.admitted.at(pod->meta.uid);
  const ObjectPtr node = nodes_.Find(host.spec.name);
  const std::string injection = node ? node->Annotation(kInjection).Str() : "";
  std::vector<std::string> records;
  for (const JsonView container : ContainersOf(*pod)) {
    const Result<std::string> record = co_await StartContainer(
        api_, *pod, container, admitted.plugin_env[container["name"].Str()], injection);
    if (!record) co_return Next::After(100ms);
    records.push_back(JsonString(container["name"].View()) + ":" + *record);
  }
  std::vector<std::string> conditions{R"({"type":"Initialized","status":"True"})",
                                      R"({"type":"Ready","status":"True"})"};
  if (const JsonView scheduled = (*pod)["status"]["conditions"].First())
    conditions.push_back(scheduled.Dump());
  std::string patch = MergeJson(
      AnnotationPatch(kNodeRecord, "{" + Join(records, ",") + "}"),
      fmt::format(R"({{"status":{{"phase":"Running","conditions":[{}]}}}})", Join(conditions, ",")));
  const bool reports = pod->meta.ns == kReservationNamespace && !admitted.gpus.empty() &&
                       FaultOf(host.spec.name) != "mute" && !pod->Annotation("run.ai/reserve_for_gpu_index");
  if (reports && !hooks_.run_reservation) {
    // Its program may report before the kubelet does.
    if (api_.loop().Random() % 2 == 0) patch = "{}";
    patch = MergeJson(patch, AnnotationPatch("run.ai/reserve_for_gpu_index", admitted.gpus.front()));
    patch = MergeJson(patch, AnnotationPatch("allot.gpu/gpu-model", host.spec.model));
    patch = MergeJson(patch, AnnotationPatch("allot.gpu/gpu-memory", std::to_string(host.spec.gpu_mib)));
  }
  const Reconciled reported = co_await Report(pod->meta, std::move(patch));
  if (const auto running = host.admitted.find(pod->meta.uid);
      reported && reports && hooks_.run_reservation && running != host.admitted.end()) {
    running->second.program = hooks_.run_reservation(pod->meta, admitted.gpus.front());
  }
  co_return reported;
}

Task<Reconciled> SimulatedNodes::Report(Meta pod, std::string patch) {
  const ApiResponse reply =
      co_await api_.Patch(kPods.Path(pod.ns, pod.name) + "/status",
                          MergeJson(patch, fmt::format(R"({{"metadata":{{"uid":"{}"}}}})", pod.uid)));
  if (pods_.Offer(reply) == 0) co_return Fail("{}", reply.Message());
  co_return Next::OnChange();
}

std::string SimulatedNodes::FaultOf(const std::string& node) const {
  const ObjectPtr object = nodes_.Find(node);
  return object ? object->Annotation(kNodeFault).Str() : "";
}

}  // namespace allot::test
