#pragma once

#include <deque>
#include <set>

#include "reconcilers/context.h"

namespace allot {

inline constexpr Metric kBinds{"allot_binds_total", "BindRequests concluded, by result."};

// What is left to write once a pod is bound: its request's status, and the event that names its share. No pod
// waits for these, so they give way to other binds, for a while.
class Receipts {
 public:
  // `hand_back` is called with the pod's key if the status could not be written.
  Receipts(Context& context, std::function<void(const std::string&)> hand_back);

  void Add(BindRequestPtr request, const Pod& pod, std::string announcement);
  [[nodiscard]] bool Has(const BindRequest& request) const { return unwritten_.contains(request.meta.uid); }
  // Another bind is under way.
  void MakeWay();
  void NoteAttemptTime(Duration took) { attempt_time_ = took; }

 private:
  struct Receipt {
    BindRequestPtr request;
    Meta pod;
    std::string announcement;
    Instant due;
  };

  Task<> Drain();
  Task<> Write(Receipt receipt, Semaphore::Permit turn);

  Context& context_;
  const std::function<void(const std::string&)> hand_back_;
  std::deque<Receipt> waiting_;
  std::set<std::string> unwritten_;  // The requests' UIDs.
  Duration attempt_time_{};          // Of the latest.
  Instant lull_;
  Semaphore turns_;
  Scope scope_;
};

}  // namespace allot
