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
  // Fails with 422 if it has been replaced, has another value for that label, or lacks a key to remove.
  [[nodiscard]] static MetadataPatch IfLabelled(const Meta& object, std::string_view key, std::string value);

  // No value removes the key.
  MetadataPatch& Label(std::string_view key, std::optional<std::string> value);
  MetadataPatch& Annotate(std::string_view key, std::optional<std::string> value);
  // Replaces the whole list.
  MetadataPatch& Finalizers(std::vector<std::string> finalizers);

  [[nodiscard]] const Meta& object() const { return object_; }
  [[nodiscard]] std::string Json() const;
  [[nodiscard]] std::string MediaType() const;

 private:
  using Changes = std::map<std::string, std::optional<std::string>>;
  explicit MetadataPatch(Meta object) : object_(std::move(object)) {}
  [[nodiscard]] std::string Steps() const;

  Meta object_;
  std::map<std::string, std::string> required_labels_;  // No merge patch can require those.
  Changes labels_;
  Changes annotations_;
  std::optional<std::vector<std::string>> finalizers_;
};

// A version of zero leaves only the UID as precondition.
[[nodiscard]] std::string DeleteOptionsJson(const std::string& uid, Version version = 0);

}  // namespace allot
