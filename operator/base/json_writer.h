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
  // A value that is JSON already. RapidJSON would copy it byte by byte.
  JsonWriter& Raw(std::string_view json) {
    writer_.RawValue("", 0, rapidjson::kNullType);
    json.copy(buffer_.Push(json.size()), json.size());
    return *this;
  }
  [[nodiscard]] std::string Done() const { return {buffer_.GetString(), buffer_.GetSize()}; }

 private:
  JsonWriter& After(bool /*written*/) { return *this; }  // Writing to memory cannot fail.

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
};

}  // namespace allot
