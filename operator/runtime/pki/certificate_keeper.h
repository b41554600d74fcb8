#pragma once

#include <functional>
#include <string>
#include <vector>

#include "operator/runtime/kube/api.h"
#include "operator/runtime/pki/pki.h"

namespace allot {

struct CertificateOptions {
  std::string ns;
  std::string ca_secret = "allot-ca";
  std::string serving_secret = "allot-tls";
  std::string client_secret = "allot-scheduler-tls";
  std::string client_name = "allot-scheduler";
  std::string webhook_configuration = "allot";  // Mutating and validating alike.
  std::vector<std::string> hosts;               // DNS names and IP addresses to serve as.
  Duration lifetime = 90 * 24 * 60min;          // The CA lives forty times as long.
  bool external = false;                        // Another issuer fills the secrets and caBundle.
};

struct Certificates {
  TlsIdentity serving;
  TlsIdentity client;
  bool operator==(const Certificates&) const = default;
};

// Keeps a CA, a serving certificate and a client certificate in Secrets, and the CA in the webhooks'
// caBundle. Every replica runs it; conditional writes settle who issues. Calls `changed` once the first
// certificates are trusted, and after each renewal. It reads again only when one of these objects changes or
// a renewal is due. Runs until cancelled.
Task<> KeepCertificates(Api& api, CertificateOptions options,
                        std::function<void(const Certificates&)> changed);

}  // namespace allot
