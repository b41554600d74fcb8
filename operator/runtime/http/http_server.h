#pragma once

#include <functional>
#include <memory>
#include <string>

#include "operator/base/result.h"
#include "operator/base/time.h"
#include "operator/runtime/pki/pki.h"

namespace allot {

struct HttpRequest {
  std::string method;
  std::string path;   // Without the query.
  std::string query;  // Still escaped.
  std::string host;
  std::string authorization;
  std::string body;
  std::string peer_name;  // The common name of a verified client certificate.
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
};

// Answers one request: once, from any thread, at any later time. Dropping every copy unused answers 503.
using Responder = std::function<void(HttpResponse)>;
// Runs on one of the server's threads, and must not block.
using HttpHandler = std::function<void(HttpRequest, Responder)>;

struct HttpLimits {
  std::size_t body_bytes = 24 << 20;      // The largest review that an API server sends is 18.6 MB.
  std::size_t buffered_bytes = 96 << 20;  // All bodies being read at one time.
  std::size_t header_bytes = 16 << 10;
  std::size_t connections = 2048;
  Duration request_timeout = 10s;  // For a handshake, for reading a request, for writing a reply.
  Duration idle_timeout = 120s;    // Above Go's 90 s, so that the client closes first.
};

// HTTP/1.1 with keep-alive, and with mutual TLS also HTTP/2, on threads of its own. What passes a limit is
// refused at once, with the cause.
class HttpServer {
 public:
  enum class Security { kPlain, kTls, kMutualTls };
  struct Options {
    std::string address;  // host:port. No host means every interface; port 0 means any free one.
    Security security = Security::kPlain;
    int threads = 1;
    HttpLimits limits;
  };

  [[nodiscard]] static Result<std::unique_ptr<HttpServer>> Start(Options options, HttpHandler handler);
  // Closes every connection. No handler runs afterwards.
  virtual ~HttpServer() = default;

  [[nodiscard]] virtual int port() const = 0;
  // For new connections. Until the first one is set, handshakes fail. A bad one leaves the old in place.
  // With mutual TLS, clients must present a certificate signed by `identity.ca`.
  [[nodiscard]] virtual Result<> SetIdentity(const TlsIdentity& identity) = 0;
  // Stops accepting, lets requests under way finish, then calls `done` on one of the server's threads.
  virtual void Drain(Duration timeout, std::function<void()> done) = 0;
};

}  // namespace allot
