// Stands in for nvidia-container-runtime: on `create` it adds to the bundle the devices that
// NVIDIA_VISIBLE_DEVICES names, and it hands every command to runc. Follows nvidia-container-toolkit 1.20
// (internal/modifier/cdi.go, internal/config/image/cuda_image.go) in modes "auto" and "cdi".
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "operator/base/text.h"
#include "test/harness/gpu/cdi.h"

namespace allot::test::gpu {
namespace {

using nlohmann::json;
using Words = std::vector<std::string>;

// Devices of this kind need no installed spec: the runtime makes one on the spot.
constexpr std::string_view kAutomaticKind = "runtime.nvidia.com/gpu";

std::string Setting(const std::string& key) {
  std::ifstream file("/etc/nvidia-container-runtime/config.toml");
  for (std::string line; std::getline(file, line);)
    if (line.starts_with(key + " = \"")) return std::string(Split(line, '"')[1]);
  return {};
}

// Empty if the flag is absent.
std::string Flag(const Words& arguments, std::string_view name) {
  const auto flag = std::ranges::find(arguments, name);
  return arguments.end() - flag > 1 ? flag[1] : "";
}

Words RequestedDevices(const Words& env) {
  constexpr std::string_view kPrefix = "NVIDIA_VISIBLE_DEVICES=";
  Words names;
  for (const std::string& variable : env)
    if (variable.starts_with(kPrefix)) names = SplitList(variable.substr(kPrefix.size()));
  if (std::ranges::count(names, "void") > 0) return {};
  for (const std::string& name : names)
    if (name == "all" || name == "none") return {name};
  return names;
}

Result<std::string> AutomaticSpec() {
  const Result<std::vector<Gpu>> gpus = ListGpus();
  if (!gpus) return Fail(gpus);
  std::map<std::string, std::vector<Gpu>> devices = {{"all", *gpus}, {"none", {}}};
  for (std::size_t index = 0; const Gpu& gpu : *gpus)
    devices[gpu.uuid] = devices[std::to_string(index++)] = {gpu};
  return MakeSpec(kAutomaticKind, devices);
}

Result<Edits> EditsFor(Words devices) {
  const std::string default_kind =
      Setting("mode") == "cdi" ? Setting("default-kind") : std::string(kAutomaticKind);
  std::size_t automatic = 0;
  for (std::string& device : devices) {
    if (device.find('=') == std::string::npos) device = fmt::format("{}={}", default_kind, device);
    if (Split(device, '=').front() == kAutomaticKind) ++automatic;
  }
  if (automatic == 0) return Resolve(devices, InstalledSpecs());
  if (automatic < devices.size())
    return Fail("devices of kind {} cannot be mixed with others", kAutomaticKind);
  const Result<std::string> spec = AutomaticSpec();
  if (!spec) return Fail(spec);
  return Resolve(devices, {*spec});
}

// Puts `item` in place of any with the same `key`.
void Replace(json& list, const char* key, const json& item) {
  if (list.is_null()) list = json::array();
  std::erase_if(list.get_ref<json::array_t&>(), [&](const json& old) { return old.at(key) == item.at(key); });
  list.push_back(item);
}

void Apply(const Edits& edits, json& config) {
  Words env = config["process"]["env"];
  std::erase_if(env,
                [&](const std::string& old) { return edits.env.contains(old.substr(0, old.find('='))); });
  for (const auto& [name, value] : edits.env) env.push_back(name + "=" + value);
  config["process"]["env"] = env;

  for (const DeviceNode& node : edits.device_nodes) {
    json device = {{"type", "c"}, {"major", node.major}, {"minor", node.minor}};
    json rule = device;
    device.update({{"path", node.path}, {"fileMode", 0666}});
    rule.update({{"allow", true}, {"access", "rwm"}});
    Replace(config["linux"]["devices"], "path", device);
    config["linux"]["resources"]["devices"].push_back(rule);
  }
  for (const Mount& mount : edits.mounts) {
    Replace(config["mounts"], "destination",
            {{"source", mount.source}, {"destination", mount.destination}, {"options", mount.options}});
  }
  for (const Words& hook : edits.hooks)
    config["hooks"]["createRuntime"].push_back({{"path", hook.front()}, {"args", hook}});
}

Result<> ModifyBundle(const std::filesystem::path& bundle) {
  const std::filesystem::path path = bundle / "config.json";
  json config = json::parse(std::ifstream(path), nullptr, /*allow_exceptions=*/false);
  if (!config.is_object()) return Fail("{} is no OCI specification", path.string());
  const Words devices = RequestedDevices(config.value("/process/env"_json_pointer, Words()));
  if (devices.empty()) return {};
  const Result<Edits> edits = EditsFor(devices);
  if (!edits) return Fail("failed to inject CDI devices: {}", edits.error());
  Apply(*edits, config);
  if (!(std::ofstream(path) << config << std::flush)) return Fail("cannot write {}", path.string());
  return {};
}

// containerd reads the cause of a failure from runc's log, and puts it in the pod's status.
int Refuse(const Words& arguments, const std::string& cause) {
  std::ofstream(Flag(arguments, "--log"), std::ios::app) << json{{"level", "error"}, {"msg", cause}} << '\n';
  fmt::print(stderr, "{}\n", cause);
  return 1;
}

}  // namespace
}  // namespace allot::test::gpu

int main(int argc, char** argv) {
  using namespace allot::test::gpu;
  const Words arguments(argv + 1, argv + argc);
  if (std::ranges::count(arguments, "create") > 0) {
    if (const auto modified = ModifyBundle(Flag(arguments, "--bundle")); !modified)
      return Refuse(arguments,
                    "could not apply required modification to OCI specification: error modifying OCI spec: " +
                        modified.error());
  }
  execvp("runc", argv);
  return Refuse(arguments, "runc is not on the PATH");
}
