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
  // These two replace the member if it exists.
  void Add(std::string path, std::string_view text);
  void AddJson(std::string path, std::string json) { values_.emplace_back(std::move(path), std::move(json)); }
  void Remove(std::string path) { values_.emplace_back(std::move(path), ""); }

  [[nodiscard]] bool empty() const { return values_.empty(); }
  [[nodiscard]] std::string Text() const;

 private:
  std::vector<std::pair<std::string, std::string>> values_;  // JSON by path, or nothing to remove it.
};

// Edits one map of strings, which need not exist yet. Leaves out what would change nothing. Each key may be
// set once, or removed once, or removed and then set.
class MapEditor {
 public:
  MapEditor(JsonPatch& patch, std::string path, JsonView current)
      : patch_(patch), path_(std::move(path)), current_(current), exists_(current) {}

  void Set(std::string_view key, std::string_view value);
  void Remove(std::string_view key);

 private:
  [[nodiscard]] std::string PathOf(std::string_view key) const;

  JsonPatch& patch_;
  const std::string path_;
  const JsonView current_;
  bool exists_;
  std::set<std::string, std::less<>> removed_;
};

}  // namespace allot
