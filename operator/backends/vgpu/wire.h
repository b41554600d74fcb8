#pragma once

#include <span>
#include <string>
#include <vector>

#include "operator/backends/vgpu/dialect.h"
#include "operator/model/node.h"
#include "operator/model/pod.h"
#include "operator/model/pod_view.h"
#include "operator/model/settings.h"

// The annotations through which HAMi's and Volcano's device plugins speak with a scheduler.
namespace allot {

struct Registration {
  std::vector<Device> devices;
  std::vector<std::string> problems;  // One for each entry that could not be read.
};

// Any of the five forms that the plugins have used.
[[nodiscard]] Registration ParseRegistration(std::string_view text, Backend plugin, const Settings& settings);

// Lenient, because schedulers differ in whether they write the empty segments.
[[nodiscard]] std::vector<Grant> ParseDeviceList(std::string_view text, Backend plugin, const PodView& pod,
                                                 const Settings& settings);
// Exactly as the plugin reads it: one segment for each container that it counts.
[[nodiscard]] std::string FormatDeviceList(std::span<const Grant> grants, const Sharing& sharing,
                                           const Settings& settings);

// A value that does not parse reads as a lock from long ago.
[[nodiscard]] NodeLock ParseLock(std::string_view text);
[[nodiscard]] std::string FormatLock(WallTime now, const Meta& pod);

}  // namespace allot
