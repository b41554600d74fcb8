#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"
#include "operator/base/time.h"

namespace allot {

// PEM throughout.
struct TlsIdentity {
  std::string certificate;
  std::string key;
  std::string ca;
  bool operator==(const TlsIdentity&) const = default;
};

// A small certificate authority on ECDSA P-256. It neither reads nor fills an identity's `ca`.
namespace pki {

// Certificates are also valid for an hour before they were issued, for clocks that lag.
struct Validity {
  WallTime issued;
  WallTime expires;
};

struct CertificateInfo {
  std::string pem;
  std::string public_key;
  std::string common_name;
  std::set<std::string> hosts;
  Validity validity;
  bool is_ca = false;
};

// Each certificate of a bundle.
[[nodiscard]] std::vector<CertificateInfo> Inspect(std::string_view bundle);
// Whether the key is that of the first certificate.
[[nodiscard]] bool IsIntact(const TlsIdentity& pair);
// By any CA of the bundle, whatever the time.
[[nodiscard]] bool IsSignedBy(std::string_view certificate, std::string_view bundle);
// A DNS name or IP address, spelled as Inspect spells it.
[[nodiscard]] std::string CanonicalHost(const std::string& host);

// Keeps the key and subject of `previous` if it can, so that each certificate verifies the other's leaves.
[[nodiscard]] Result<TlsIdentity> IssueCa(const TlsIdentity& previous, Validity validity);

// A server's certificate if it has hosts, else a client's.
struct Subject {
  std::string common_name;
  std::set<std::string> hosts;
};
[[nodiscard]] Result<TlsIdentity> IssueLeaf(const TlsIdentity& ca, const Subject& subject, Validity validity);

}  // namespace pki
}  // namespace allot
