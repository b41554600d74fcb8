#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>
#include <string_view>
#include <utility>

namespace allot::fixtures {

// A blocking loopback socket, for saying what no HTTP library would. Every wait gives up after 20 s.
class RawSocket {
 public:
  static RawSocket Dial(int port) {
    RawSocket client(socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in address = Loopback(port);
    client.closed_ = connect(client.fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0;
    return client;
  }

  // Holds a free port, which refuses connections until Listen.
  static RawSocket Bind() {
    RawSocket server(socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in address = Loopback(0);
    server.closed_ = bind(server.fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0;
    return server;
  }

  RawSocket(RawSocket&& other) noexcept : fd_(std::exchange(other.fd_, -1)), closed_(other.closed_) {}
  ~RawSocket() { close(fd_); }

  [[nodiscard]] int port() const {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin_port);
  }

  void Listen() const { listen(fd_, 16); }
  [[nodiscard]] RawSocket Accept() const { return RawSocket(accept(fd_, nullptr, nullptr)); }

  void SetSendTimeout(timeval time) const { setsockopt(fd_, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time); }

  // Returns how much was sent.
  std::size_t Send(std::string_view bytes) {
    const ssize_t sent = send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return sent < 0 ? 0 : sent;
  }

  // Up to and including `end`, or all that came.
  std::string ReadThrough(std::string_view end) {
    std::string text;
    for (char c = 0; !text.ends_with(end) && Receive(&c, 1) > 0;) text += c;
    return text;
  }

  // Whether the peer hangs up, after whatever else it sends.
  bool Closes() {
    for (std::array<char, 4096> ignored{}; Receive(ignored.data(), ignored.size()) > 0;) {
    }
    return closed_;
  }

 private:
  explicit RawSocket(int fd) : fd_(fd) {
    constexpr timeval kPatience{.tv_sec = 20};
    setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
    SetSendTimeout(kPatience);
  }

  static sockaddr_in Loopback(int port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  }

  ssize_t Receive(char* bytes, std::size_t size) {
    const ssize_t count = recv(fd_, bytes, size, 0);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) closed_ = true;
    return count;
  }

  int fd_;
  bool closed_ = false;
};

}  // namespace allot::fixtures
