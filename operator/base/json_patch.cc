#include "operator/base/json_patch.h"

namespace allot {

void JsonPatch::Add(std::string_view path, std::string_view json) {
  operations_.append(empty() ? "" : ",").append(R"({"op":"add","path":)").append(JsonString(path));
  operations_.append(R"(,"value":)").append(json).append("}");
}

void JsonPatch::Remove(std::string_view path) {
  operations_.append(empty() ? "" : ",")
      .append(R"({"op":"remove","path":)")
      .append(JsonString(path))
      .append("}");
}

void MapEditor::Set(std::string_view key, std::string_view value) {
  if (current_[key] && current_[key].View() == value && !removed_.contains(key)) return;
  if (!std::exchange(exists_, true)) patch_.Add(path_, "{}");
  patch_.Add(PathOf(key), JsonString(value));
}

void MapEditor::Remove(std::string_view key) {
  if (current_[key] && removed_.emplace(key).second) patch_.Remove(PathOf(key));
}

std::string MapEditor::PathOf(std::string_view key) const {
  std::string path = path_ + "/";
  for (const char c : key) {
    if (c == '~' || c == '/') {
      path += c == '~' ? "~0" : "~1";
    } else {
      path += c;
    }
  }
  return path;
}

}  // namespace allot
