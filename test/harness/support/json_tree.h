#pragma once

#include <map>
#include <variant>

#include "operator/base/json.h"

namespace allot::test {

// Throws if the text is not JSON.
[[nodiscard]] JsonDocument MustParse(std::string_view json);

// Edits to parsed documents, which must outlive it. Only what is edited is taken apart, so it costs a
// fraction of what nlohmann::json does.
class JsonTree {
 public:
  using Fields = std::map<std::string, JsonTree, std::less<>>;
  using Items = std::vector<JsonTree>;

  JsonTree(JsonView view = {}) : value_(view) {}
  JsonTree(std::string text) : value_(std::move(text)) {}
  JsonTree(std::string_view text) : JsonTree(std::string(text)) {}
  JsonTree(const char* text) : JsonTree(std::string(text)) {}
  JsonTree(std::int64_t number) : value_(number) {}
  JsonTree(Fields fields) : value_(std::move(fields)) {}
  JsonTree(Items items) : value_(std::move(items)) {}

  // These make it an object or an array, if it is not one.
  Fields& fields();
  Items& items();
  JsonTree& operator[](std::string_view key) { return fields()[std::string(key)]; }

  // Whether it has no items and no fields.
  [[nodiscard]] bool IsEmpty();
  // By JSON pointer. Throws if nothing is there.
  JsonTree& At(std::string_view pointer);

  JsonTree& Merge(JsonView merge_patch);
  // Knows "add" and "remove". Throws if a step does not apply.
  JsonTree& Patch(JsonView json_patch);

  // With its keys in order, so that equal trees have equal texts.
  [[nodiscard]] std::string Dump() const;

 private:
  struct Printer;

  // Empty once it has been edited.
  [[nodiscard]] JsonView Unopened() const;
  [[nodiscard]] bool IsArray() const;
  [[nodiscard]] bool IsObject() const;
  bool Add(const std::string& key, JsonView value);
  bool Remove(const std::string& key);

  std::variant<JsonView, std::string, std::int64_t, Fields, Items> value_;
};

}  // namespace allot::test
