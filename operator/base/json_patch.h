#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/json.h"

namespace allot {

// An RFC 6902 patch. Paths are already escaped.
class JsonPatch {
 public:
  static constexpr std::string_view kMediaType = "application/json-patch+json";

  // These two replace the member if it exists.
  void Add(std::string path, std::string_view text);
  void AddJson(std::string path, std::string json) {
    steps_.push_back({"add", std::move(path), std::move(json)});
  }
  void Remove(std::string path) { steps_.push_back({"remove", std::move(path)}); }
  // The API server refuses the whole patch, with 422, unless the member has that value.
  void Test(std::string path, std::string_view text);

  [[nodiscard]] bool empty() const { return steps_.empty(); }
  [[nodiscard]] std::string Text() const;

 private:
  struct Step {
    std::string_view op;
    std::string path;
    std::string json;
  };

  std::vector<Step> steps_;
};

// The path of one member of the map at `path`.
[[nodiscard]] std::string MemberPath(std::string_view path, std::string_view key);

// Edits one map of strings, which need not exist yet. Leaves out what would change nothing. Each key may be
// set once, or removed once, or removed and then set.
class MapEditor {
 public:
  MapEditor(JsonPatch& patch, std::string path, JsonView current)
      : patch_(patch), path_(std::move(path)), current_(current), exists_(current) {}

  void Set(std::string_view key, std::string_view value);
  void Remove(std::string_view key);

 private:
  JsonPatch& patch_;
  const std::string path_;
  const JsonView current_;
  bool exists_;
  std::set<std::string, std::less<>> removed_;
};

}  // namespace allot
