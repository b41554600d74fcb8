#include "test/harness/cluster/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

namespace allot::test {
namespace {

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void Enable(int fd, int level, int option) {
  const int on = 1;
  setsockopt(fd, level, option, &on, sizeof on);
}

// Negative on failure.
int BoundSocket(int port) {
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  Enable(fd, SOL_SOCKET, SO_REUSEADDR);
  const sockaddr_in address = Loopback(port);
  if (bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return fd;
  close(fd);
  return -1;
}

}  // namespace

std::unique_ptr<Socket> Socket::Dial(int port, const std::string& ca_file, Duration silence) {
  auto dialed = std::make_unique<Socket>(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{.tv_sec = silence / 1s, .tv_usec = (silence % 1s).count() * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(dialed->fd_, SOL_SOCKET, option, &limit, sizeof limit);
  }
  const sockaddr_in address = Loopback(port);
  if (connect(dialed->fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return nullptr;
  if (ca_file.empty()) return dialed;

  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()),
                                                                  SSL_CTX_free);
  if (SSL_CTX_load_verify_file(context.get(), ca_file.c_str()) != 1) return nullptr;
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  dialed->tls_ = SSL_new(context.get());
  SSL_set_fd(dialed->tls_, dialed->fd_);
  return SSL_connect(dialed->tls_) == 1 ? std::move(dialed) : nullptr;
}

Socket::Socket(int fd) : fd_(fd) {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL.
  Enable(fd_, IPPROTO_TCP, TCP_NODELAY);
}

Socket::~Socket() {
  SSL_free(tls_);
  close(fd_);
}

std::optional<std::string> Socket::ReadThrough(std::string_view delimiter) {
  while (buffer_.find(delimiter) == std::string::npos) {
    if (!Fill()) return std::nullopt;
  }
  return Read(buffer_.find(delimiter) + delimiter.size());
}

std::optional<std::string> Socket::Read(std::size_t size) {
  while (buffer_.size() < size) {
    if (!Fill()) return std::nullopt;
  }
  std::string bytes = buffer_.substr(0, size);
  buffer_.erase(0, size);
  return bytes;
}

std::optional<std::string> Socket::ReadSome() {
  if (buffer_.empty() && !Fill()) return std::nullopt;
  return Read(buffer_.size());
}

bool Socket::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = tls_ ? SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()))
                                 : write(fd_, bytes.data(), bytes.size());
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

void Socket::Cut() const { shutdown(fd_, SHUT_RDWR); }

Socket* Socket::AwaitEither(Socket& other, Duration timeout) {
  if (HasBuffered()) return this;
  std::array<pollfd, 2> both{{{.fd = fd_, .events = POLLIN}, {.fd = other.fd_, .events = POLLIN}}};
  poll(both.data(), both.size(), other.HasBuffered() ? 0 : static_cast<int>(timeout.count()));
  if (both[0].revents != 0) return this;
  return both[1].revents != 0 || other.HasBuffered() ? &other : nullptr;
}

bool Socket::HasBuffered() const { return !buffer_.empty() || (tls_ && SSL_pending(tls_) > 0); }

bool Socket::Fill() {
  std::array<char, 16384> bytes;
  const ssize_t size =
      tls_ ? SSL_read(tls_, bytes.data(), bytes.size()) : read(fd_, bytes.data(), bytes.size());
  if (size > 0) buffer_.append(bytes.data(), size);
  return size > 0;
}

Result<std::unique_ptr<Listener>> Listener::Start(int port, Handler handler) {
  const int fd = BoundSocket(port);
  if (fd < 0) return Fail("cannot listen on port {}: {}", port, std::strerror(errno));
  listen(fd, SOMAXCONN);
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return std::unique_ptr<Listener>(new Listener(fd, ntohs(address.sin_port), std::move(handler)));
}

Result<std::unique_ptr<Listener>> Listener::StartAt(const std::string& path, Handler handler) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.copy(address.sun_path, sizeof address.sun_path - 1) < path.size())
    return Fail("{} is too long for a socket's path", path);
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    const auto failure = Fail("cannot listen on {}: {}", path, std::strerror(errno));
    close(fd);
    return failure;
  }
  listen(fd, SOMAXCONN);
  return std::unique_ptr<Listener>(new Listener(fd, 0, std::move(handler)));
}

Listener::Listener(int fd, int port, Handler handler)
    : fd_(fd), port_(port), handler_(std::move(handler)), acceptor_([this] { Accept(); }) {}

Listener::~Listener() {
  shutdown(fd_, SHUT_RDWR);
  acceptor_.join();
  close(fd_);
  const std::lock_guard lock(mutex_);  // Released before `clients_` joins its threads.
  for (const Client& client : clients_) {
    if (client.socket) client.socket->Cut();
  }
}

void Listener::Accept() {
  while (true) {
    const int fd = accept4(fd_, nullptr, nullptr, SOCK_CLOEXEC);
    if (fd < 0 && errno == EINVAL) return;  // Shut down.
    if (fd < 0) continue;
    const std::lock_guard lock(mutex_);
    clients_.remove_if([](const Client& client) { return !client.socket; });
    Client& client = clients_.emplace_back();
    client.socket = std::make_unique<Socket>(fd);
    client.thread = std::jthread([this, &client] {
      handler_(*client.socket);
      const std::lock_guard done(mutex_);
      client.socket.reset();
    });
  }
}

bool IsPortFree(int port) {
  const int fd = BoundSocket(port);
  return fd >= 0 && close(fd) == 0;
}

}  // namespace allot::test
