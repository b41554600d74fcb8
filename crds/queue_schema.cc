#include "crds/queue_schema.h"

#include <algorithm>
#include <map>

#include "operator/base/text.h"
#include "operator/placement/quota.h"

namespace allot {
namespace {

Result<> CheckAmountsSchema(std::string_view field, JsonView amounts) {
  for (const auto& [name, amount] : amounts.Fields()) {
    if (name != "gpu" && name != "cpu" && name != "memory" && !(name.starts_with("gpu/") && name != "gpu/"))
      return Fail("spec.{} has {}: the keys are gpu, cpu, memory and gpu/<model>", field, Quote(name));
    if (!amount.IsString() && amount.Dump().find('.') != std::string::npos && !amount.Dump().ends_with(".0"))
      return Fail("spec.{}[{}] is {}: a fraction must be in quotes", field, Quote(name), amount.Dump());
  }
  return {};
}

}  // namespace

Result<> CheckQueueSchema(JsonView object) {
  struct Type {
    std::string_view name;
    bool (*holds)(JsonView);
  };
  static constexpr Type kMap{"a map such as {gpu: 4}", [](JsonView value) { return value.IsObject(); }};
  static constexpr Type kText{"a string", [](JsonView value) { return value.IsString(); }};
  static const std::map<std::string_view, Type> kFields{
      {"quota", kMap},
      {"limit", kMap},
      {"parent", kText},
      {"minRuntime", kText},
      {"weight", {"a whole number of zero or more", [](JsonView value) { return value.Int() >= 0; }}},
      {"reclaimable",
       {"true or false", [](JsonView value) { return value.IsTrue() || value.Dump() == "false"; }}},
      {"namespaces", {"a list", [](JsonView value) { return value.IsArray(); }}}};
  for (const auto& [field, value] : object.Fields()) {
    if (kFields.contains(field)) return Fail("{} is beside spec: it must be within it", field);
  }
  for (const auto& [field, value] : object["spec"].Fields()) {
    const auto known = kFields.find(field);
    if (known == kFields.end()) {
      const auto nearest = std::ranges::min_element(
          kFields, {}, [given = field](const auto& entry) { return Distance(entry.first, given); });
      return Fail("spec has no field {}: did you mean {}?", Quote(field), nearest->first);
    }
    if (value && !known->second.holds(value)) return Fail("spec.{} must be {}", field, known->second.name);
    if (Result<> valid = CheckAmountsSchema(field, value); !valid) return valid;
  }
  return {};
}

Result<> CheckParents(const Queue& queue, const std::map<std::string, QueuePtr, std::less<>>& others) {
  const std::vector<std::string> cycle = FindCycle(queue, others);
  if (cycle.empty()) return {};
  return Fail("spec.parent is {}: the parents would form a cycle ({})", Quote(queue.parent),
              Join(cycle, " -> "));
}

}  // namespace allot
