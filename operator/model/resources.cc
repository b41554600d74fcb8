#include "operator/model/resources.h"

#include <algorithm>

#include "operator/base/quantity.h"
#include "operator/model/keys.h"
#include "operator/model/layout.h"

namespace allot {
namespace {

template <typename Combine>
Resources& CombineEach(Resources& into, const Resources& other, Combine combine) {
  for (const auto field :
       {&Resources::cpu_milli, &Resources::memory, &Resources::ephemeral, &Resources::gpus}) {
    into.*field = combine(into.*field, other.*field);
  }
  for (const auto& [name, amount] : other.extended)
    into.SetExtended(name, combine(into.Extended(name), amount));
  return into;
}

}  // namespace

std::int64_t Resources::Extended(std::string_view name) const {
  for (const auto& [key, amount] : extended) {
    if (key == name) return amount;
  }
  return 0;
}

void Resources::SetExtended(std::string_view name, std::int64_t amount) {
  auto at = std::ranges::find_if(extended, [name](const auto& item) { return item.first >= name; });
  if (at == extended.end() || at->first != name) at = extended.emplace(at, name, 0);
  at->second = amount;
  if (amount == 0) extended.erase(at);
}

Resources& Resources::operator+=(const Resources& other) { return CombineEach(*this, other, std::plus()); }
Resources& Resources::operator-=(const Resources& other) { return CombineEach(*this, other, std::minus()); }

void Resources::RaiseTo(const Resources& other) {
  CombineEach(*this, other, [](std::int64_t a, std::int64_t b) { return std::max(a, b); });
}

void Resources::Saturate() {
  CombineEach(*this, Resources(*this), [](std::int64_t a, std::int64_t) { return std::min(a, kMaxAmount); });
}

std::int64_t UnsharedGpus(const Resources& resources) {
  constexpr std::int64_t kMostGpus = 1024;  // For one pod or node, so that no sum overflows.
  std::int64_t sevenths = 7 * std::min(resources.gpus, kMostGpus);
  for (const auto& [name, count] : resources.extended) {
    if (name == "nvidia.com/gpu.shared") sevenths += 7 * std::min(count, kMostGpus);
    if (!name.starts_with(keys::kMigPrefix)) continue;
    sevenths += SlicesOf(std::string_view(name).substr(keys::kMigPrefix.size())) * std::min(count, kMostGpus);
  }
  return sevenths * kMillion / 7;
}

}  // namespace allot
