#pragma once

#include <set>
#include <string>
#include <string_view>

#include "operator/base/json_value.h"

namespace allot {

// An RFC 6902 patch. Paths are already escaped.
class JsonPatch {
 public:
  // Replaces the member if it exists.
  void Add(std::string_view path, Json value) {
    operations_.push_back({{"op", "add"}, {"path", path}, {"value", std::move(value)}});
  }
  void Remove(std::string_view path) { operations_.push_back({{"op", "remove"}, {"path", path}}); }

  [[nodiscard]] bool empty() const { return operations_.empty(); }
  [[nodiscard]] std::string Text() const { return Dump(operations_); }

 private:
  Json operations_ = Json::array();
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
