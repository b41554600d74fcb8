#include "test/harness/cluster/http.h"

#include <charconv>

#include "operator/base/text.h"

namespace allot::test {

std::optional<HttpHead> ReadHead(Socket& socket) {
  auto text = socket.ReadThrough("\r\n\r\n");
  if (!text) return std::nullopt;
  HttpHead head{.text = std::move(*text)};
  const auto lines = Split(head.text, '\n');
  const auto words = Split(Trim(lines.front()), ' ');
  if (words.size() < 2) return std::nullopt;
  if (words[0].starts_with("HTTP/")) {
    head.status = static_cast<int>(ParseInt(words[1]).value_or(0));
  } else {
    head.method = words[0];
    head.target = words[1];
  }
  for (const std::string_view line : lines) {
    const std::size_t colon = line.find(':');
    const std::string name = Lower(line.substr(0, colon));
    if (name == "transfer-encoding") head.chunked = true;
    if (name == "content-length") head.length = ParseInt(Trim(line.substr(colon + 1))).value_or(0);
  }
  return head;
}

std::optional<std::string> ReadBody(Socket& socket, const HttpHead& head) {
  if (!head.chunked) return socket.Read(head.length);
  std::string body;
  while (const auto chunk = ReadChunk(socket)) {
    if (chunk->empty()) return body;
    body += *chunk;
  }
  return std::nullopt;
}

std::optional<std::string> ReadChunk(Socket& socket) {
  const auto line = socket.ReadThrough("\r\n");
  std::size_t size = 0;
  if (!line || std::from_chars(line->data(), line->data() + line->size(), size, 16).ec != std::errc()) {
    return std::nullopt;
  }
  auto data = socket.Read(size + 2);
  if (data) data->resize(size);
  return data;
}

std::string FrameChunk(std::string_view data) { return fmt::format("{:x}\r\n{}\r\n", data.size(), data); }

std::string FrameMessage(const HttpHead& head, std::string_view body) {
  if (!head.chunked) return head.text + std::string(body);
  return head.text + (body.empty() ? "" : FrameChunk(body)) + FrameChunk({});
}

std::string FrameRequest(const ApiRequest& request, std::string_view token) {
  return fmt::format(
      "{} {} HTTP/1.1\r\nHost: 127.0.0.1\r\n{}Accept: {}\r\nContent-Type: {}\r\n"
      "Content-Length: {}\r\n\r\n{}",
      request.method, request.path, token.empty() ? "" : fmt::format("Authorization: Bearer {}\r\n", token),
      request.accept, request.content_type, request.body.size(), request.body);
}

std::string LoopbackServer::Url() const {
  return fmt::format("{}://127.0.0.1:{}", ca_file.empty() ? "http" : "https", port);
}

ApiResponse LoopbackServer::Call(const ApiRequest& request) const {
  const auto socket = Socket::Dial(port, ca_file, request.timeout);
  if (!socket) return {.body = "cannot connect to " + Url()};
  socket->Write(FrameRequest(request, token));
  const auto head = ReadHead(*socket);
  auto body = head ? ReadBody(*socket, *head) : std::nullopt;
  if (!body) return {.body = "no reply from " + Url()};
  return {.status = head->status, .body = std::move(*body)};
}

}  // namespace allot::test
