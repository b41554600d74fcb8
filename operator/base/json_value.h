#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "operator/base/json.h"

// JSON is read through JsonView, and built as these values.
namespace allot {

using Json = nlohmann::json;

// Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] inline std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

[[nodiscard]] inline Json Copy(JsonView view) { return Json::parse(view.Dump()); }

// What makes the API server refuse a write to any other object or, unless it is zero, any other version.
[[nodiscard]] inline Json Preconditions(const std::string& uid, Version version) {
  Json json = {{"uid", uid}};
  if (version != 0) json["resourceVersion"] = std::to_string(version);
  return json;
}

}  // namespace allot
