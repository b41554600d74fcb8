#include "operator/base/json_patch.h"

#include "operator/base/json_value.h"
#include "operator/base/json_writer.h"

namespace allot {

std::string JsonPatch::Text() const {
  JsonWriter patch;
  patch.Array();
  for (const auto& [kind, path, value] : operations_) {
    patch.Object().Field("op", kind == Kind::kRemove ? "remove" : "add").Field("path", path);
    if (kind == Kind::kAddText) patch.Field("value", value);
    if (kind == Kind::kAddJson) patch.Text("value").Raw(value);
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
