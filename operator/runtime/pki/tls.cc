#include "operator/runtime/pki/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "operator/base/process.h"
#include "operator/runtime/http/endpoint.h"

namespace allot {

Result<> TlsSettings::Present(std::string_view certificate_pem, std::string_view key_pem) {
  auto chain = openssl::ReadCertificates(certificate_pem);
  auto key = openssl::ReadPrivateKey(key_pem);
  if (chain.empty()) return Fail("the certificate is not valid PEM");
  if (!key) return Fail("the key is not valid, unencrypted PEM");
  if (!openssl::IsKeyOf(chain.front().get(), key.get()))
    return Fail("the key does not match the certificate");
  chain_ = std::move(chain);
  key_ = std::move(key);
  return {};
}

Result<> TlsSettings::Trust(std::string_view ca_pem) {
  const auto authorities = openssl::ReadCertificates(ca_pem);
  if (authorities.empty()) return Fail("the CA is not a valid PEM certificate");
  for (const auto& authority : authorities) X509_STORE_add_cert(trusted_.get(), authority.get());
  X509_STORE_set_flags(trusted_.get(), X509_V_FLAG_PARTIAL_CHAIN);  // As in Go, a CA need not be a root.
  return {};
}

void TlsSettings::TrustSystem() {
  const auto setting = [](const char* variable, const char* otherwise) {
    const auto found = StartupEnvironment().find(variable);
    return found == StartupEnvironment().end() ? otherwise : found->second.c_str();
  };
  X509_STORE_load_file(trusted_.get(),
                       setting(X509_get_default_cert_file_env(), X509_get_default_cert_file()));
  X509_STORE_load_path(trusted_.get(), setting(X509_get_default_cert_dir_env(), X509_get_default_cert_dir()));
  ERR_clear_error();  // A system may have only one of the two.
}

Result<> TlsSettings::ApplyTo(SSL_CTX* context) const {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set1_cert_store(context, trusted_.get());
  if (chain_.empty()) return {};
  bool accepted = SSL_CTX_use_cert_and_key(context, chain_.front().get(), key_.get(), nullptr, 1) == 1;
  for (std::size_t i = 1; accepted && i < chain_.size(); ++i) {
    accepted = SSL_CTX_add1_chain_cert(context, chain_[i].get()) == 1;
  }
  if (!accepted) return Fail("the certificate cannot be used: {}", openssl::TakeError());
  return {};
}

Result<> RequirePeerName(SSL_CTX* context, const std::string& host) {
  X509_VERIFY_PARAM* const rules = SSL_CTX_get0_param(context);
  X509_VERIFY_PARAM_set_hostflags(rules,
                                  X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const int set = ParseIp(host) ? X509_VERIFY_PARAM_set1_ip_asc(rules, host.c_str())
                                : X509_VERIFY_PARAM_set1_host(rules, host.data(), host.size());
  if (set != 1) return Fail("the server's name cannot be verified: {}", openssl::TakeError());
  return {};
}

}  // namespace allot
