#include "operator/runtime/pki/pki.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/base/text.h"
#include "operator/runtime/http/endpoint.h"
#include "operator/runtime/pki/openssl.h"

namespace allot::pki {
namespace {

using openssl::Certificate;
using openssl::Key;
using openssl::Owned;

constexpr Duration kBackdating = 60min;

WallTime FromAsn1(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return WallTime(std::chrono::seconds(timegm(&parts)));
}

bool SetTime(ASN1_TIME* field, WallTime time) {
  return ASN1_TIME_set(field, std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count()) !=
         nullptr;
}

std::string_view Bytes(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<std::size_t>(ASN1_STRING_length(text))};
}

std::set<std::string> HostsOf(const X509* certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::set<std::string> hosts;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* const name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DNS) hosts.insert(Lower(Bytes(name->d.dNSName)));
    if (name->type == GEN_IPADD) hosts.insert(FormatIp(Bytes(name->d.iPAddress)));
  }
  return hosts;
}

std::string AltNames(const std::set<std::string>& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const std::string& host : hosts) names.push_back((ParseIp(host) ? "IP:" : "DNS:") + host);
  return Join(names, ",");
}

// A certificate in the making. After a step has failed, the others do nothing and Sign reports it.
class Draft {
 public:
  Draft(Key key, Validity validity) : key_(std::move(key)) {
    const Owned<BIGNUM, BN_free> serial(BN_new());
    ok_ = key_ && BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
          BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(get())) != nullptr &&
          X509_set_version(get(), X509_VERSION_3) == 1 && X509_set_pubkey(get(), key_.get()) == 1 &&
          SetTime(X509_getm_notBefore(get()), validity.issued - kBackdating) &&
          SetTime(X509_getm_notAfter(get()), validity.expires);
  }

  [[nodiscard]] X509* get() const { return certificate_.get(); }
  [[nodiscard]] EVP_PKEY* key() const { return key_.get(); }

  void Name(const X509_NAME* subject) { ok_ = ok_ && X509_set_subject_name(get(), subject) == 1; }

  void Name(const std::string& common_name) {
    const auto* const bytes = reinterpret_cast<const unsigned char*>(common_name.c_str());
    ok_ = ok_ && X509_NAME_add_entry_by_NID(X509_get_subject_name(get()), NID_commonName, MBSTRING_UTF8,
                                            bytes, -1, -1, 0) == 1;
  }

  void Extend(int extension, const std::string& value, X509* issuer = nullptr) {
    if (!ok_) return;
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer, get(), nullptr, nullptr, 0);
    const Owned<X509_EXTENSION, X509_EXTENSION_free> made(
        X509V3_EXT_conf_nid(nullptr, &context, extension, value.c_str()));
    ok_ = made && X509_add_ext(get(), made.get(), -1) == 1;
  }

  Result<TlsIdentity> Sign(const X509* issuer, EVP_PKEY* issuer_key) {
    ok_ = ok_ && X509_set_issuer_name(get(), X509_get_subject_name(issuer)) == 1 &&
          X509_sign(get(), issuer_key, EVP_sha256()) > 0;
    if (!ok_) return Fail("cannot issue a certificate: {}", openssl::TakeError());
    return TlsIdentity{openssl::CertificatePem(get()), openssl::PrivateKeyPem(key())};
  }

 private:
  Certificate certificate_{X509_new()};
  Key key_;
  bool ok_ = false;
};

Key NewKey() { return Key(EVP_EC_gen("P-256")); }

Certificate FirstCertificate(std::string_view bundle) {
  auto all = openssl::ReadCertificates(bundle);
  return all.empty() ? nullptr : std::move(all.front());
}

}  // namespace

std::vector<CertificateInfo> Inspect(std::string_view bundle) {
  std::vector<CertificateInfo> found;
  for (const Certificate& owned : openssl::ReadCertificates(bundle)) {
    X509* const certificate = owned.get();
    found.push_back({.pem = openssl::CertificatePem(certificate),
                     .public_key = std::string(Bytes(X509_get0_pubkey_bitstr(certificate))),
                     .common_name = openssl::CommonName(certificate),
                     .hosts = HostsOf(certificate),
                     .validity = {FromAsn1(X509_get0_notBefore(certificate)) + kBackdating,
                                  FromAsn1(X509_get0_notAfter(certificate))},
                     .is_ca = X509_check_ca(certificate) == 1});
  }
  return found;
}

bool IsIntact(const TlsIdentity& pair) {
  const Certificate certificate = FirstCertificate(pair.certificate);
  return certificate && openssl::IsKeyOf(certificate.get(), openssl::ReadPrivateKey(pair.key).get());
}

bool IsSignedBy(std::string_view certificate, std::string_view bundle) {
  const Certificate leaf = FirstCertificate(certificate);
  const bool is_signed =
      leaf && std::ranges::any_of(openssl::ReadCertificates(bundle), [&](const Certificate& ca) {
        return X509_check_issued(ca.get(), leaf.get()) == X509_V_OK &&
               X509_verify(leaf.get(), X509_get0_pubkey(ca.get())) == 1;
      });
  ERR_clear_error();
  return is_signed;
}

std::string CanonicalHost(const std::string& host) {
  const auto address = ParseIp(host);
  return address ? FormatIp(*address) : Lower(host);
}

Result<TlsIdentity> IssueCa(const TlsIdentity& previous, Validity validity) {
  Key kept = openssl::ReadPrivateKey(previous.key);
  Draft draft(kept ? std::move(kept) : NewKey(), validity);
  if (const Certificate old = FirstCertificate(previous.certificate);
      old && openssl::IsKeyOf(old.get(), draft.key())) {
    draft.Name(X509_get_subject_name(old.get()));
  } else {
    // Named after its key, so that the key alone is enough to restore it.
    draft.Name("allot-ca-" + Sha256Hex(openssl::PublicKeyPem(draft.key())).substr(0, 12));
  }
  draft.Extend(NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  draft.Extend(NID_key_usage, "critical,keyCertSign");
  draft.Extend(NID_subject_key_identifier, "hash");
  return draft.Sign(draft.get(), draft.key());
}

Result<TlsIdentity> IssueLeaf(const TlsIdentity& ca, const Subject& subject, Validity validity) {
  const Certificate issuer = FirstCertificate(ca.certificate);
  const Key issuer_key = openssl::ReadPrivateKey(ca.key);
  if (!issuer || !openssl::IsKeyOf(issuer.get(), issuer_key.get())) return Fail("the CA is damaged");
  Draft draft(NewKey(), validity);
  draft.Name(subject.common_name);
  draft.Extend(NID_basic_constraints, "critical,CA:FALSE");
  draft.Extend(NID_key_usage, "critical,digitalSignature");
  draft.Extend(NID_ext_key_usage, subject.hosts.empty() ? "clientAuth" : "serverAuth");
  if (X509_get0_subject_key_id(issuer.get()) != nullptr)
    draft.Extend(NID_authority_key_identifier, "keyid", issuer.get());
  if (!subject.hosts.empty()) draft.Extend(NID_subject_alt_name, AltNames(subject.hosts));
  return draft.Sign(issuer.get(), issuer_key.get());
}

}  // namespace allot::pki
