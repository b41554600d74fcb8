#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "operator/runtime/http/http_server.h"

namespace allot {

// The server's side of one HTTP/2 connection, as bytes in and bytes out, within the header and body limits.
class Http2Wire {
 public:
  using Stream = std::int32_t;
  // Called during Feed, for each request that is whole.
  using Handler = std::function<void(Stream, HttpRequest)>;

  Http2Wire(const HttpLimits& limits, Handler handler);
  ~Http2Wire();

  // False if the connection cannot go on.
  [[nodiscard]] bool Feed(std::string_view bytes);
  // Nothing happens if the client has given the stream up.
  void Answer(Stream stream, HttpResponse response);
  // Takes no more requests, and has the client send those elsewhere.
  void GoAway();
  [[nodiscard]] std::string TakeOutput();

  [[nodiscard]] bool finished() const;
  // Whether the handler owes an answer.
  [[nodiscard]] bool answering() const;
  // In bodies that are still being read.
  [[nodiscard]] std::size_t buffered_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace allot
