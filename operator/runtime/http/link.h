#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <deque>

#include "operator/runtime/http/client_tls.h"
#include "operator/runtime/http/inbox.h"

// The connections of ConnectDirect.
namespace allot::direct {

namespace asio = boost::asio;
using asio::ip::tcp;
using Error = boost::system::error_code;

// A load balancer may drop a quiet connection and tell neither end.
inline constexpr Duration kLongestIdle = 30s;
inline constexpr std::size_t kReadBytes = 16 << 10;

class Pool;

// The TLS context for one client certificate.
struct Identity {
  std::shared_ptr<ClientTls> tls;
  std::string certificate;
  asio::ssl::context context{asio::ssl::context::tls_client};
};

// One connection.
struct Link {
  using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
  using Opened = std::function<void(const Result<>&)>;

  Link(const Pool& pool, std::shared_ptr<Identity> identity);

  // `done` must keep the link and its pool alive. It is not called after Close.
  void Open(Opened done);
  void Close();

  const Pool& pool;
  const std::shared_ptr<Identity> identity;
  std::string_view protocols;  // To offer, in ALPN's format.
  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> tls;
  std::vector<char> input = std::vector<char>(kReadBytes);
  std::optional<Inbox::Clock::time_point> idle_since;  // Nothing if it is new.
  bool closed = false;

 private:
  void Dial(const tcp::resolver::results_type& addresses, Opened done);
  void Secure(Opened done);
};

// The server, and the connections to it that are not in use.
class Pool {
 public:
  Pool(asio::io_context& io, Connection connection, Endpoint server)
      : io(io), connection(std::move(connection)), server(std::move(server)) {}

  // Another client certificate needs other connections.
  Result<> Use(const Credential& credential);
  [[nodiscard]] std::unique_ptr<Link> Fresh() const { return std::make_unique<Link>(*this, identity_); }
  [[nodiscard]] std::unique_ptr<Link> Take();
  void Give(std::unique_ptr<Link> link);
  // It has the current certificate, and has not been idle for too long.
  [[nodiscard]] bool IsFit(const Link& link) const;

  asio::io_context& io;
  const Connection connection;
  const Endpoint server;
  const std::string authority = server.Authority();
  const std::string broken = "the connection to " + authority + " broke in mid-transfer";
  bool may_speak_http2 = server.tls;  // Until it declines.

 private:
  std::shared_ptr<Identity> identity_;
  std::deque<std::unique_ptr<Link>> idle_;  // The oldest first.
};

}  // namespace allot::direct
