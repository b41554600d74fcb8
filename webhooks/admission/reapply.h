#pragma once

#include <map>
#include <string>

#include "operator/base/json_patch.h"
#include "operator/model/pod_view.h"
#include "operator/model/settings.h"

// Applying a pod's manifest again asks to undo what admission rewrote, which the API server forbids.
namespace allot {

// What admission has overwritten or removed, kept on the pod to tell an unchanged manifest from a changed
// one.
class AsWritten {
 public:
  // Admission may see a pod twice, so it starts from what the pod has on record.
  explicit AsWritten(std::string_view record);

  void Annotation(std::string_view key, std::string_view value) { Note(std::string(key), value); }
  void Resource(std::string_view container, std::string_view list, std::string_view name,
                std::string_view amount);
  void Variable(std::string_view container, JsonView variable);

  [[nodiscard]] bool empty() const { return values_.empty(); }
  [[nodiscard]] std::string Text() const;

  // Rewrites again whatever `updated` has as it was first written, to what `stored` has.
  void Redo(const PodView& updated, const PodView& stored, JsonPatch& patch) const;

 private:
  void Note(std::string key, std::string_view value) { values_[std::move(key)] = value; }
  [[nodiscard]] bool Has(const std::string& key, std::string_view value) const;
  void RedoResources(const ContainerView& updated, JsonView stored, JsonPatch& patch) const;
  void RedoVariables(const ContainerView& updated, JsonView stored, JsonPatch& patch) const;

  std::map<std::string, std::string> values_;
};

// The patch that makes an update of a pod ask for none of that. Real changes are left in, to be refused.
[[nodiscard]] JsonPatch Reapply(const PodView& updated, const PodView& stored, const Settings& settings);

}  // namespace allot
