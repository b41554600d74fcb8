#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "operator/base/result.h"
#include "operator/base/time.h"

struct ssl_st;

namespace allot::test {

// A blocking, buffered TCP connection on 127.0.0.1, plain or TLS. It shares no code with the transport under
// test. A read gives nothing once the peer has closed or stayed silent for too long.
class Socket {
 public:
  // With a `ca_file`, speaks TLS and trusts only that. Null if there is no connection.
  [[nodiscard]] static std::unique_ptr<Socket> Dial(int port, const std::string& ca_file = {},
                                                    Duration silence = 60s);
  explicit Socket(int fd);
  Socket(const Socket&) = delete;
  ~Socket();

  // Up to and including the delimiter.
  [[nodiscard]] std::optional<std::string> ReadThrough(std::string_view delimiter);
  [[nodiscard]] std::optional<std::string> Read(std::size_t size);
  [[nodiscard]] std::optional<std::string> ReadSome();
  bool Write(std::string_view bytes);
  // Ends the connection and wakes its reader. The only call that other threads may make.
  void Cut() const;

  // Whichever of the two has data or has closed, `this` first; null if neither does in time.
  [[nodiscard]] Socket* AwaitEither(Socket& other, Duration timeout);

 private:
  [[nodiscard]] bool HasBuffered() const;
  bool Fill();

  int fd_;
  ssl_st* tls_ = nullptr;
  std::string buffer_;
};

// Serves each connection to a port of 127.0.0.1 on a thread of its own.
class Listener {
 public:
  using Handler = std::function<void(Socket&)>;

  // Port 0 means any free one.
  [[nodiscard]] static Result<std::unique_ptr<Listener>> Start(int port, Handler handler);
  // On a Unix socket instead.
  [[nodiscard]] static Result<std::unique_ptr<Listener>> StartAt(const std::string& path, Handler handler);
  // Cuts every connection, and waits for the handlers to return.
  ~Listener();

  [[nodiscard]] int port() const { return port_; }

 private:
  struct Client {
    std::unique_ptr<Socket> socket;  // Null once the handler has returned.
    std::jthread thread;
  };

  Listener(int fd, int port, Handler handler);
  void Accept();

  const int fd_;
  const int port_;
  const Handler handler_;
  std::mutex mutex_;
  std::list<Client> clients_;
  std::thread acceptor_;
};

[[nodiscard]] bool IsPortFree(int port);

}  // namespace allot::test
