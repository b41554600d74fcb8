#pragma once

#include <rapidjson/writer.h>

#include <string>
#include <string_view>

namespace allot {

// Streams JSON, for replies that are too frequent or too long to build as a tree.
class JsonWriter {
 public:
  explicit JsonWriter(std::size_t expected_size = 2048) { out_.text.reserve(expected_size); }

  JsonWriter& Object() { return After(writer_.StartObject()); }
  JsonWriter& EndObject() { return After(writer_.EndObject()); }
  JsonWriter& Array() { return After(writer_.StartArray()); }
  JsonWriter& EndArray() { return After(writer_.EndArray()); }
  // A key or a string, which must be UTF-8.
  JsonWriter& Text(std::string_view text) {
    return After(writer_.String(text.empty() ? "" : text.data(), text.size()));
  }
  JsonWriter& Field(std::string_view key, std::string_view text) { return Text(key).Text(text); }
  // The same, faster, for text that needs no escape.
  JsonWriter& PlainField(std::string_view key, std::string_view text) {
    if (out_.text.ends_with('{')) return Field(key, text);  // RapidJSON need only see an object's first.
    out_.text.append(",\"").append(key).append("\":\"").append(text) += '"';
    return *this;
  }
  // A value that is JSON already. RapidJSON would copy it byte by byte.
  JsonWriter& Raw(std::string_view json) {
    After(writer_.RawValue("", 0, rapidjson::kStringType)).out_.text += json;
    return *this;
  }
  // Hands the text over, and so ends the writer's use.
  [[nodiscard]] std::string Done() { return std::move(out_.text); }

 private:
  // With RapidJSON's own buffer, a long reply would be allocated twice and copied.
  struct Output {
    using Ch = char;
    void Put(char byte) { text += byte; }
    void Flush() {}
    std::string text;
  };

  JsonWriter& After(bool /*written*/) { return *this; }  // Writing to memory cannot fail.

  Output out_;
  rapidjson::Writer<Output> writer_{out_};
};

}  // namespace allot
