#include "operator/base/json_patch.h"

#include "operator/base/json_value.h"
#include "operator/base/json_writer.h"

namespace allot {
namespace {

std::string AsJson(std::string_view text) { return JsonWriter(text.size() + 2).Text(text).Done(); }

}  // namespace

void JsonPatch::Add(std::string path, std::string_view text) { AddJson(std::move(path), AsJson(text)); }

void JsonPatch::Test(std::string path, std::string_view text) {
  steps_.push_back({"test", std::move(path), AsJson(text)});
}

std::string JsonPatch::Text() const {
  JsonWriter patch;
  patch.Array();
  for (const auto& [op, path, value] : steps_) {
    patch.Object().Field("op", op).Field("path", path);
    if (!value.empty()) patch.Text("value").Raw(value);
    patch.EndObject();
  }
  return patch.EndArray().Done();
}

void MapEditor::Set(std::string_view key, std::string_view value) {
  if (current_[key] && current_[key].View() == value && !removed_.contains(key)) return;
  if (!std::exchange(exists_, true)) patch_.AddJson(path_, "{}");
  patch_.Add(MemberPath(path_, key), value);
}

void MapEditor::Remove(std::string_view key) {
  if (current_[key] && removed_.emplace(key).second) patch_.Remove(MemberPath(path_, key));
}

std::string MemberPath(std::string_view path, std::string_view key) {
  return std::string(path) + (Json::json_pointer() / std::string(key)).to_string();
}

}  // namespace allot
