#include "operator/backends/dra/rules.h"

#include "operator/backends/grants.h"
#include "operator/backends/reservation/rules.h"
#include "operator/base/text.h"

namespace allot {
namespace {

class ClaimRules final : public BackendRules {
 public:
  ClaimRules() : BackendRules(kDraBackend) {}

  Result<> Check(const PodView& pod, const Settings&, ParsedRequest& parsed) const override {
    const GpuRequest& request = parsed.request;
    if (request.asks.size() > 1)
      return Fail("{} containers ask for GPU shares: the dra backend serves one container a pod",
                  request.asks.size());
    for (const JsonView claim : pod.spec["resourceClaims"].Items()) {
      if (claim["name"].View() == kShareClaimEntry) continue;
      return Fail(
          "the pod has its own resource claim {}: on the dra backend, nothing would allocate that beside a "
          "share",
          Quote(claim["name"].View()));
    }
    if (request.isolated()) return {};
    if (request.enforced)
      return Fail("{} cannot be honoured on the dra backend, whose drivers only book memory: ask for {}: mig",
                  keys::kEnforce, keys::kIsolation);
    WarnOfLostLimits(parsed);
    return {};
  }

  Result<Wiring> Wire(const PodView& pod, const ParsedRequest& parsed, const Settings& settings,
                      Injection) const override {
    Wiring wiring;
    RestateRequest(pod, parsed, settings, wiring);
    return wiring;
  }

  bool Stamps(std::string_view annotation) const override { return annotation == keys::kGrants; }

  void ReadGrants(const PodView& pod, const Settings&, Sharing& sharing) const override {
    // The claim lasts as long as the pod, whichever container has it.
    for (Ask& ask : sharing.request.asks) ask.kind = ContainerKind::kApp;
    sharing.grants = allot::ReadGrants(JsonDocument(pod.annotations[keys::kGrants].View()).root());
    sharing.capped = sharing.request.isolated();
    if (pod.annotations[keys::kShareWith]) sharing.request.pinned_group = pod.labels[keys::kGroup].Str();
    for (const JsonView claim : pod.spec["resourceClaims"].Items()) {
      if (claim["name"].View() == kShareClaimEntry) sharing.claim = claim["resourceClaimName"].Str();
    }
    if (sharing.error.empty() && (sharing.claim.empty() || pod.spec["resourceClaims"].Size() > 1))
      sharing.error = "the pod's resource claims were changed after Allot's admission";
  }
};

}  // namespace

const BackendRules& DraBackendRules() {
  static const ClaimRules rules;
  return rules;
}

}  // namespace allot
