// A namespace, and the rules that are set within one.
#include <algorithm>

#include "operator/codec/reads.h"
#include "operator/model/keys.h"
#include "operator/model/pod_view.h"

namespace allot {

Namespace ReadNamespace(JsonView object) {
  const JsonView labels = object["metadata"]["labels"];
  const JsonView annotations = object["metadata"]["annotations"];
  const bool labelled = !labels[keys::kQueue].View().empty();
  return {ReadMeta(object),
          ReadLabels(labels),
          {(labels[keys::kBackend] ? labels : annotations)[keys::kBackend].Str(),
           annotations[keys::kEnforce].Str(),
           annotations[keys::kIdleTimeout].Str(),
           annotations[keys::kIsolation].Str(),
           {annotations[keys::kTopologyRequired].Str(), annotations[keys::kTopologyPreferred].Str()}},
          annotations["scheduling.volcano.sh/queue-name"].Str(),
          {(labelled ? labels : annotations)[keys::kQueue].Str(), labelled}};
}

DisruptionBudget ReadDisruptionBudget(JsonView object) {
  const JsonView spec = object["spec"];
  const std::string most = spec["maxUnavailable"].Scalar();
  DisruptionBudget budget{.meta = ReadMeta(object),
                          .absolute = most == "0" || most == "0%" || spec["minAvailable"].View() == "100%"};
  const std::int64_t pods = object["status"]["expectedPods"].Int().value_or(0);
  budget.absolute |= pods > 0 && object["status"]["desiredHealthy"].Int() >= pods;
  if (const JsonView selector = spec["selector"]) budget.selector = ReadSelector(selector);
  // Until the controller has seen the current spec, the API server allows no eviction.
  if (object["status"]["observedGeneration"].Int() >= object["metadata"]["generation"].Int()) {
    budget.allowed = object["status"]["disruptionsAllowed"].Int().value_or(0);
  }
  return budget;
}

NamespaceQuota ReadNamespaceQuota(JsonView object, const Settings& settings) {
  struct Meaning {
    keys::Key name;
    std::string_view resource;
    std::int64_t factor = 1;
  };
  const Meaning meanings[] = {{keys::kHami.count, kGpuCount},
                              {keys::kHami.memory, kGpuMib, settings.hami.memory_factor},
                              {keys::kHami.cores, kGpuCores},
                              {keys::kVolcano.count, kGpuCount},
                              {keys::kVolcano.memory, kGpuMib, settings.volcano.memory_factor},
                              {keys::kVolcano.cores, kGpuCores}};
  const JsonView spec = object["spec"];
  NamespaceQuota quota{.meta = ReadMeta(object)};
  for (const auto& [name, resource, factor] : meanings) {
    for (const std::string_view prefix : {"requests.", "limits."}) {
      const JsonView hard = spec["hard"][std::string(prefix).append(name)];
      if (!hard) continue;
      const std::int64_t amount =
          std::min(ParseQuantity(hard.Scalar(), ScaleOf(resource)).value_or(0), kMaxAmount / factor) * factor;
      std::int64_t& least = quota.hard.try_emplace(std::string(resource), amount).first->second;
      least = std::min(least, amount);
    }
  }
  for (const JsonView scope : spec["scopes"].Items())
    quota.scopes.requirements.push_back({scope.Str(), Selector::Operator::kExists});
  for (const JsonView scope : spec["scopeSelector"]["matchExpressions"].Items()) {
    quota.scopes.requirements.push_back(
        {scope["scopeName"].Str(), ReadOperator(scope["operator"].View()), scope["values"].Strings()});
  }
  return quota;
}

}  // namespace allot
