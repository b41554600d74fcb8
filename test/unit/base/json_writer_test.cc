#include "operator/base/json_writer.h"

#include <gtest/gtest.h>

namespace allot {
namespace {

TEST(JsonWriterTest, PlainFieldsMixWithEscapedOnesInAnyPosition) {
  JsonWriter json;
  json.Object().PlainField("a", "1").PlainField("b", "{").Field("c\"", "\n");
  json.Text("d").Object().PlainField("e", "").EndObject();
  json.Text("f").Object().EndObject().PlainField("g", "2").Text("h").Raw("[]").EndObject();
  EXPECT_EQ(json.Done(), R"({"a":"1","b":"{","c\"":"\n","d":{"e":""},"f":{},"g":"2","h":[]})");
}

}  // namespace
}  // namespace allot
