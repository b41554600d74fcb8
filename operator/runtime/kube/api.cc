#include "operator/runtime/kube/api.h"

#include <cpprest/base_uri.h>
#undef U  // cpprestsdk's macro for string literals.

#include <algorithm>

#include "operator/base/json.h"
#include "operator/base/text.h"

namespace allot {

bool ApiResponse::absent() const { return not_found() && JsonDocument(body)["details"]["name"]; }

std::string ApiResponse::Message() const {
  if (status == 0) return body;
  if (std::string message = JsonDocument(body)["message"].Str(); !message.empty()) return message;
  return fmt::format("HTTP {} {}", status, Quote(Trim(body)));
}

std::string UrlEscape(std::string_view text) {
  if (text == ".") return "%2E";
  if (text == "..") return "%2E%2E";
  return web::uri::encode_data_string(std::string(text));
}

std::string Resource::Path(std::string_view ns, std::string_view name) const {
  std::string path = group_version == "v1" ? "/api/" : "/apis/";
  path += group_version;
  if (!ns.empty()) path += "/namespaces/" + UrlEscape(ns);
  path.append("/").append(plural);
  if (!name.empty()) path += "/" + UrlEscape(name);
  return path;
}

Future<ApiResponse> Api::CallOnce(ApiRequest request) {
  Future<ApiResponse> response;
  transport_.Send(std::move(request), response.Resolver());
  return response;
}

Task<ApiResponse> Api::Call(ApiRequest request) {
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    Semaphore::Permit turn = co_await turns_.Acquire();
    ApiResponse response = co_await CallOnce(request);
    turn.reset();
    const bool failed_read = request.method == "GET" && (response.status == 0 || response.status >= 500);
    if (attempt == kAttempts || (response.status != 429 && !failed_read)) co_return response;
    const Duration asked = std::min<Duration>(response.retry_after.value_or(0s), 30s);
    co_await Sleep(loop_, std::max(asked, Backoff(loop_, attempt, 100ms, 2s)));
  }
}

Task<ApiResponse> Api::Get(std::string path) { return Call({.path = std::move(path)}); }

Task<ApiResponse> Api::Create(std::string path, std::string body) {
  return Call({.method = "POST", .path = std::move(path), .body = std::move(body)});
}

Task<ApiResponse> Api::Replace(std::string path, std::string body) {
  return Call({.method = "PUT", .path = std::move(path), .body = std::move(body)});
}

Task<ApiResponse> Api::Patch(std::string path, std::string merge_patch) {
  return Call({.method = "PATCH",
               .path = std::move(path),
               .body = std::move(merge_patch),
               .content_type = "application/merge-patch+json"});
}

Task<ApiResponse> Api::Delete(std::string path, std::string options) {
  return Call({.method = "DELETE", .path = std::move(path), .body = std::move(options)});
}

}  // namespace allot
