#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "operator/runtime/http/transport.h"
#include "test/harness/cluster/socket.h"

// As much HTTP/1.1 as it takes to talk to Kubernetes and to relay for it.
namespace allot::test {

// A request or reply up to its body.
struct HttpHead {
  std::string text;  // As received.
  std::string method;
  std::string target;
  int status = 0;
  bool chunked = false;
  std::size_t length = 0;
};

[[nodiscard]] std::optional<HttpHead> ReadHead(Socket& socket);
// The whole body, without its framing.
[[nodiscard]] std::optional<std::string> ReadBody(Socket& socket, const HttpHead& head);
// The data of one chunk. The last one is empty.
[[nodiscard]] std::optional<std::string> ReadChunk(Socket& socket);

[[nodiscard]] std::string FrameChunk(std::string_view data);
// The head as it came, and the body framed as that head says.
[[nodiscard]] std::string FrameMessage(const HttpHead& head, std::string_view body);
[[nodiscard]] std::string FrameRequest(const ApiRequest& request, std::string_view token);

// A server on 127.0.0.1: HTTPS with a `ca_file`, else plain.
struct LoopbackServer {
  int port = 0;
  std::string ca_file;
  std::string token;

  [[nodiscard]] std::string Url() const;
  // One request on a connection of its own, with no retry. Thread-safe.
  [[nodiscard]] ApiResponse Call(const ApiRequest& request) const;
};

}  // namespace allot::test
