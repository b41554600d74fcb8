#include "operator/runtime/pki/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <array>

namespace allot::openssl {
namespace {

using Bio = Owned<BIO, BIO_free>;

Bio BioReading(std::string_view text) {
  return Bio(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

template <typename Write, typename... Args>
std::string Written(Write write, Args... args) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (write(bio.get(), args...) != 1) return {};
  char* data = nullptr;
  const std::size_t size = BIO_get_mem_data(bio.get(), &data);
  return {data, size};
}

// Without this, OpenSSL asks at the terminal.
int NoPassword(char*, int, int, void*) { return -1; }

}  // namespace

std::vector<Certificate> ReadCertificates(std::string_view pem) {
  const Bio bio = BioReading(pem);
  std::vector<Certificate> certificates;
  while (X509* const next = PEM_read_bio_X509(bio.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next);
  }
  ERR_clear_error();
  return certificates;
}

Key ReadPrivateKey(std::string_view pem) {
  Key key(PEM_read_bio_PrivateKey(BioReading(pem).get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  return key;
}

std::string CertificatePem(const X509* certificate) { return Written(PEM_write_bio_X509, certificate); }
std::string PublicKeyPem(const EVP_PKEY* key) { return Written(PEM_write_bio_PUBKEY, key); }

std::string PrivateKeyPem(const EVP_PKEY* key) {
  return Written(PEM_write_bio_PrivateKey, key, nullptr, nullptr, 0, nullptr, nullptr);
}

std::string CommonName(const X509* certificate) {
  std::array<char, 256> name{};
  const int size =
      X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(), name.size());
  return size < 0 ? std::string() : std::string(name.data(), size);
}

bool IsKeyOf(const X509* certificate, const EVP_PKEY* key) {
  const bool matches = key != nullptr && X509_check_private_key(certificate, key) == 1;
  ERR_clear_error();
  return matches;
}

std::string TakeError() {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "unknown OpenSSL error" : reason;
}

}  // namespace allot::openssl
