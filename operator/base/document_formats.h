#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/documents.h"

// The readers behind ParseDocuments. Both take valid UTF-8.
namespace allot::internal {

inline constexpr int kDeepestDocument = 100;
inline constexpr int kKeyLineLevels = 3;
inline constexpr std::size_t kSmallDocumentBytes = 256 << 10;

[[nodiscard]] inline std::string TooDeep() {
  return fmt::format("nested more than {} levels deep", kDeepestDocument);
}

// Nothing if the text turns out to be YAML, which may also start with a bracket.
[[nodiscard]] std::optional<Result<std::vector<Document>>> ParseJsonRun(std::string_view text);
[[nodiscard]] Result<std::vector<Document>> ParseYamlStream(std::string_view text);

// The JSON for an unquoted scalar that Kubernetes reads as null, a boolean or a number (YAML 1.1).
[[nodiscard]] std::optional<std::string> YamlLiteral(std::string_view plain);

// An error that names the line of the first byte that is not UTF-8 text.
[[nodiscard]] Result<> CheckUtf8(std::string_view text);

}  // namespace allot::internal
