#include "operator/runtime/http/inbox.h"

#include <fmt/core.h>

#include <utility>

namespace allot {

void Inbox::SetHead(int status, std::optional<Duration> retry_after) {
  const std::lock_guard lock(mutex_);
  heard_ = Clock::now();
  reply_.status = status;
  reply_.retry_after = retry_after;
  FindLines(0);
}

void Inbox::Append(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (ended_) return;
  heard_ = Clock::now();
  reply_.body += bytes;
  FindLines(reply_.body.size() - bytes.size());
  const std::size_t limit = mode_ == Mode::kLines ? kLongestLine : kLongestReply;
  if (reply_.body.size() - line_bytes_ > limit) {
    End(fmt::format("the server sent a {} of over {} MiB", streaming() ? "line" : "reply", limit >> 20));
  }
}

bool Inbox::Backlogged() const {
  const std::lock_guard lock(mutex_);
  return line_bytes_ >= kReadAhead;
}

void Inbox::WhenTaken(std::function<void()> resume) {
  std::unique_lock lock(mutex_);
  if (line_bytes_ > 0 && !ended_) {
    resume_ = std::move(resume);
    return;
  }
  lock.unlock();
  resume();
}

void Inbox::Finish() {
  const std::lock_guard lock(mutex_);
  network_done_ = true;
  if (streaming() && !ended_) line_bytes_ = reply_.body.size();  // The last line needs no line feed.
  End("");
}

void Inbox::Abort(std::string reason) {
  const std::lock_guard lock(mutex_);
  End(std::move(reason));
}

Inbox::Batch Inbox::Take() {
  std::unique_lock lock(mutex_);
  woken_ = false;
  heard_ = Clock::now();
  Batch batch;
  if (const std::size_t whole = std::exchange(line_bytes_, 0); whole > 0) {
    batch.lines = std::exchange(reply_.body, reply_.body.substr(whole));
    batch.lines.resize(whole);
  }
  if (ended_) batch.end = failure_.empty() ? std::move(reply_) : ApiResponse{.body = failure_};
  const auto resume = std::exchange(resume_, nullptr);
  lock.unlock();
  if (resume) resume();
  return batch;
}

Inbox::Clock::time_point Inbox::last_heard() const {
  const std::lock_guard lock(mutex_);
  return woken_ ? Clock::now() : heard_;
}

bool Inbox::Close() {
  std::unique_lock lock(mutex_);
  ended_ = true;
  wake_ = nullptr;
  const bool under_way = !network_done_;
  const auto resume = std::exchange(resume_, nullptr);
  lock.unlock();
  if (resume) resume();
  return under_way;
}

void Inbox::FindLines(std::size_t from) {
  if (!streaming()) return;
  const std::size_t last = std::string_view(reply_.body).substr(from).rfind('\n');
  if (last == std::string_view::npos) return;
  line_bytes_ = from + last + 1;
  Wake();
}

void Inbox::End(std::string failure) {
  if (std::exchange(ended_, true)) return;
  failure_ = std::move(failure);
  Wake();
}

void Inbox::Wake() {
  if (wake_ && !std::exchange(woken_, true)) wake_();
}

}  // namespace allot
