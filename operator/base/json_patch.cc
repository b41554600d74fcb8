#include "operator/base/json_patch.h"

namespace allot {

void MapEditor::Set(std::string_view key, std::string_view value) {
  if (current_[key] && current_[key].View() == value && !removed_.contains(key)) return;
  if (!std::exchange(exists_, true)) patch_.Add(path_, Json::object());
  patch_.Add(PathOf(key), value);
}

void MapEditor::Remove(std::string_view key) {
  if (current_[key] && removed_.emplace(key).second) patch_.Remove(PathOf(key));
}

std::string MapEditor::PathOf(std::string_view key) const {
  return path_ + (Json::json_pointer() / std::string(key)).to_string();
}

}  // namespace allot
