#include "test/harness/cluster/manifests.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "operator/base/documents.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using Json = nlohmann::json;

bool ShapesTheChart(std::string_view setting) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"scheduler=", "backend=", "namespace=", "blockVisibleDevices=", "autoscaling.", "allGpuPods.",
       "queueSources=", "reservation.namespace=", "reservation.serviceAccount=",
       "reservation.priorityClassName="});
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return setting.starts_with(prefix); });
}

Result<std::string> ManifestText(const std::vector<std::string>& settings) {
  const std::filesystem::path config = SourceDirectory() / "config";
  if (std::ranges::none_of(settings, ShapesTheChart)) {
    return ReadFile(config / "manifests/kept/kept.yaml") + "---\n" +
           ReadFile(config / "manifests/allot.yaml");
  }
  Command helm{FindTool("helm"),       "template", "allot", config / "chart", "--namespace=default",
               "--kube-version=1.34.3"};
  for (const std::string& setting : settings) {
    if (setting.starts_with("queueSources=")) {
      helm.push_back(
          fmt::format("--set=settings.queueSources={{{}}}", setting.substr(setting.find('=') + 1)));
    } else if (ShapesTheChart(setting)) {
      helm.push_back("--set=settings." + setting);
    }
  }
  const Output rendered = RunCommand(helm);
  if (!rendered.ok()) return Fail("cannot render the chart: {}", rendered.err);
  // With `scheduler: kai` the chart counts on KAI to have brought this.
  const bool has_crd = rendered.out.find("name: bindrequests.scheduling.run.ai") != std::string::npos;
  return (has_crd ? "" : ReadFile(SourceDirectory() / "crds/bindrequest.yaml")) + rendered.out;
}

Result<Json> ParseObjects(std::string_view yaml) {
  const auto documents = ParseDocuments(yaml);
  if (!documents) return Fail("cannot read the manifests: {}", documents.error());
  Json objects = Json::array();
  for (const Document& document : *documents) objects.push_back(Json::parse(document.json));
  return objects;
}

const Json* FindObject(const Json& objects, const std::string& kind, const std::string& name) {
  for (const Json& object : objects) {
    if (object.at("kind") == kind && object.at("metadata").at("name") == name) return &object;
  }
  return nullptr;
}

std::string ReplaceAll(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

Workload ReadWorkload(const Json& objects, const Json& deployment, LoopbackService service,
                      const std::string& root) {
  const Json& pod = deployment.at("/spec/template/spec"_json_pointer);
  const Json& container = pod.at("containers").at(0);
  Workload workload{.ns = deployment.at("metadata").at("namespace"),
                    .service_account = pod.at("serviceAccountName")};

  std::map<std::string, std::string> mounts;
  for (const Json& mount : container.at("volumeMounts")) mounts[mount.at("name")] = mount.at("mountPath");
  const auto localize = [&](std::string text) {
    for (const auto& [name, path] : mounts) text = ReplaceAll(text, path + "/", root + path + "/");
    return ReplaceAll(text, fmt::format("allot.{}.svc:9444", workload.ns),
                      fmt::format("127.0.0.1:{}", service.extender_port));
  };

  for (const Json& variable : container.value("env", Json::array())) {
    if (variable.contains("value"))
      workload.env.push_back(fmt::format("{}={}", variable.value("name", ""), variable.value("value", "")));
  }
  for (std::string arg : container.at("args")) {
    for (const Json& variable : container.value("env", Json::array())) {
      const Json source = variable.value("/valueFrom/configMapKeyRef"_json_pointer, Json());
      if (source.is_null()) continue;
      const std::string value =
          FindObject(objects, "ConfigMap", source.at("name"))->at("data").at(source.value("key", ""));
      arg = ReplaceAll(arg, "$(" + variable.value("name", "") + ")", value);
    }
    workload.args.push_back(localize(arg));
  }
  for (const Json& volume : pod.at("volumes")) {
    const std::string folder = root + mounts.at(volume.at("name"));
    if (volume.contains("secret")) {
      workload.secret = volume.at("secret").at("secretName");
      workload.secret_folder = folder;
    } else if (const Json* map = FindObject(objects, "ConfigMap", volume.at("configMap").at("name"))) {
      for (const auto& file : map->at("data").items())
        workload.files[folder + "/" + file.key()] = localize(file.value());
    }
  }
  return workload;
}

void MoveToLoopback(Json& object, LoopbackService service) {
  if (object.at("kind") == "Deployment") object["spec"]["replicas"] = 0;
  if (!object.contains("webhooks")) return;
  for (Json& webhook : object["webhooks"]) {
    const std::string path = webhook.at("/clientConfig/service/path"_json_pointer);
    webhook["clientConfig"] = {{"url", fmt::format("https://127.0.0.1:{}{}", service.webhook_port, path)}};
  }
}

}  // namespace

Result<Manifests> LoadManifests(const std::vector<std::string>& settings, LoopbackService service,
                                const std::filesystem::path& root) {
  auto objects = ManifestText(settings).and_then(ParseObjects);
  if (!objects) return Fail(objects);
  const Json* allot = FindObject(*objects, "Deployment", "allot");
  const Json* reservation = FindObject(*objects, "RoleBinding", "allot-reservation");
  if (!allot || !reservation)
    return Fail("the manifests lack the Deployment allot or the reservation's account");

  Manifests manifests{.allot = ReadWorkload(*objects, *allot, service, root),
                      .reservation_ns = reservation->at("/subjects/0/namespace"_json_pointer),
                      .reservation_account = reservation->at("/subjects/0/name"_json_pointer)};
  if (const Json* scheduler = FindObject(*objects, "Deployment", "allot-scheduler")) {
    manifests.scheduler = ReadWorkload(*objects, *scheduler, service, root);
  }
  for (Json& object : *objects) MoveToLoopback(object, service);
  manifests.list = Json{{"apiVersion", "v1"}, {"kind", "List"}, {"items", *objects}}.dump();
  return manifests;
}

Result<std::string> WithKubeconfig(const std::string& scheduler_config, const std::string& kubeconfig) {
  auto objects = ParseObjects(scheduler_config);
  if (!objects) return Fail(objects);
  objects->at(0)["clientConnection"]["kubeconfig"] = kubeconfig;
  return objects->at(0).dump(2);
}

}  // namespace allot::test
