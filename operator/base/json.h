#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "operator/base/meta.h"
#include "operator/base/result.h"

namespace allot {

// A position in a parsed document, valid while the document lives. Reading never fails: a member that
// is missing, null or of another type reads as empty, just as Go's omitempty means it to.
class JsonView {
 public:
  template <typename Value>
  class Range;
  using Field = std::pair<std::string_view, JsonView>;

  explicit operator bool() const { return raw_[0] != 0; }
  JsonView operator[](std::string_view key) const;

  [[nodiscard]] std::string_view View() const;
  [[nodiscard]] std::string Str() const { return std::string(View()); }
  // A string, or a number as text: a quantity may be written either way.
  [[nodiscard]] std::string Scalar() const;
  [[nodiscard]] std::optional<std::int64_t> Int() const;
  // Brought within 0 and `most`.
  [[nodiscard]] int IntUpTo(int most) const;
  [[nodiscard]] bool IsTrue() const;
  [[nodiscard]] bool IsString() const;
  [[nodiscard]] bool IsArray() const;
  [[nodiscard]] bool IsObject() const;
  // The number of items or fields.
  [[nodiscard]] std::size_t Size() const;
  [[nodiscard]] JsonView First() const;
  [[nodiscard]] Range<JsonView> Items() const;
  [[nodiscard]] Range<Field> Fields() const;
  [[nodiscard]] std::vector<std::string> Strings() const;
  // The value as minified JSON.
  [[nodiscard]] std::string Dump() const;

 private:
  friend struct JsonAccess;
  // A simdjson element or iterator. Opaque, so that one source file includes that large header.
  using Raw = std::array<std::uintptr_t, 2>;
  Raw raw_{};
};

template <typename Value>
class JsonView::Range {
 public:
  struct Iterator {
    Value operator*() const;
    Iterator& operator++();
    bool operator==(const Iterator&) const = default;
    Raw raw{};
  };
  [[nodiscard]] Iterator begin() const { return first; }
  [[nodiscard]] Iterator end() const { return last; }
  Iterator first, last;
};

template <>
JsonView JsonView::Range<JsonView>::Iterator::operator*() const;
template <>
JsonView::Range<JsonView>::Iterator& JsonView::Range<JsonView>::Iterator::operator++();
template <>
JsonView::Field JsonView::Range<JsonView::Field>::Iterator::operator*() const;
template <>
JsonView::Range<JsonView::Field>::Iterator& JsonView::Range<JsonView::Field>::Iterator::operator++();

// Owns one parsed JSON text, and refers to nothing in it. Text that does not parse has an empty root.
class JsonDocument {
 public:
  static constexpr std::size_t kMaxDepth = 128;

  explicit JsonDocument(std::string_view text);
  JsonDocument(JsonDocument&&) noexcept;
  JsonDocument& operator=(JsonDocument&&) noexcept;
  ~JsonDocument();

  [[nodiscard]] JsonView root() const { return root_; }
  JsonView operator[](std::string_view key) const { return root_[key]; }
  // Empty if the text parsed.
  [[nodiscard]] std::string_view error() const { return error_; }

 private:
  friend struct JsonAccess;
  struct Parser;
  std::unique_ptr<Parser> parser_;
  JsonView root_;
  std::string_view error_;
};

// Reads `metadata` of an API object or list.
[[nodiscard]] Meta ReadMeta(JsonView object);
[[nodiscard]] Version ReadVersion(JsonView object);

}  // namespace allot
