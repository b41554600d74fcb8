#pragma once

#include <map>
#include <string_view>

namespace allot::install {

// config/chart as it was when this program was built, by path: "values.yaml", "templates/rbac.yaml".
[[nodiscard]] const std::map<std::string_view, std::string_view>& ChartFiles();

}  // namespace allot::install
