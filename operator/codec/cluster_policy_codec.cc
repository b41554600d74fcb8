#include "operator/base/text.h"
#include "operator/codec/reads.h"

namespace allot {
namespace {

using Release = std::vector<std::int64_t>;

// "v1.17.8-ubi8" is {1, 17, 8}. Empty if it is no version.
Release ReadRelease(std::string_view version) {
  Release release;
  for (const std::string_view part :
       Split(Split(version.substr(version.starts_with('v') ? 1 : 0), '-')[0], '.')) {
    if (!ParseInt(part)) break;
    release.push_back(*ParseInt(part));
  }
  return release.size() < 2 ? Release() : release;
}

// The toolkit's hook does the capping. It comes with a CDI spec, which the device plugin writes if GPUs are
// given by CDI name, and which the runtime's legacy mode does without.
bool ToolkitCaps(JsonView spec, Injection injection) {
  const auto has = [spec](std::string_view component, const Release& least) {
    const JsonView enabled = spec[component]["enabled"];
    return (!enabled || enabled.IsTrue()) && ReadRelease(spec[component]["version"].View()) >= least;
  };
  for (const JsonView variable : spec["toolkit"]["env"].Items()) {
    if (variable["value"].View() == "legacy") return false;
  }
  return has("toolkit", {1, 20, 1}) && (injection == Injection::kUuid || has("devicePlugin", {0, 20, 1}));
}

}  // namespace

// From release 25.10, CDI is on unless it is switched off, and the runtime class then takes only CDI names.
// Before that it took `default` as well.
ClusterPolicy ReadClusterPolicy(JsonView object) {
  const JsonView cdi = object["spec"]["cdi"];
  const Release release = ReadRelease(object["metadata"]["labels"]["app.kubernetes.io/version"].View());
  const bool older = !release.empty() && release < Release{25, 10};
  const bool enabled = cdi["enabled"] ? cdi["enabled"].IsTrue() : !release.empty() && !older;

  ClusterPolicy policy{.meta = ReadMeta(object), .ignored = object["status"]["state"].View() == "ignored"};
  if (enabled && (!older || cdi["default"].IsTrue()))
    policy.injection = cdi["nriPluginEnabled"].IsTrue() ? Injection::kNri : Injection::kCdi;
  policy.toolkit_caps = ToolkitCaps(object["spec"], policy.injection);
  return policy;
}

std::optional<Injection> InjectionOf(std::vector<ClusterPolicyPtr> policies) {
  const ClusterPolicyPtr followed = Followed(std::move(policies));
  return followed ? std::optional(followed->injection) : std::nullopt;
}

}  // namespace allot
