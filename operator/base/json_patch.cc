#include "operator/base/json_patch.h"

#include "operator/base/json_value.h"
#include "operator/base/json_writer.h"

namespace allot {

void JsonPatch::Add(std::string path, std::string_view text) {
  AddJson(std::move(path), JsonWriter(text.size() + 2).Text(text).Done());
}

std::string JsonPatch::Text() const {
  JsonWriter patch;
  patch.Array();
  for (const auto& [path, value] : values_) {
    patch.Object().Field("op", value.empty() ? "remove" : "add").Field("path", path);
    if (!value.empty()) patch.Text("value").Raw(value);
    patch.EndObject();
  }
  return patch.EndArray().Done();
}

void MapEditor::Set(std::string_view key, std::string_view value) {
  if (current_[key] && current_[key].View() == value && !removed_.contains(key)) return;
  if (!std::exchange(exists_, true)) patch_.AddJson(path_, "{}");
  patch_.Add(PathOf(key), value);
}

void MapEditor::Remove(std::string_view key) {
  if (current_[key] && removed_.emplace(key).second) patch_.Remove(PathOf(key));
}

std::string MapEditor::PathOf(std::string_view key) const {
  return path_ + (Json::json_pointer() / std::string(key)).to_string();
}

}  // namespace allot
