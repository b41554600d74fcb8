#include "operator/runtime/pki/certificate_plan.h"

#include <algorithm>

#include "operator/runtime/pki/pki.h"

namespace allot {
namespace {

class CertificatePlanner {
 public:
  CertificatePlanner(const CertificateOptions& options, WallTime now) : options_(options), now_(now) {}

  Result<CertificatePlan> Plan(const CertificateSecrets& stored, const std::string& trusted) {
    if (const auto kept = KeepCa(stored.ca); !kept) return Fail(kept);
    BuildBundle({stored.leaves.serving.ca, stored.leaves.client.ca, trusted});

    pki::Subject server{.common_name = "allot"};
    for (const std::string& host : options_.hosts) server.hosts.insert(pki::CanonicalHost(host));
    const auto serving = KeepLeaf(stored.leaves.serving, std::move(server));
    const auto client = KeepLeaf(stored.leaves.client, {.common_name = options_.client_name});
    if (!serving || !client) return Fail(serving ? client : serving);
    return CertificatePlan{{{ca_.certificate, ca_.key, stored.ca.ca}, {*serving, *client}}, good_until_};
  }

 private:
  // Every question about the time goes through here, so the plan knows when an answer will change.
  bool Before(WallTime time) {
    if (now_ < time) good_until_ = std::min(good_until_, time);
    return now_ < time;
  }

  bool Fresh(pki::Validity validity) {
    return Before(validity.issued + (validity.expires - validity.issued) * 2 / 3);
  }

  Result<> KeepCa(const TlsIdentity& stored) {
    ca_ = stored;
    if (pki::IsIntact(ca_)) {
      ca_info_ = pki::Inspect(ca_.certificate).front();
      if (ca_info_.is_ca && Fresh(ca_info_.validity)) return {};
    }
    const auto issued = pki::IssueCa(stored, {now_, now_ + 40 * options_.lifetime});
    if (!issued) return Fail(issued);
    ca_ = *issued;
    ca_info_ = pki::Inspect(ca_.certificate).front();
    good_until_ = now_;
    return {};
  }

  void BuildBundle(std::initializer_list<std::string_view> earlier_bundles) {
    bundle_ = ca_info_.pem;
    if (!Before(ca_info_.validity.issued + std::min<Duration>(60min, options_.lifetime / 2))) return;
    std::set<std::string> keys{ca_info_.public_key};
    for (const std::string_view earlier : earlier_bundles) {
      for (const pki::CertificateInfo& old : pki::Inspect(earlier)) {
        if (old.is_ca && keys.insert(old.public_key).second) bundle_ += old.pem;
      }
    }
  }

  bool HasAcceptedIssuer(const std::string& leaf) {
    if (pki::IsSignedBy(leaf, ca_info_.pem)) return true;
    return Before(ca_info_.validity.issued + std::min<Duration>(30s, options_.lifetime / 4)) &&
           pki::IsSignedBy(leaf, bundle_);
  }

  Result<TlsIdentity> KeepLeaf(const TlsIdentity& stored, pki::Subject subject) {
    if (pki::IsIntact(stored) && HasAcceptedIssuer(stored.certificate)) {
      pki::CertificateInfo leaf = pki::Inspect(stored.certificate).front();
      if (leaf.common_name == subject.common_name && Fresh(leaf.validity)) {
        if (std::ranges::includes(leaf.hosts, subject.hosts))
          return TlsIdentity{stored.certificate, stored.key, bundle_};
        // Old names stay until the next renewal, or replicas with different settings would take turns to
        // issue.
        subject.hosts.merge(leaf.hosts);
      }
    }
    const auto issued = pki::IssueLeaf(ca_, subject, {now_, now_ + options_.lifetime});
    if (!issued) return Fail(issued);
    good_until_ = now_;
    return TlsIdentity{issued->certificate, issued->key, bundle_};
  }

  const CertificateOptions& options_;
  const WallTime now_;
  WallTime good_until_ = WallTime::max();
  TlsIdentity ca_;
  pki::CertificateInfo ca_info_;
  std::string bundle_;
};

}  // namespace

Result<CertificatePlan> PlanCertificates(const CertificateSecrets& stored, const std::string& trusted,
                                         const CertificateOptions& options, WallTime now) {
  return CertificatePlanner(options, now).Plan(stored, trusted);
}

}  // namespace allot
