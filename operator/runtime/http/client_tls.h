#pragma once

#include <memory>
#include <string>

#include "operator/runtime/http/endpoint.h"
#include "operator/runtime/kube/credentials.h"
#include "operator/runtime/pki/tls.h"

namespace allot {

// How connections are secured for one client certificate. It must outlive the contexts that it configures.
struct ClientTls {
  TlsSettings settings;
  std::string peer_name;  // Empty to accept any server.
  std::string verdict;    // Why the last certificate was refused.

  [[nodiscard]] Result<> Configure(SSL_CTX* context);
  [[nodiscard]] std::string HandshakeFailure(std::string_view server) const;
};

[[nodiscard]] Result<std::shared_ptr<ClientTls>> MakeClientTls(const Connection& connection,
                                                               const Endpoint& server,
                                                               const Credential& credential);

}  // namespace allot
