#include "operator/runtime/http/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <mutex>

namespace allot {
namespace {

// Remembers each series, because prometheus-cpp builds a new one for every look-up.
template <typename Series>
class SeriesIndex {
 public:
  explicit SeriesIndex(prometheus::Registry& registry) : registry_(registry) {}

  template <typename... Args>
  Series& Find(const Metric& metric, const Metrics::Labels& labels, const Args&... args) {
    const std::lock_guard lock(mutex_);
    auto family = families_.find(metric.name);
    if (family == families_.end()) family = families_.try_emplace(std::string(metric.name)).first;
    Series*& series = family->second[labels];
    if (series == nullptr) {
      series = &builder_.Name(family->first)
                    .Help(std::string(metric.help))
                    .Register(registry_)
                    .Add(labels, args...);
    }
    return *series;
  }

 private:
  prometheus::Registry& registry_;
  std::mutex mutex_;
  prometheus::detail::Builder<Series> builder_;
  std::map<std::string, std::map<Metrics::Labels, Series*>, std::less<>> families_;
};

}  // namespace

struct Metrics::Impl {
  prometheus::Registry registry;
  SeriesIndex<prometheus::Counter> counters{registry};
  SeriesIndex<prometheus::Gauge> gauges{registry};
  SeriesIndex<prometheus::Histogram> histograms{registry};
  const prometheus::Histogram::BucketBoundaries seconds{
      0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
      0.1,     0.25,   0.5,     1,      2.5,   5,      10,    30,   60,    120};
  const prometheus::Histogram::BucketBoundaries waits{1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600};
};

Metrics::Metrics() : impl_(std::make_unique<Impl>()) {}
Metrics::~Metrics() = default;

void Metrics::Count(const Metric& counter, const Labels& labels, double amount) {
  impl_->counters.Find(counter, labels).Increment(amount);
}

void Metrics::Set(const Metric& gauge, const Labels& labels, double value) {
  impl_->gauges.Find(gauge, labels).Set(value);
}

void Metrics::ObserveSeconds(const Metric& histogram, const Labels& labels, double seconds) {
  impl_->histograms.Find(histogram, labels, histogram.long_waits ? impl_->waits : impl_->seconds)
      .Observe(seconds);
}

std::string Metrics::Render() const {
  return prometheus::TextSerializer().Serialize(impl_->registry.Collect());
}

}  // namespace allot
