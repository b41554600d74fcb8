#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"

namespace allot {

// Settings, values, kubeconfigs and tokens.
inline constexpr std::size_t kLargestConfig = 16'000'000;
// Saved clusters and traces. Kubernetes allows 5,000 nodes and 150,000 pods: 1,600 MB at 20 and 10 kB each.
inline constexpr std::size_t kLargestDump = 2'000'000'000;

// A file's text as UTF-8 with LF line ends, however it was saved: with a BOM, as UTF-16, with CRLF or CR.
// The path "-" is standard input. `check_start` sees the first mebibyte of a longer text, and may refuse it.
[[nodiscard]] Result<std::string> ReadTextFile(
    const std::string& path, std::size_t largest = kLargestConfig,
    const std::function<Result<>(std::string_view)>& check_start = {});
[[nodiscard]] Result<std::string> DecodeText(std::string_view bytes);

struct Document {
  std::string json;
  int line = 1;  // Where it starts.
  // The line of each key in the top three levels, by dotted path.
  std::map<std::string, int> key_lines;
  // Where each item starts, if the document is a list or has one under `items`.
  std::vector<int> item_lines;
};

// The start of a text may end anywhere, so an error in its second half only ends the documents.
enum class Extent { kWhole, kStart };

// Every non-empty document of a YAML stream, or of a run of JSON values. Quoted scalars stay strings and
// merge keys are applied. Duplicate keys, alias bombs and deep nesting are errors, which name the line.
[[nodiscard]] Result<std::vector<Document>> ParseDocuments(std::string_view text,
                                                           Extent extent = Extent::kWhole);

[[nodiscard]] std::string JsonToYaml(std::string_view json);

}  // namespace allot
