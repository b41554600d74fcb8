#pragma once

#include <cstdint>
#include <functional>

#include "operator/base/time.h"

namespace allot {

// One thread's worth of time, order and chance. All logic runs on a Loop and takes these from it, so it
// needs no locks and a simulation can replay it from a seed.
class Loop {
 public:
  virtual ~Loop() = default;

  [[nodiscard]] virtual Instant Now() const = 0;
  [[nodiscard]] virtual WallTime WallNow() const = 0;
  [[nodiscard]] virtual std::uint64_t Random() = 0;

  // Runs `work` on the loop, never from within this call. Work posted without delay keeps its order.
  // The only call that other threads may make.
  virtual void Post(std::function<void()> work, Duration delay = {}) = 0;
};

}  // namespace allot
