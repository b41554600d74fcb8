#include "operator/codec/resource_list.h"

#include <algorithm>

#include "operator/model/keys.h"

namespace allot {
namespace {

bool ResizeIsInfeasible(JsonView status) {
  for (const JsonView condition : status["conditions"].Items()) {
    if (condition["type"].View() == "PodResizePending") return condition["reason"].View() == "Infeasible";
  }
  return false;
}

Resources ContainerRequests(const PodView& pod, const ContainerView& container) {
  Resources wanted = ReadResourceList(container.json["resources"]["requests"]);
  if (container.kind == ContainerKind::kInit) return wanted;
  const bool app = container.kind == ContainerKind::kApp;
  for (const JsonView status : pod.status[app ? "containerStatuses" : "initContainerStatuses"].Items()) {
    if (status["name"].View() != container.name() || !status["resources"]) continue;
    if (ResizeIsInfeasible(pod.status)) wanted = {};
    wanted.RaiseTo(ReadResourceList(status["resources"]["requests"]));
    wanted.RaiseTo(ReadResourceList(status["allocatedResources"]));
  }
  return wanted;
}

}  // namespace

Resources ReadResourceList(JsonView list) {
  Resources resources;
  for (const auto& [name, value] : list.Fields()) {
    const std::int64_t amount = std::max<std::int64_t>(
        ParseQuantity(value.Scalar(), name == "cpu" ? Scale::kThousandths : Scale::kUnits).value_or(0), 0);
    if (name == "cpu") {
      resources.cpu_milli = amount;
    } else if (name == "memory") {
      resources.memory = amount;
    } else if (name == "ephemeral-storage") {
      resources.ephemeral = amount;
    } else if (name == keys::kWholeGpu) {
      resources.gpus = std::min(amount, kMillion);
    } else if (name != "pods") {
      resources.SetExtended(name, amount);
    }
  }
  return resources;
}

Resources ReadPodRequests(const PodView& pod) {
  Resources running;  // The sidecars so far, and in the end the app containers too.
  Resources starting;
  for (const ContainerView& container : pod.containers) {
    Resources own = ContainerRequests(pod, container);
    if (container.kind == ContainerKind::kInit) {
      starting.RaiseTo(own += running);
    } else {
      (running += own).Saturate();
    }
  }
  running.RaiseTo(starting);

  if (const JsonView whole_pod = pod.spec["resources"]["requests"]) {
    const Resources given = ReadResourceList(whole_pod);
    if (whole_pod["cpu"]) running.cpu_milli = given.cpu_milli;
    if (whole_pod["memory"]) running.memory = given.memory;
    for (const auto& [name, amount] : given.extended) running.SetExtended(name, amount);
  }
  (running += ReadResourceList(pod.spec["overhead"])).Saturate();
  running.gpus = std::min(running.gpus, kMillion);
  return running;
}

}  // namespace allot
