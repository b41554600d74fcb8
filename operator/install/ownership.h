#pragma once

#include <string>
#include <string_view>

#include "operator/install/object.h"

// Whose an object in the cluster is, going by its metadata.
namespace allot::install {

// The chart gives this label to all that it makes, but for the CRDs.
inline constexpr std::string_view kPartOfAllot = "app.kubernetes.io/part-of=allot";
inline const std::string kHelmReleaseAnnotation = "meta.helm.sh/release-name";

[[nodiscard]] bool IsPartOfAllot(const Json& object);

// Whether it outlives an uninstall.
[[nodiscard]] bool IsKept(const Json& object);

// Whether `allot install` made it, or `kubectl apply` did from Allot's manifests. The label alone does not
// say: users copy it.
[[nodiscard]] bool IsInstalled(const Json& object);

// A JSON patch that makes the fields that kubectl applied ours, so that applying drops those that the chart
// no longer has. Empty if there is no need.
[[nodiscard]] Json TakeOverFromKubectl(const Json& object);

}  // namespace allot::install
