#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/meta.h"

namespace allot {

// How a container that shares a GPU is told which one. It must match how the node's runtime is set up.
enum class Injection {
  kUuid,  // NVIDIA's runtime reads a bare UUID from NVIDIA_VISIBLE_DEVICES.
  kCdi,   // It reads a CDI name from there.
  kNri,   // There is no such runtime. NVIDIA's NRI plugin reads a CDI name from a pod annotation.
};

[[nodiscard]] constexpr std::string_view NameOf(Injection injection) {
  switch (injection) {
    case Injection::kUuid: return "uuid";
    case Injection::kCdi: return "cdi";
    case Injection::kNri: return "nri";
  }
  return {};
}

// What the runtime calls the GPU.
[[nodiscard]] inline std::string DeviceName(Injection injection, const std::string& uuid) {
  return injection == Injection::kUuid ? uuid : "k8s.device-plugin.nvidia.com/gpu=" + uuid;
}

// The GPU Operator's configuration, as far as it concerns Allot.
struct ClusterPolicy {
  Meta meta;
  Injection injection = Injection::kUuid;
  bool toolkit_caps = false;  // The container toolkit that it installs applies the driver's memory limits.
  bool ignored = false;       // The GPU Operator follows another one.
};

using ClusterPolicyPtr = std::shared_ptr<const ClusterPolicy>;

// The one that the GPU Operator follows, or null.
[[nodiscard]] ClusterPolicyPtr Followed(std::vector<ClusterPolicyPtr> policies);

}  // namespace allot
