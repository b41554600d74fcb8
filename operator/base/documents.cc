#include "operator/base/documents.h"

#include "operator/base/document_formats.h"
#include "operator/base/text.h"

namespace allot {
namespace {

// What copying and pasting does to a file, which the parser reports only as a symptom, perhaps a line late.
std::string LikelyCause(std::string_view text, std::string_view error) {
  const std::int64_t failed = ParseInt(Split(Split(error, ':').front(), ' ').back()).value_or(0);
  const std::vector<std::string_view> lines = Split(text, '\n');
  for (const std::int64_t number : {failed, failed - 1, std::int64_t{1}}) {
    if (number < 1 || number > std::ssize(lines)) continue;
    const std::string_view line = lines[number - 1];
    const auto found = [number](std::string_view what) {
      return fmt::format(" (line {} has {})", number, what);
    };
    if (line.starts_with("```")) return found("a Markdown fence: remove it");
    if (line.find("\xC2\xA0") != std::string_view::npos) return found("a no-break space: use a plain one");
    if (Trim(line).starts_with("//")) return found("a // comment: remove it");
    if (line.starts_with('\t')) return found("a tab: indent with spaces");
  }
  return {};
}

}  // namespace

Result<std::vector<Document>> ParseDocuments(std::string_view text) {
  if (const auto valid = internal::CheckUtf8(text); !valid) return Fail(valid);
  if (const std::string_view content = Trim(text); content.starts_with('{') || content.starts_with('[')) {
    if (auto json = internal::ParseJsonRun(text)) return *std::move(json);
  }
  return internal::ParseYamlStream(text).map_error(
      [text](const std::string& error) { return error + LikelyCause(text, error); });
}

}  // namespace allot
