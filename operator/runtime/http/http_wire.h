#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "operator/runtime/http/http_server.h"

namespace allot {

// Reads HTTP/1.1 requests from bytes, one after another, within the header and body limits. No I/O.
class RequestReader {
 public:
  explicit RequestReader(const HttpLimits& limits);
  ~RequestReader();

  // Returns how many bytes it took; offer the rest again with what follows. Stops at the request's end.
  [[nodiscard]] std::size_t Feed(std::string_view bytes);
  // Starts on the next request.
  void Reset();

  [[nodiscard]] bool done() const;
  // Once set, nothing more can be read from this connection.
  [[nodiscard]] const std::optional<HttpResponse>& refusal() const;
  // As much as has been read.
  [[nodiscard]] HttpRequest& request();
  [[nodiscard]] bool keep_alive() const;
  // True once, if the client waits for "100 Continue" before it sends the body.
  [[nodiscard]] bool TakeExpectation();

 private:
  class Parser;
  struct State;
  std::unique_ptr<State> state_;
};

[[nodiscard]] HttpResponse PlainResponse(int status, std::string_view sentence);

struct Framing {
  bool keep_alive = false;
  bool head_only = false;
};

[[nodiscard]] std::string FormatResponse(const HttpResponse& response, Framing framing);

}  // namespace allot
