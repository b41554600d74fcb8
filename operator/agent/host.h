#pragma once

#include <filesystem>
#include <optional>
#include <string>

// What the agent reads from the node's files.
namespace allot {

// The UID of the pod that a /proc/PID/cgroup file puts its process in, or empty.
[[nodiscard]] std::string PodInCgroups(std::string_view cgroups);
[[nodiscard]] std::string PodOfProcess(unsigned pid);

[[nodiscard]] std::string BootId();
[[nodiscard]] bool HasCgroupV2();
// Whether the container toolkit applies memory limits, as the CDI specs in that folder show. Unset if there
// is none to tell by.
[[nodiscard]] std::optional<bool> ToolkitHasMemoryHook(const std::filesystem::path& specs);

}  // namespace allot
