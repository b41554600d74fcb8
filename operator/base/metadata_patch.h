#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "operator/base/meta.h"

namespace allot {

// A patch of labels and annotations, which applies only to the object it was made for.
class MetadataPatch {
 public:
  // Fails with 409 if the object has changed at all since it was read.
  [[nodiscard]] static MetadataPatch IfUnchanged(Meta read) { return MetadataPatch(std::move(read)); }
  // Fails only if it has been replaced by another of the same name.
  [[nodiscard]] static MetadataPatch For(const Meta& object) {
    return MetadataPatch({object.ns, object.name, object.uid});
  }

  // No value removes the key.
  MetadataPatch& Label(std::string_view key, std::optional<std::string> value);
  MetadataPatch& Annotate(std::string_view key, std::optional<std::string> value);
  // Replaces the whole list.
  MetadataPatch& Finalizers(std::vector<std::string> finalizers);

  [[nodiscard]] const Meta& object() const { return object_; }
  [[nodiscard]] std::string Json() const;

 private:
  using Changes = std::map<std::string, std::optional<std::string>>;
  explicit MetadataPatch(Meta object) : object_(std::move(object)) {}

  Meta object_;
  Changes labels_;
  Changes annotations_;
  std::optional<std::vector<std::string>> finalizers_;
};

// A version of zero leaves only the UID as precondition.
[[nodiscard]] std::string DeleteOptionsJson(const std::string& uid, Version version = 0);

}  // namespace allot
