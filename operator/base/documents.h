#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"

namespace allot {

// A file's text as UTF-8 with LF line ends, however it was saved: with a BOM, as UTF-16, with CRLF or CR.
// The path "-" is standard input.
[[nodiscard]] Result<std::string> ReadTextFile(const std::string& path);
[[nodiscard]] Result<std::string> DecodeText(std::string_view bytes);

struct Document {
  std::string json;
  int line = 1;  // Where it starts.
  // The line of each key in the top three levels, by dotted path. Filled only for small documents.
  std::map<std::string, int> key_lines;
  // Where each item starts, if the document is a list or has one under `items`.
  std::vector<int> item_lines;
};

// Every non-empty document of a YAML stream, or of a run of JSON values. Quoted scalars stay strings and
// merge keys are applied. Duplicate keys, alias bombs and deep nesting are errors, which name the line.
[[nodiscard]] Result<std::vector<Document>> ParseDocuments(std::string_view text);

[[nodiscard]] std::string JsonToYaml(std::string_view json);

}  // namespace allot
