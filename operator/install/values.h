#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/base/result.h"
#include "operator/install/json.h"

namespace allot::install {

// From the weakest to the strongest.
struct ValueFlags {
  std::vector<std::string> files;
  std::vector<std::string> assignments;
  std::vector<std::string> text_assignments;
  std::optional<std::string> image;
};

// One YAML map, or nothing.
[[nodiscard]] Result<Json> ParseValues(std::string_view text);

// The values that the flags give, checked against the chart's schema.
[[nodiscard]] Result<Json> ReadValues(const ValueFlags& flags);

// What the user has chosen: the `given` values on top of the `earlier` ones. A list is replaced whole. Null
// takes a choice back; in a map of the user's own keys, such as `resources`, it removes the default too.
[[nodiscard]] Json ChooseValues(const Json& given, Json earlier = Json::object());

// The chart's defaults, with the choices on top.
[[nodiscard]] Json WithDefaults(const Json& chosen);

}  // namespace allot::install
