#pragma once

#include <functional>
#include <string>
#include <vector>

#include "operator/base/result.h"
#include "operator/install/object.h"

namespace allot::install {

inline constexpr std::string_view kReleaseName = "allot";

// What templates can learn of a cluster. By default it is an empty one, as for `helm template`.
struct Target {
  std::string version = "v1.34.3";  // That of config/manifests.
  // Takes an API version without a kind: "apps/v1".
  std::function<Result<bool>(const std::string&)> serves = [](const std::string&) { return false; };
  // Null if there is no such object.
  std::function<Result<Json>(const ObjectId&)> lookup = [](const ObjectId&) { return Json(); };
};

struct Manifest {
  Json object;
  std::string yaml;  // The same, with the chart's layout and comments.
};

struct Release {
  std::vector<Manifest> manifests;  // In the order of kKinds.
  std::string notes;
};

// Renders the chart that this program carries. Fails if the operator would refuse the settings.
[[nodiscard]] Result<Release> RenderChart(const Json& values, const Target& target);

}  // namespace allot::install
