#pragma once

#include <openssl/ssl.h>

#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"
#include "operator/runtime/pki/openssl.h"

namespace allot {

// One side's certificate and trusted CAs, parsed once for any number of TLS contexts.
class TlsSettings {
 public:
  // The first certificate is ours; any others complete its chain.
  [[nodiscard]] Result<> Present(std::string_view certificate_pem, std::string_view key_pem);
  [[nodiscard]] Result<> Trust(std::string_view ca_pem);
  void TrustSystem();

  // Replaces the CAs that the context trusts, and asks for TLS 1.2 at least.
  [[nodiscard]] Result<> ApplyTo(SSL_CTX* context) const;

 private:
  std::vector<openssl::Certificate> chain_;
  openssl::Key key_;
  openssl::Owned<X509_STORE, X509_STORE_free> trusted_{X509_STORE_new()};
};

// The peer must have this DNS name or IP address among its SANs. Its common name does not count.
[[nodiscard]] Result<> RequirePeerName(SSL_CTX* context, const std::string& host);

}  // namespace allot
