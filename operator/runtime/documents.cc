#include "operator/runtime/documents.h"

#include "operator/model/text.h"
#include "operator/runtime/document_formats.h"

namespace allot {

Result<std::vector<Document>> ParseDocuments(std::string_view text) {
  if (const auto valid = internal::CheckUtf8(text); !valid) return Fail(valid);
  if (const std::string_view content = Trim(text); content.starts_with('{') || content.starts_with('[')) {
    if (auto json = internal::ParseJsonRun(text)) return *std::move(json);
  }
  return internal::ParseYamlStream(text);
}

}  // namespace allot
