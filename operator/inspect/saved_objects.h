#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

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
    std::string place;      // File and line, for messages.
    std::size_t order = 0;  // Rises through the files.
    JsonView written;       // Before the repairs.
  };

  SavedObjects() = default;
  // For manifests that are to be applied in that namespace. They may leave their names to generateName.
  explicit SavedObjects(std::string ns) : default_ns_(std::move(ns)), manifests_(true) {}

  // Takes documents, lists and typed lists. The path "-" is standard input.
  [[nodiscard]] Result<> AddFile(const std::string& path);
  // The same for a text. `name` stands for it in messages.
  [[nodiscard]] Result<> AddText(std::string_view text, const std::string& name);
  // By its key in all(). Views of it stay valid.
  void Erase(const std::string& id) { objects_.erase(id); }

  // By group, kind, namespace and name.
  [[nodiscard]] const std::map<std::string, Object>& all() const { return objects_; }
  // `type` is a group and a kind, as "v1 Pod" or "apps Deployment". Null if there is none.
  [[nodiscard]] const Object* Find(std::string_view type, std::string_view key) const;
  // In one namespace, or in all.
  [[nodiscard]] std::vector<const Object*> AllOf(std::string_view type, std::string_view ns = {}) const;

 private:
  // Refuses a long file that is plainly something else, such as a log, before the rest is read.
  [[nodiscard]] static Result<> CheckStart(std::string_view start);
  [[nodiscard]] Result<> Add(Object found, std::span<const std::string> item_places = {});
  [[nodiscard]] Result<> AddItems(const Object& list, JsonView items, std::span<const std::string> places);

  std::string default_ns_ = "default";
  bool manifests_ = false;
  std::deque<JsonDocument> documents_;
  std::map<std::string, Object> objects_;
};

}  // namespace allot::inspect
