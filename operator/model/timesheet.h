#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <string>

#include "operator/base/time.h"

namespace allot {

using Day = std::chrono::sys_days;  // In UTC.

[[nodiscard]] inline Day DayOf(WallTime time) { return std::chrono::floor<std::chrono::days>(time); }

// Who booked GPU time, and of what.
struct Payer {
  std::string ns;
  std::string queue;  // Empty for a pod that has none.
  std::string model;
  auto operator<=>(const Payer&) const = default;
};

// Stands for the names of payers that were merged to save space. No object can have this name.
inline constexpr std::string_view kOthers = "<others>";

// Booked GPU time by day. A quarter of a GPU for four seconds is one second.
struct Timesheet {
  using Seconds = std::map<Payer, double>;

  // Spreads the time over the days that it falls on.
  void Add(const Payer& payer, double gpus, WallTime from, WallTime until);
  // Takes the other's days in place of its own.
  void Overlay(const Timesheet& other);
  // Merges the smaller half of the payers: first their namespaces, and once that is done, all their names.
  void Condense();

  std::map<Day, Seconds> days;
};

// How many GPUs each queue has held, as a mean over all the past in which a moment's weight halves with
// every half-life.
struct RecentUse {
  // Neither moment may be later than `at`.
  void Add(const std::string& queue, double held, WallTime from, WallTime until);
  // Takes each day's use to have been even.
  void Add(const Timesheet& sheet);
  void AdvanceTo(WallTime now);

  Duration half_life{};
  WallTime at;
  std::map<std::string, double, std::less<>> gpus;

 private:
  [[nodiscard]] double WeightOf(Duration age) const;
};

}  // namespace allot
