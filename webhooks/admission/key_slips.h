#pragma once

#include <string>
#include <vector>

#include "operator/backends/request_syntax.h"

// Warnings of keys that will not do what their author meant, where or as they are written.
namespace allot {

// Allot's own prefix, on a key that it does not read there.
void WarnOfUnknownKeys(const PodView& pod, std::vector<std::string>& warnings);

// A request that is misspelt, or is not where requests are read. Such a pod may never reach admission.
void WarnOfNearMisses(const PodView& pod, std::vector<std::string>& warnings);

// A bare number that is too few MiB to hold even a CUDA context, and is probably GiB.
void WarnOfTinyMemory(const PodView& pod, const GpuRequest& request, std::vector<std::string>& warnings);

// Keys on a workload of that kind itself, which none of its `pods` has. `path` leads to their template.
void WarnOfOuterKeys(JsonView metadata, std::string_view kind, std::span<const PodView> pods,
                     std::string_view path, std::vector<std::string>& warnings);

}  // namespace allot
