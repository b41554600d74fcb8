#include "operator/model/timesheet.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace allot {

void Timesheet::Add(const Payer& payer, double gpus, WallTime from, WallTime until) {
  while (from < until) {
    const WallTime end = std::min<WallTime>(until, DayOf(from) + std::chrono::days(1));
    days[DayOf(from)][payer] += gpus * std::chrono::duration<double>(end - from).count();
    from = end;
  }
}

void Timesheet::Overlay(const Timesheet& other) {
  for (const auto& [day, seconds] : other.days) days[day] = seconds;
}

void Timesheet::Condense() {
  Seconds totals;
  for (const auto& [day, seconds] : days) {
    for (const auto& [payer, amount] : seconds) totals[payer] += amount;
  }
  std::vector<std::pair<double, Payer>> ranked;
  for (const auto& [payer, amount] : totals) ranked.emplace_back(amount, payer);
  std::ranges::sort(ranked);
  ranked.resize((ranked.size() + 1) / 2);
  const std::string others(kOthers);
  for (auto& [day, seconds] : days) {
    Seconds merged;
    for (const auto& [total, payer] : ranked) {
      if (const auto entry = seconds.extract(payer))
        merged[payer.ns == kOthers ? Payer{others, others, others}
                                   : Payer{others, payer.queue, payer.model}] += entry.mapped();
    }
    for (const auto& [payer, amount] : merged) seconds[payer] += amount;
  }
}

void RecentUse::Add(const std::string& queue, double held, WallTime from, WallTime until) {
  gpus[queue] += held * (WeightOf(at - until) - WeightOf(at - from));
}

void RecentUse::Add(const Timesheet& sheet) {
  for (const auto& [day, seconds] : sheet.days) {
    const WallTime end = std::min<WallTime>(at, day + std::chrono::days(1));
    if (end <= day) continue;
    for (const auto& [payer, amount] : seconds)
      Add(payer.queue, amount / std::chrono::duration<double>(end - day).count(), day, end);
  }
}

void RecentUse::AdvanceTo(WallTime now) {
  constexpr double kNegligible = 1e-9;
  const double kept = WeightOf(now - std::exchange(at, now));
  for (auto& [queue, mean] : gpus) mean *= kept;
  std::erase_if(gpus, [](const auto& queue) { return queue.second < kNegligible; });
}

double RecentUse::WeightOf(Duration age) const {
  return std::exp2(-static_cast<double>(age.count()) / static_cast<double>(half_life.count()));
}

}  // namespace allot
