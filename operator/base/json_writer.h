#pragma once

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <string>
#include <string_view>

namespace allot {

// Streams JSON, for replies that are too frequent or too long to build as a tree.
class JsonWriter {
 public:
  explicit JsonWriter(std::size_t expected_size = 2048) : buffer_(nullptr, expected_size) {}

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
  JsonWriter& Plain(std::string_view text) { return Raw("\"").Append(text).Append("\""); }
  // A value that is JSON already. RapidJSON would copy it byte by byte.
  JsonWriter& Raw(std::string_view json) {
    return After(writer_.RawValue("", 0, rapidjson::kStringType)).Append(json);
  }
  [[nodiscard]] std::string Done() const { return {buffer_.GetString(), buffer_.GetSize()}; }

 private:
  JsonWriter& After(bool /*written*/) { return *this; }  // Writing to memory cannot fail.
  JsonWriter& Append(std::string_view bytes) {
    bytes.copy(buffer_.Push(bytes.size()), bytes.size());
    return *this;
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
};

}  // namespace allot
