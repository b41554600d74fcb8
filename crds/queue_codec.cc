#include <algorithm>

#include "crds/codecs.h"
#include "crds/pod_view.h"
#include "operator/model/text.h"

namespace allot {
namespace {

Scale ScaleOf(std::string_view resource) {
  return resource == "memory" ? Scale::kUnits : resource == "cpu" ? Scale::kThousandths : Scale::kMillionths;
}

std::string CanonicalResource(std::string_view name) {
  return name.starts_with("gpu/") ? "gpu/" + CanonicalModel(name.substr(4)) : std::string(name);
}

Amounts ReadAmounts(JsonView map) {
  Amounts amounts;
  for (const auto& [name, value] : map.Fields()) {
    amounts[CanonicalResource(name)] =
        std::max<std::int64_t>(ParseQuantity(value.Scalar(), ScaleOf(name)).value_or(0), 0);
  }
  return amounts;
}

}  // namespace

Queue ReadQueue(JsonView object) {
  const JsonView spec = object["spec"];
  Queue queue{.meta = ReadMeta(object),
              .quota = ReadAmounts(spec["quota"]),
              .limit = ReadAmounts(spec["limit"]),
              .weight = std::clamp<std::int64_t>(spec["weight"].Int().value_or(1), 0, kMaxAmount),
              .parent = spec["parent"].Str(),
              .reclaimable = !spec["reclaimable"] || spec["reclaimable"].IsTrue(),
              .min_runtime = ParseDuration(spec["minRuntime"].View()).value_or(0s),
              .namespaces = spec["namespaces"].Strings()};
  if (const JsonView status = object["status"]) {
    queue.status = {ReadAmounts(status["used"]), ReadAmounts(status["borrowed"]),
                    ReadAmounts(status["fairShare"]), status["pending"].Int().value_or(0),
                    status["message"].Str()};
  }
  return queue;
}

std::string FormatAmount(std::string_view resource, std::int64_t amount) {
  return resource == "memory" ? FormatBytes(amount) : FormatDecimal(amount, ScaleOf(resource));
}

Result<> ValidateQueue(JsonView object) {
  const JsonView spec = object["spec"];
  for (const std::string_view field : {"quota", "limit"}) {
    for (const auto& [name, value] : spec[field].Fields()) {
      if (ParseQuantity(value.Scalar(), ScaleOf(name)).value_or(-1) >= 0) continue;
      return Fail("spec.{}[{}] is {}: it must be a quantity of zero or more, such as \"2.5\"", field,
                  Quote(name), Quote(value.Scalar()));
    }
  }
  if (const JsonView runtime = spec["minRuntime"]; runtime && !ParseDuration(runtime.View())) {
    return Fail("spec.minRuntime is {}: it must be a duration such as \"90s\" or \"1h30m\"",
                Quote(runtime.View()));
  }
  const Queue queue = ReadQueue(object);
  for (const auto& [name, limit] : queue.limit) {
    if (const std::int64_t quota = AmountOf(queue.quota, name); quota > limit) {
      return Fail("spec.quota[{}] is {}: it must not be above the limit, {}", Quote(name),
                  FormatAmount(name, quota), FormatAmount(name, limit));
    }
  }
  return {};
}

DisruptionBudget ReadDisruptionBudget(JsonView object) {
  DisruptionBudget budget{.meta = ReadMeta(object)};
  if (const JsonView selector = object["spec"]["selector"]) budget.selector = ReadSelector(selector);
  // Until the controller has seen the current spec, the API server allows no eviction.
  if (object["status"]["observedGeneration"].Int() >= object["metadata"]["generation"].Int()) {
    budget.allowed = object["status"]["disruptionsAllowed"].Int().value_or(0);
  }
  return budget;
}

}  // namespace allot
