#include "test/harness/gpu/cdi.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "operator/base/text.h"

namespace allot::test::gpu {
namespace {

using nlohmann::json;

constexpr const char* kHook = "/opt/gpu/bin/nvidia-cdi-hook";

json DriverEdits() {
  json edits = {{"env", json::array({"NVIDIA_VISIBLE_DEVICES=void"})}};
  for (const char* path : {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"})
    edits["deviceNodes"].push_back({{"path", path}});
  for (const char* path : {"/usr/bin/nvidia-smi", "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"}) {
    edits["mounts"].push_back({{"hostPath", path},
                               {"containerPath", path},
                               {"options", {"ro", "nosuid", "nodev", "rbind", "rprivate"}}});
  }
  return edits;
}

Result<> Append(const json& from, Edits& to) {
  for (const std::string& variable : from.value("env", std::vector<std::string>())) {
    const std::size_t equals = variable.find('=');
    to.env[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  for (const json& node : from.value("deviceNodes", json::array())) {
    const std::string path = node.at("path");
    struct stat host{};
    if (stat(path.c_str(), &host) != 0) return Fail("failed to stat CDI host device {}", Quote(path));
    to.device_nodes.push_back({path, major(host.st_rdev), minor(host.st_rdev)});
  }
  for (const json& mount : from.value("mounts", json::array()))
    to.mounts.push_back({mount.at("hostPath"), mount.at("containerPath"), mount.at("options")});
  for (const json& hook : from.value("hooks", json::array())) to.hooks.push_back(hook.at("args"));
  return {};
}

}  // namespace

std::string MakeSpec(std::string_view kind, const std::map<std::string, std::vector<Gpu>>& devices) {
  json spec = {{"cdiVersion", "0.5.0"}, {"kind", kind}, {"containerEdits", DriverEdits()}};
  for (const auto& [name, gpus] : devices) {
    json edits = {{"deviceNodes", json::array()}};
    for (const Gpu& gpu : gpus) {
      edits["deviceNodes"].push_back({{"path", gpu.device_node}});
      if (kind == kManagementKind) continue;
      edits["hooks"].push_back({{"hookName", "createRuntime"},
                                {"path", kHook},
                                {"args", {kHook, "apply-cuda-memory-limits", "--gpu-id", gpu.uuid}}});
    }
    spec["devices"].push_back({{"name", name}, {"containerEdits", edits}});
  }
  return spec.dump(2);
}

// By a rename, because containerd watches the folder.
void InstallSpec(std::string_view kind, const std::map<std::string, std::vector<Gpu>>& devices) {
  const std::string stem =
      fmt::format("/var/run/cdi/{}-{}", Split(kind, '/').front(), Split(kind, '/').back());
  std::ofstream(stem + ".tmp") << MakeSpec(kind, devices);
  std::filesystem::rename(stem + ".tmp", stem + ".json");
}

std::vector<std::string> InstalledSpecs() {
  std::vector<std::string> specs;
  for (const char* folder : {"/etc/cdi", "/var/run/cdi"}) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
      if (entry.path().extension() != ".json") continue;
      std::ifstream file(entry.path());
      specs.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
    }
  }
  return specs;
}

Result<Edits> Resolve(const std::vector<std::string>& devices, const std::vector<std::string>& specs) {
  std::set<std::string> unresolved(devices.begin(), devices.end());
  std::vector<json> chosen;
  for (const std::string& text : specs) {
    const json spec = json::parse(text);
    const std::size_t before = chosen.size();
    for (const json& device : spec.at("devices")) {
      if (unresolved.erase(spec.value("kind", "") + "=" + device.value("name", "")) > 0)
        chosen.push_back(device.at("containerEdits"));
    }
    if (chosen.size() > before) chosen.push_back(spec.at("containerEdits"));
  }
  if (!unresolved.empty())
    return Fail("unresolvable CDI devices {}", Join(std::vector(unresolved.begin(), unresolved.end()), ", "));
  Edits edits;
  for (const json& more : chosen)
    if (const Result<> appended = Append(more, edits); !appended) return Fail(appended);
  return edits;
}

}  // namespace allot::test::gpu
