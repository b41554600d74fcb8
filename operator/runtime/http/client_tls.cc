#include "operator/runtime/http/client_tls.h"

namespace allot {
namespace {

// In place of cpprestsdk's check, which takes a common name for a SAN and never says what was wrong.
int VerifyServer(X509_STORE_CTX* chain, void* tls) {
  X509_STORE_CTX_set_verify_cb(chain, [](int passed, X509_STORE_CTX*) { return passed; });
  const bool trusted = X509_verify_cert(chain) == 1;
  static_cast<ClientTls*>(tls)->verdict =
      trusted ? "" : X509_verify_cert_error_string(X509_STORE_CTX_get_error(chain));
  return trusted ? 1 : 0;
}

}  // namespace

Result<> ClientTls::Configure(SSL_CTX* context) {
  if (Result<> applied = settings.ApplyTo(context); !applied) return applied;
#if !OPENSSL_VERSION_PREREQ(3, 5)  // Later versions offer a post-quantum key first, and keep that.
  // A server in FIPS mode refuses an X25519 key, and may then ask for P-384, which takes milliseconds.
  SSL_CTX_set1_groups_list(context, "P-256:X25519:P-384:P-521");
#endif
  if (peer_name.empty()) return {};
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context, &VerifyServer, this);
  return RequirePeerName(context, peer_name);
}

std::string ClientTls::HandshakeFailure(std::string_view server) const {
  if (verdict.empty()) return fmt::format("the TLS handshake with {} failed", server);
  return fmt::format("the certificate of {} is not trusted as {}: {}", server, peer_name, verdict);
}

Result<std::shared_ptr<ClientTls>> MakeClientTls(const Connection& connection, const Endpoint& server,
                                                 const Credential& credential) {
  auto tls = std::make_shared<ClientTls>();
  if (!server.tls) return tls;
  if (!credential.key.empty() || !credential.certificate.empty()) {
    const auto presented = tls->settings.Present(credential.certificate, credential.key);
    if (!presented) return Fail("client certificate: {}", presented.error());
  }
  if (connection.insecure) return tls;
  tls->peer_name = connection.tls_server_name.empty() ? server.host : connection.tls_server_name;
  if (connection.ca.empty()) {
    tls->settings.TrustSystem();
  } else if (const auto trusted = tls->settings.Trust(connection.ca); !trusted) {
    return Fail(trusted);
  }
  return tls;
}

}  // namespace allot
