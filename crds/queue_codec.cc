#include "crds/queue_codec.h"

#include <algorithm>

#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "operator/model/node.h"

namespace allot {
namespace {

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

std::string QueueStatusJson(const Queue& queue, const QueueStatus& status) {
  const auto column = [&](Amounts QueueStatus::* field) {
    Json map = Json::object();
    for (const auto& [resource, amount] : queue.status ? *queue.status.*field : Amounts())
      map[resource] = nullptr;
    for (const auto& [resource, amount] : status.*field) map[resource] = FormatAmount(resource, amount);
    return map;
  };
  return Dump({{"status",
                {{"used", column(&QueueStatus::used)},
                 {"borrowed", column(&QueueStatus::borrowed)},
                 {"fairShare", column(&QueueStatus::fair_share)},
                 {"pending", status.pending},
                 {"message", status.message.empty() ? Json() : Json(status.message)}}}});
}

}  // namespace allot
