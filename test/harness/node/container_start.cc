#include "test/harness/node/container_start.h"

#include "operator/base/text.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

Task<Result<Object>> ReadConfigMap(Api& api, const Object& pod, JsonView reference) {
  const ApiResponse reply =
      co_await api.Get(Resource{"v1", "configmaps"}.Path(pod.meta.ns, reference["name"].View()));
  if (!reply.ok() && !reference["optional"].IsTrue())
    co_return Fail("configmap {} not found", reference["name"].View());
  co_return Object(reply.body);
}

std::string ResolveField(const Object& pod, std::string_view path) {
  constexpr std::string_view kAnnotations = "metadata.annotations['";
  if (path.starts_with(kAnnotations))
    return pod.Annotation(path.substr(kAnnotations.size(), path.size() - kAnnotations.size() - 2)).Str();
  return path == "metadata.name" ? pod.meta.name : path == "metadata.namespace" ? pod.meta.ns : "";
}

Task<Result<>> ResolveEnvironment(Api& api, const Object& pod, JsonView container, Environment& env) {
  for (const JsonView source : container["envFrom"].Items()) {
    if (!source["configMapRef"]) continue;
    const Result<Object> map = co_await ReadConfigMap(api, pod, source["configMapRef"]);
    if (!map) co_return Fail(map);
    for (const auto& [name, value] : (*map)["data"].Fields()) env[std::string(name)] = value.Str();
  }
  for (const JsonView variable : container["env"].Items()) {
    const JsonView source = variable["valueFrom"];
    if (const JsonView reference = source["configMapKeyRef"]) {
      const Result<Object> map = co_await ReadConfigMap(api, pod, reference);
      if (!map) co_return Fail(map);
      const JsonView value = (*map)["data"][reference["key"].View()];
      if (!value && !reference["optional"].IsTrue())
        co_return Fail("key {} not found", reference["key"].View());
      if (value) env[variable["name"].Str()] = value.Str();
    } else {
      env[variable["name"].Str()] =
          source ? ResolveField(pod, source["fieldRef"]["fieldPath"].View()) : variable["value"].Str();
    }
  }
  co_return Result<>();
}

Task<Result<>> PrepareClaims(Api& api, const Object& pod, JsonView container,
                             std::vector<std::string>& gpus) {
  std::vector<std::string> claims;
  for (const JsonView used : container["resources"]["claims"].Items()) {
    for (const JsonView list : {pod["spec"]["resourceClaims"], pod["status"]["resourceClaimStatuses"]}) {
      for (const JsonView entry : list.Items()) {
        if (entry["name"].View() == used["name"].View() && entry["resourceClaimName"])
          claims.push_back(entry["resourceClaimName"].Str());
      }
    }
  }
  const JsonView extended = pod["status"]["extendedResourceClaimStatus"];
  if (extended["requestMappings"].First()["containerName"].View() == container["name"].View())
    claims.push_back(extended["resourceClaimName"].Str());

  for (const std::string& name : claims) {
    const Object claim(
        (co_await api.Get(Resource{"resource.k8s.io/v1", "resourceclaims"}.Path(pod.meta.ns, name))).body);
    if (claim["status"]["reservedFor"].Dump().find(pod.meta.uid) == std::string::npos)
      co_return Fail("claim {} is not reserved for the pod", name);
    for (const JsonView result : claim["status"]["allocation"]["devices"]["results"].Items()) {
      const std::string_view device = result["device"].View();
      // An instance is recorded as its card.
      gpus.push_back(
          JsonString(result["driver"].View() == "gpu.nvidia.com"
                         ? fmt::format("GPU-{}-{}", result["pool"].View(), Split(device, '-').at(1))
                         : KeyOf(result["pool"].View(), device)));
    }
  }
  co_return Result<>();
}

}  // namespace

Task<Result<std::string>> StartContainer(Api& api, Object pod, JsonView container, Environment env,
                                         std::string injection) {
  const bool from_plugin = env.contains("NVIDIA_VISIBLE_DEVICES");
  std::vector<std::string> gpus;
  Result<> ready = co_await ResolveEnvironment(api, pod, container, env);
  if (ready) ready = co_await PrepareClaims(api, pod, container, gpus);
  if (!ready) co_return Fail(ready);

  std::vector<std::string> variables;
  for (const auto& [name, value] : env) variables.push_back(JsonString(name) + ":" + JsonString(value));
  const std::string_view devices =
      injection == "nri" && !from_plugin
          ? pod.Annotation("nvidia.cdi.k8s.io/container." + container["name"].Str()).View()
          : std::string_view(env["NVIDIA_VISIBLE_DEVICES"]);
  if (injection == "nri" && pod["spec"]["runtimeClassName"]) co_return Fail("no such runtime handler");
  for (const std::string& device : SplitList(devices)) {
    if (device == "void" || device == "none") continue;
    if (!injection.empty() && !from_plugin && !device.starts_with("k8s.device-plugin.nvidia.com/gpu="))
      co_return Fail("unresolvable CDI device {}", device);
    gpus.push_back(JsonString(device.substr(device.find('=') + 1)));
  }
  co_return fmt::format(R"({{"gpus":[{}],"env":{{{}}}}})", Join(gpus, ","), Join(variables, ","));
}

}  // namespace allot::test
