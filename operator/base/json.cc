#include "operator/base/json.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>

#include "operator/base/text.h"

namespace allot {

namespace dom = simdjson::dom;

struct JsonDocument::Parser {
  dom::parser dom;
};

struct JsonAccess {
  static JsonView Wrap(dom::element element) {
    JsonView view;
    if (!element.is_null()) view.raw_ = std::bit_cast<JsonView::Raw>(element);
    return view;
  }

  static dom::element Element(const JsonView& view) { return std::bit_cast<dom::element>(view.raw_); }

  template <typename T>
  static std::optional<T> As(const JsonView& view) {
    T value{};
    if (!view || Element(view).get(value) != simdjson::SUCCESS) return std::nullopt;
    return value;
  }

  template <typename Value, typename Container>
  static JsonView::Range<Value> RangeOf(const JsonView& view) {
    const auto container = As<Container>(view);
    if (!container) return {};
    return {{std::bit_cast<JsonView::Raw>(container->begin())},
            {std::bit_cast<JsonView::Raw>(container->end())}};
  }

  template <typename Container>
  static void Advance(JsonView::Raw& raw) {
    auto iterator = std::bit_cast<typename Container::iterator>(raw);
    raw = std::bit_cast<JsonView::Raw>(++iterator);
  }

  // Parsers keep their buffers, so a thread that reuses a few small ones parses without allocating.
  static std::vector<std::unique_ptr<JsonDocument::Parser>>& SpareParsers() {
    thread_local std::vector<std::unique_ptr<JsonDocument::Parser>> spare;
    return spare;
  }
};

template <>
JsonView JsonView::Range<JsonView>::Iterator::operator*() const {
  return JsonAccess::Wrap(*std::bit_cast<dom::array::iterator>(raw));
}

template <>
JsonView::Range<JsonView>::Iterator& JsonView::Range<JsonView>::Iterator::operator++() {
  JsonAccess::Advance<dom::array>(raw);
  return *this;
}

template <>
JsonView::Field JsonView::Range<JsonView::Field>::Iterator::operator*() const {
  const auto field = std::bit_cast<dom::object::iterator>(raw);
  return {field.key(), JsonAccess::Wrap(field.value())};
}

template <>
JsonView::Range<JsonView::Field>::Iterator& JsonView::Range<JsonView::Field>::Iterator::operator++() {
  JsonAccess::Advance<dom::object>(raw);
  return *this;
}

JsonView JsonView::operator[](std::string_view key) const {
  dom::element member;
  if (!*this || JsonAccess::Element(*this).at_key(key).get(member) != simdjson::SUCCESS) return {};
  return JsonAccess::Wrap(member);
}

std::string_view JsonView::View() const { return JsonAccess::As<std::string_view>(*this).value_or(""); }
std::string JsonView::Scalar() const {
  return *this && JsonAccess::Element(*this).is_number() ? Dump() : Str();
}
std::optional<std::int64_t> JsonView::Int() const { return JsonAccess::As<std::int64_t>(*this); }
int JsonView::IntUpTo(int most) const {
  return static_cast<int>(std::clamp<std::int64_t>(Int().value_or(0), 0, most));
}
bool JsonView::IsTrue() const { return JsonAccess::As<bool>(*this).value_or(false); }
bool JsonView::IsString() const { return *this && JsonAccess::Element(*this).is_string(); }
bool JsonView::IsArray() const { return *this && JsonAccess::Element(*this).is_array(); }
bool JsonView::IsObject() const { return *this && JsonAccess::Element(*this).is_object(); }
JsonView::Range<JsonView> JsonView::Items() const { return JsonAccess::RangeOf<JsonView, dom::array>(*this); }
JsonView::Range<JsonView::Field> JsonView::Fields() const {
  return JsonAccess::RangeOf<Field, dom::object>(*this);
}
std::string JsonView::Dump() const { return *this ? simdjson::minify(JsonAccess::Element(*this)) : "null"; }

std::size_t JsonView::Size() const {
  if (const auto array = JsonAccess::As<dom::array>(*this)) return array->size();
  const auto object = JsonAccess::As<dom::object>(*this);
  return object ? object->size() : 0;
}

JsonView JsonView::First() const {
  const auto items = Items();
  return items.begin() == items.end() ? JsonView() : *items.begin();
}

std::vector<std::string> JsonView::Strings() const {
  std::vector<std::string> strings;
  for (const JsonView item : Items()) strings.push_back(item.Str());
  return strings;
}

JsonDocument::JsonDocument(std::string_view text) {
  simdjson::error_code code = simdjson::SUCCESS;
  if (auto& spare = JsonAccess::SpareParsers(); spare.empty()) {
    parser_ = std::make_unique<Parser>();
    code = parser_->dom.allocate(text.size(), kMaxDepth);
  } else {
    parser_ = std::move(spare.back());
    spare.pop_back();
  }
  dom::element root;
  if (code == simdjson::SUCCESS) {
    code = text.empty() ? simdjson::EMPTY : parser_->dom.parse(text.data(), text.size()).get(root);
  }
  if (code == simdjson::SUCCESS) {
    root_ = JsonAccess::Wrap(root);
  } else {
    error_ = simdjson::error_message(code);
  }
}

JsonDocument::JsonDocument(JsonDocument&&) noexcept = default;
JsonDocument& JsonDocument::operator=(JsonDocument&&) noexcept = default;

JsonDocument::~JsonDocument() {
  constexpr std::size_t kLargestSpare = 256 << 10;
  auto& spare = JsonAccess::SpareParsers();
  if (parser_ && spare.size() < 4 && parser_->dom.capacity() <= kLargestSpare)
    spare.push_back(std::move(parser_));
}

Version ReadVersion(JsonView object) {
  return ParseInt(object["metadata"]["resourceVersion"].View()).value_or(0);
}

Meta ReadMeta(JsonView object) {
  const JsonView meta = object["metadata"];
  return {.ns = meta["namespace"].Str(),
          .name = meta["name"].Str(),
          .uid = meta["uid"].Str(),
          .version = ReadVersion(object),
          .created = ParseTime(meta["creationTimestamp"].View()).value_or(WallTime{}),
          .deleting = static_cast<bool>(meta["deletionTimestamp"])};
}

}  // namespace allot
