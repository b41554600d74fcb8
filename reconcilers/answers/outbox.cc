#include "reconcilers/answers/outbox.h"

#include <algorithm>

namespace allot {
namespace {

constexpr Duration kEventLifetime = 60min;
constexpr double kBurstSeconds = 12;
constexpr double kMostSeconds = 60;  // Of allowance in one round, however long ago the last was.
constexpr double kBytesPerWrite = 16 << 10;

}  // namespace

void Outbox::BeginRound(WallTime now) {
  const double seconds = std::chrono::duration<double>(now - now_).count();
  const double earned = now_ == WallTime() ? kBurstSeconds : std::clamp(seconds, 0.0, kMostSeconds);
  allowance_ = std::min(allowance_ + rate_ * earned, rate_ * std::max(earned, kBurstSeconds));
  now_ = now;
  deferred_ = false;
  std::erase_if(sent_, [now](const auto& entry) { return now - entry.second.at > kEventLifetime; });
}

void Outbox::Offer(const inspect::Notice& notice, Pause pause) {
  if (full()) return;
  const std::string name = notice.EventName();
  Sent& sent = sent_[KeyOf(notice.about.ns, name)];
  const std::size_t digest = std::hash<std::string>{}(notice.data);
  const Duration age = now_ - sent.at;
  if (digest == sent.digest && age < kRenewAfter) return;
  if (notice.reason == sent.reason && age < sent.pause) {
    deferred_ = true;
    return;
  }
  // After a quiet spell, news goes out at once again.
  const Duration next =
      age > 2 * pause.longest ? pause.first : std::clamp(2 * sent.pause, pause.first, pause.longest);
  sent = {now_, digest, notice.reason, next, sent.count + 1};
  writes_.push_back({notice.about.ns, name, inspect::EventJson(notice, sent.count, now_), sent.count > 1});
  allowance_ -= std::max(1.0, static_cast<double>(notice.data.size()) / kBytesPerWrite);
}

void Outbox::Failed(const Write& write) {
  sent_[KeyOf(write.ns, write.name)].digest = 0;
  deferred_ = true;
}

WallTime Outbox::WrittenAt(const inspect::Notice& notice) const {
  const auto found = sent_.find(KeyOf(notice.about.ns, notice.EventName()));
  return found == sent_.end() ? WallTime() : found->second.at;
}

}  // namespace allot
