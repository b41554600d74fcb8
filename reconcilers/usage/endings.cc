#include "reconcilers/usage/endings.h"

namespace allot {

Endings::Endings(Loop& loop, Cache<Pod>& pods)
    : loop_(loop),
      subscription_(pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (before && IsMetered(*before) && !before->finished() && (!after || after->finished()))
          recent_.push_back({before, loop_.WallNow()});
      })),
      scope_(loop) {
  scope_.Spawn(Forget());
}

Task<> Endings::Forget() {
  constexpr Duration kRemembered = 2min;  // Several times as long as a takeover takes.
  for (;; co_await Sleep(loop_, 10s)) {
    while (!recent_.empty() && loop_.WallNow() - recent_.front().at > kRemembered) recent_.pop_front();
  }
}

}  // namespace allot
