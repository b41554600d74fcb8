#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"
#include "test/harness/gpu/gpus.h"

// The Container Device Interface, as far as NVIDIA's specs use it. Devices are named KIND=NAME.
namespace allot::test::gpu {

inline constexpr std::string_view kManagementKind = "management.nvidia.com/gpu";

struct DeviceNode {
  std::string path;
  unsigned major = 0;
  unsigned minor = 0;
};

struct Mount {
  std::string source;
  std::string destination;
  std::vector<std::string> options;
};

// What a container gains from its devices.
struct Edits {
  std::map<std::string, std::string> env;
  std::vector<DeviceNode> device_nodes;
  std::vector<Mount> mounts;
  std::vector<std::vector<std::string>> hooks;  // Their arguments, from the path on. All are createRuntime.
};

// The JSON of a spec with one device for each name. Any of them also brings the driver's files, and sets
// NVIDIA_VISIBLE_DEVICES to "void". Unless it is for management, each GPU has the hook that caps its memory.
[[nodiscard]] std::string MakeSpec(std::string_view kind,
                                   const std::map<std::string, std::vector<Gpu>>& devices);

// Puts that spec into /var/run/cdi.
void InstallSpec(std::string_view kind, const std::map<std::string, std::vector<Gpu>>& devices);

// The JSON specs in /etc/cdi and /var/run/cdi.
[[nodiscard]] std::vector<std::string> InstalledSpecs();

// Fails if any device is in none of the specs.
[[nodiscard]] Result<Edits> Resolve(const std::vector<std::string>& devices,
                                    const std::vector<std::string>& specs);

}  // namespace allot::test::gpu
