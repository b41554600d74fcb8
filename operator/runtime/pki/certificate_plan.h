#pragma once

#include <string>

#include "operator/runtime/pki/certificate_keeper.h"

namespace allot {

// The contents of the three Secrets. Any part may be missing or damaged.
struct CertificateSecrets {
  TlsIdentity ca;  // Its own `ca` is unused.
  Certificates leaves;
  bool operator==(const CertificateSecrets&) const = default;
};

struct CertificatePlan {
  CertificateSecrets secrets;
  WallTime good_until;  // If no Secret changes.
};

// What the Secrets should hold; all that is still good is kept. `trusted` is the bundle now in use here.
//
// A CA with a new key takes over in three steps, timed from its issue so that all replicas agree: it joins
// the bundle; once everyone has read that, it signs new leaves; once everyone serves those, the old CA goes.
[[nodiscard]] Result<CertificatePlan> PlanCertificates(const CertificateSecrets& stored,
                                                       const std::string& trusted,
                                                       const CertificateOptions& options, WallTime now);

}  // namespace allot
