#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "operator/base/time.h"

namespace allot {

struct ApiRequest {
  std::string method = "GET";
  std::string path;  // With its query, already escaped.
  std::string body;
  std::string content_type = "application/json";
  std::string accept = "application/json";
  Duration timeout = 30s;  // The longest silence, not the total.
};

struct ApiResponse {
  int status = 0;  // Zero if no reply came; `body` then says why.
  std::string body;
  std::optional<Duration> retry_after;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
  [[nodiscard]] bool not_found() const { return status == 404; }
  // The object does not exist. A kind that is not served, for a moment perhaps, is a 404 too, and proves
  // nothing.
  [[nodiscard]] bool absent() const;
  [[nodiscard]] bool conflict() const { return status == 409; }
  // The server understood and said no; asking again at once will not help.
  [[nodiscard]] bool refused() const { return status == 400 || status == 403 || status == 422; }
  // The Status message if there is one, else the start of the body.
  [[nodiscard]] std::string Message() const;
};

// HTTP to one server. Callbacks run on the loop, never from within the call that set them up. A write
// that got no reply may have been applied, even twice, or may still be applied later.
class Transport {
 public:
  // Destroying it ends the stream, and no callback runs afterwards.
  class Stream {
   public:
    virtual ~Stream() = default;
  };

  virtual ~Transport() = default;

  virtual void Send(ApiRequest request, std::function<void(ApiResponse)> done) = 0;

  // Hands over each non-empty line of a 200 reply as it arrives, and reads no further ahead than the loop
  // keeps up with. `done` gets 200 after a clean end, an error reply whole, or status 0.
  [[nodiscard]] virtual std::unique_ptr<Stream> Open(ApiRequest request,
                                                     std::function<void(std::string_view)> line,
                                                     std::function<void(ApiResponse)> done) = 0;
};

}  // namespace allot
