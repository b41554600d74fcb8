#include "webhooks/admission/pod_limits.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/codec/topology_codec.h"

namespace allot {
namespace {

Result<bool> ParseEnforce(std::string_view text, std::string_view owner) {
  if (text == "true" || text == "false") return text == "true";
  return Fail(R"({} on the {} is {}: it must be "true" or "false")", keys::kEnforce, owner, Quote(text));
}

Result<Duration> ParseTimeoutOf(std::string_view text, std::string_view owner) {
  return ParseIdleTimeout(text).map_error([&](const std::string& allowed) {
    return fmt::format("{} on the {} is {}: {}", keys::kIdleTimeout, owner, Quote(text), allowed);
  });
}

void WarnOfOwnCaps(const PodView& pod, Admitted& admitted) {
  for (const Ask& ask : admitted.parsed.request.asks) {
    for (const std::string_view name : kCapVariables) {
      const JsonView variable = pod.containers[ask.position].Variable(name);
      if (!variable["value"]) continue;
      admitted.warnings.push_back(fmt::format(
          "the value of {} is dropped: with {}, Allot caps a container at its share", name, keys::kEnforce));
    }
  }
}

Result<> ApplyEnforce(const PodView& pod, std::string_view of_namespace, const Settings& settings,
                      Admitted& admitted) {
  const JsonView own = pod.annotations[keys::kEnforce];
  const Result<bool> asked = own ? ParseEnforce(own.View(), "pod") : false;
  if (!asked) return Fail(asked);
  if (!admitted.shares()) return {};
  const Result<bool> required =
      of_namespace.empty() ? settings.enforce : ParseEnforce(of_namespace, "namespace");
  if (!required) return Fail(required);
  if (own && !*asked && *required)
    return Fail(R"({} is "false", but every share in this {} is enforced: remove the annotation)",
                keys::kEnforce, of_namespace.empty() ? "cluster" : "namespace");
  admitted.parsed.request.enforced = *asked || *required;
  if (admitted.parsed.request.enforced && settings.scheduler == Settings::Scheduler::kKai)
    return Fail("{} cannot be honoured with scheduler kai, which chooses the node itself", keys::kEnforce);
  for (const ContainerView& container : pod.containers) {
    if (admitted.parsed.request.enforced && container.privileged())
      return Fail("container {} is privileged, so it sees every GPU and the pod's share cannot be enforced",
                  Quote(container.name()));
  }
  WarnOfOwnCaps(pod, admitted);
  return {};
}

Result<> ApplyIsolation(const PodView& pod, std::string_view of_namespace, const Settings& settings,
                        Admitted& admitted) {
  const JsonView own = pod.annotations[keys::kIsolation];
  GpuRequest& request = admitted.parsed.request;
  if (!admitted.shares()) {
    if (Lower(Trim(own.View())) != "mig") return {};
    return Fail("{} is {}: the pod must also ask for a share of a GPU", keys::kIsolation, Quote(own.View()));
  }
  const std::string required = Lower(Trim(of_namespace));
  if (!required.empty() && required != "mig" && required != "none")
    return Fail("{} on the namespace is {}: it must be mig or none", keys::kIsolation, Quote(of_namespace));
  if (required == "mig" && own && !request.isolated())
    return Fail("{} is {}, but every share in this namespace is a MIG instance: remove the annotation",
                keys::kIsolation, Quote(own.View()));
  for (Ask& ask : request.asks) ask.memory.isolated |= required == "mig";
  if (request.isolated() && settings.scheduler == Settings::Scheduler::kKai)
    return Fail("MIG cannot be honoured with scheduler kai, which chooses the GPU itself");
  return {};
}

Result<> ApplyIdleTimeout(const PodView& pod, const std::string& of_namespace, Admitted& admitted) {
  const JsonView own = pod.annotations[keys::kIdleTimeout];
  const Result<Duration> asked = own ? ParseTimeoutOf(own.View(), "pod") : Duration();
  if (!asked) return Fail(asked);
  if (of_namespace.empty() || !MayUseGpus(pod)) return {};
  const Result<Duration> longest = ParseTimeoutOf(of_namespace, "namespace");
  if (!longest) return Fail(longest);
  if (*asked > *longest)
    return Fail("{} is {}: in this namespace it may be at most {}", keys::kIdleTimeout, Quote(own.View()),
                Quote(of_namespace));
  if (!own) admitted.inherited[keys::kIdleTimeout] = of_namespace;
  return {};
}

bool IsLabelKey(std::string_view key) {
  const std::vector<std::string_view> parts = Split(key, '/');
  return IsLabelName(parts.back()) &&
         (parts.size() == 1 ||
          (parts.size() == 2 && std::ranges::all_of(Split(parts.front(), '.'), IsLabelName)));
}

Result<> ApplyTopology(const PodView& pod, const Topology& of_namespace, const Settings& settings,
                       Admitted& admitted) {
  const bool inherits = !of_namespace.empty() && MayUseGpus(pod) && ReadTopology(pod.annotations).empty();
  for (const auto& [key, level] : {std::pair(keys::kTopologyRequired, &Topology::required),
                                   std::pair(keys::kTopologyPreferred, &Topology::preferred)}) {
    const JsonView own = pod.annotations[key];
    if (!own && (!inherits || (of_namespace.*level).empty())) continue;
    const std::string_view value = own ? own.View() : of_namespace.*level;
    if (!IsLabelKey(Trim(value)))
      return Fail(
          "{} on the {} is {}: it must be the key of a node label, such as topology.kubernetes.io/zone", key,
          own ? "pod" : "namespace", Quote(value));
    if (!own) {
      admitted.inherited[key] = value;
    } else if (settings.scheduler == Settings::Scheduler::kKai) {
      return Fail("{} cannot be honoured with scheduler kai, which has annotations of its own for it", key);
    } else if (admitted.membership.name.empty()) {
      admitted.warnings.push_back(fmt::format(
          "{} keeps a group together, and the pod is in none: add the label {}", key, keys::kPodGroup));
    }
  }
  return {};
}

}  // namespace

Result<> ApplyLimits(const PodView& pod, const PodDefaults& defaults, const Settings& settings,
                     Admitted& admitted) {
  return ApplyEnforce(pod, defaults.enforce, settings, admitted)
      .and_then([&] { return ApplyIsolation(pod, defaults.isolation, settings, admitted); })
      .and_then([&] { return ApplyIdleTimeout(pod, defaults.idle_timeout, admitted); })
      .and_then([&] { return ApplyTopology(pod, defaults.topology, settings, admitted); });
}

}  // namespace allot
