#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "operator/runtime/http/endpoint.h"
#include "operator/runtime/http/inbox.h"
#include "operator/runtime/kube/connection.h"
#include "operator/runtime/kube/credentials.h"

namespace allot {

// Moves requests and replies to and from one server. It does not time requests.
class HttpClient {
 public:
  // Ends the exchange, if it is still under way.
  using Cancel = std::function<void()>;

  virtual ~HttpClient() = default;

  // A POST or PATCH is sent again, unannounced, if a reused connection closes before any reply.
  [[nodiscard]] virtual Cancel Start(std::shared_ptr<const ApiRequest> request,
                                     CredentialSource::Shared credential, std::shared_ptr<Inbox> inbox) = 0;
};

// On a thread of its own. It can use a proxy, and asks a remote server for gzip.
[[nodiscard]] Result<std::unique_ptr<HttpClient>> MakeCpprestClient(const Connection& connection);

// Adds credentials and timeouts.
[[nodiscard]] std::unique_ptr<Transport> TransportOver(Loop& loop, Connection connection,
                                                       std::unique_ptr<HttpClient> client);

// Empty for none.
[[nodiscard]] std::string ProxyFor(const Connection& connection, const Endpoint& server);
[[nodiscard]] std::optional<Duration> ParseRetryAfter(std::string_view value);

}  // namespace allot
