#include "reconcilers/usage/endings.h"

namespace allot {

Endings::Endings(Loop& loop, Cache<Pod>& pods)
    : loop_(loop),
      subscription_(pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (before && IsMetered(*before)) {
          if (!before->finished() && (!after || after->finished()))
            recent_.push_back({before, loop_.WallNow(), loop_.Now(), ++count_});
        } else if (after && IsMetered(*after) && after->finished()) {  // It ran unseen, but says until when.
          recent_.push_back({after, std::min(after->gone_by, loop_.WallNow()), loop_.Now(), ++count_});
        }
      })),
      scope_(loop) {
  scope_.Spawn(Forget());
}

Task<> Endings::Forget() {
  constexpr Duration kRemembered = 2min;  // Several times as long as a takeover takes.
  for (;; co_await Sleep(loop_, 10s)) {
    while (!recent_.empty() && loop_.Now() - recent_.front().seen > kRemembered) recent_.pop_front();
  }
}

}  // namespace allot
