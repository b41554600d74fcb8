#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>

#include "operator/base/json.h"

namespace allot::inspect {

// The API objects in files that people saved or wrote, as an API server would have served them: each once,
// with a namespace, a UID, requests beside its limits, and text for the values of labels and annotations.
class SavedObjects {
 public:
  struct Object {
    std::string group_version;
    std::string kind;
    JsonView json;
    std::string place;  // File and line, for messages.
  };

  // Takes documents, lists and typed lists. The path "-" is standard input.
  [[nodiscard]] Result<> AddFile(const std::string& path);

  // By group, kind, namespace and name.
  [[nodiscard]] const std::map<std::string, Object>& all() const { return objects_; }

 private:
  // Refuses a long file that is plainly something else, such as a log, before the rest is read.
  [[nodiscard]] static Result<> CheckStart(std::string_view start);
  [[nodiscard]] Result<> Add(Object found, std::span<const std::string> item_places = {});
  [[nodiscard]] Result<> AddItems(const Object& list, JsonView items, std::span<const std::string> places);

  std::deque<JsonDocument> documents_;
  std::map<std::string, Object> objects_;
};

}  // namespace allot::inspect
