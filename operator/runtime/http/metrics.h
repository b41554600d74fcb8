#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace allot {

// A metric's name and help text, declared as a constant beside the code that reports it.
struct Metric {
  std::string_view name;
  std::string_view help;
  bool long_waits =
      false;  // A histogram's buckets run from a second to a day, not from 50 us to two minutes.
};

// A Prometheus registry. Thread-safe.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;

  Metrics();
  ~Metrics();

  // Exports the series as zero. Prometheus sees no increase in one that first appears as one.
  void Declare(const Metric& counter, const Labels& labels = {}) { Count(counter, labels, 0); }
  void Count(const Metric& counter, const Labels& labels = {}, double amount = 1);
  void Set(const Metric& gauge, const Labels& labels, double value);
  void ObserveSeconds(const Metric& histogram, const Labels& labels, double seconds);
  // The text exposition format.
  [[nodiscard]] std::string Render() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace allot
