#include <algorithm>
#include <tuple>

#include "operator/base/text.h"
#include "operator/codec/reads.h"

namespace allot {
namespace {

// "v25.3.4" is {25, 3}.
std::optional<std::pair<std::int64_t, std::int64_t>> ReadRelease(std::string_view version) {
  const std::vector<std::string_view> parts = Split(version.substr(version.starts_with('v') ? 1 : 0), '.');
  if (parts.size() < 2 || !ParseInt(parts[0]) || !ParseInt(parts[1])) return std::nullopt;
  return std::pair(*ParseInt(parts[0]), *ParseInt(parts[1]));
}

}  // namespace

// From release 25.10, CDI is on unless it is switched off, and the runtime class then takes only CDI names.
// Before that it took `default` as well.
ClusterPolicy ReadClusterPolicy(JsonView object) {
  const JsonView cdi = object["spec"]["cdi"];
  const auto release = ReadRelease(object["metadata"]["labels"]["app.kubernetes.io/version"].View());
  const bool older = release && *release < std::pair<std::int64_t, std::int64_t>(25, 10);
  const bool enabled = cdi["enabled"] ? cdi["enabled"].IsTrue() : release && !older;

  ClusterPolicy policy{.meta = ReadMeta(object), .ignored = object["status"]["state"].View() == "ignored"};
  if (enabled && (!older || cdi["default"].IsTrue()))
    policy.injection = cdi["nriPluginEnabled"].IsTrue() ? Injection::kNri : Injection::kCdi;
  return policy;
}

std::optional<Injection> InjectionOf(std::vector<ClusterPolicy> policies) {
  std::erase_if(policies, [](const ClusterPolicy& policy) { return policy.ignored; });
  if (policies.empty()) return std::nullopt;
  const auto age = [](const ClusterPolicy& policy) {
    return std::tie(policy.meta.created, policy.meta.name);
  };
  return std::ranges::min_element(policies, {}, age)->injection;
}

}  // namespace allot
