#include "operator/placement/request_mix.h"

#include <algorithm>
#include <bit>

namespace allot {
namespace {

constexpr int kArrivalsPerFade = RequestMix::kHalfLife / 16;
constexpr float kFade = 0.9576F;  // The 16th root of one half.

// Amounts within about a tenth of each other make one shape.
std::int64_t LeadingBits(std::int64_t amount) {
  const int dropped = std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(amount))) - 4, 0);
  return amount >> dropped << dropped;
}

}  // namespace

void RequestMix::Add(const Pod& pod) {
  const bool shares = pod.sharing && pod.sharing->error.empty() && !pod.sharing->request.asks.empty();
  if (!shares && pod.requests.gpus <= 0) return;
  Shape shape{.count = static_cast<int>(std::min<std::int64_t>(pod.requests.gpus, kMaxGpusPerPod)),
              .share = Share::Fraction(kMillion),
              .models = pod.scheduling ? pod.scheduling->models : GpuFilter{},
              .cpu_milli = pod.requests.cpu_milli,
              .memory = pod.requests.memory};
  if (shares) {
    const GpuRequest& request = pod.sharing->request;
    shape.backend = request.backend;
    shape.cpu_milli /= std::ssize(request.asks);
    shape.memory /= std::ssize(request.asks);
    for (const Ask& ask : request.asks) {
      shape.count = ask.count;
      shape.share = ask.memory;
      Count(shape);
    }
  } else {
    Count(std::move(shape));
  }
  if (++arrivals_ % kArrivalsPerFade != 0) return;
  for (auto& [key, known] : shapes_) known.weight *= kFade;
  std::erase_if(shapes_, [](const auto& entry) { return entry.second.weight < 0.01F; });
}

std::vector<Shape> RequestMix::Shapes() const {
  std::multimap<float, const Shape*, std::greater<>> by_weight;
  for (const auto& [key, shape] : shapes_) by_weight.emplace(shape.weight, &shape);
  std::vector<Shape> shapes;
  shapes.reserve(by_weight.size());
  for (const auto& [weight, shape] : by_weight) shapes.push_back(*shape);
  return shapes;
}

void RequestMix::Count(Shape shape) {
  Key key(shape.count, shape.share.isolated, shape.share.millionths, shape.share.mib,
          LeadingBits(shape.cpu_milli), LeadingBits(shape.memory),
          shape.backend ? (*shape.backend)->name : "", shape.models.allowed, shape.models.denied);
  if (shapes_.size() == kMostShapes && !shapes_.contains(key)) {
    shapes_.erase(
        std::ranges::min_element(shapes_, {}, [](const auto& entry) { return entry.second.weight; }));
  }
  Shape& known = shapes_[std::move(key)];
  shape.weight = known.weight + 1;
  known = std::move(shape);
}

}  // namespace allot
