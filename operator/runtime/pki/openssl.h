#pragma once

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Ownership and PEM for OpenSSL's objects.
namespace allot::openssl {

template <typename T, auto Free>
struct Deleter {
  void operator()(T* object) const { Free(object); }
};
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Deleter<T, Free>>;

using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

// Those before the first that is damaged.
[[nodiscard]] std::vector<Certificate> ReadCertificates(std::string_view pem);
// Null if damaged or encrypted.
[[nodiscard]] Key ReadPrivateKey(std::string_view pem);

[[nodiscard]] std::string CertificatePem(const X509* certificate);
[[nodiscard]] std::string PrivateKeyPem(const EVP_PKEY* key);
[[nodiscard]] std::string PublicKeyPem(const EVP_PKEY* key);

[[nodiscard]] std::string CommonName(const X509* certificate);
[[nodiscard]] bool IsKeyOf(const X509* certificate, const EVP_PKEY* key);

// Why the last call on this thread failed. Clears the thread's errors.
[[nodiscard]] std::string TakeError();

}  // namespace allot::openssl
