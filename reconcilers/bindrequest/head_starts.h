#pragma once

#include <map>

#include "reconcilers/queue/cap_checks.h"

namespace allot {

// Reads a pod's caps, and takes steps 1 and 3 of its first Attempt, while its BindRequest is still to come.
// No Binding is sent without the request, so until then the hold may end unfenced.
class HeadStarts {
 public:
  HeadStarts(Context& context, CapChecks& caps) : context_(context), caps_(caps) {}

  // `needs_flag` is false if step 1 only notes the pod's version.
  void Offer(const Booking& hold, bool needs_flag);
  [[nodiscard]] bool IsDue(const std::string& key) const { return IsHeld(key) && !starts_.at(key).began; }
  // Takes the steps that are due for the pod of that key. Nothing else may be done for it meanwhile.
  Task<> Run(std::string key);
  // Whether the pod still has the hold that they were for.
  [[nodiscard]] bool IsHeld(const std::string& key) const;
  // The ticket for the caps of a bind that begins now.
  [[nodiscard]] CapChecks::Ticket TicketFor(const BindRequest& request) const;
  // The pod's version as of step 1, if both steps succeeded and were for this booking's GPUs, or else zero.
  // It is given once.
  [[nodiscard]] Version Take(const Booking& booking);
  void Drop(const std::string& key) { starts_.erase(key); }

 private:
  struct Start {
    Booking hold;
    bool needs_flag = false;
    std::optional<Instant> began;
    CapChecks::Ticket ticket = 0;
    Version version = 0;

    [[nodiscard]] bool IsFor(const Booking& booking) const;
  };

  Context& context_;
  CapChecks& caps_;
  std::map<std::string, Start> starts_;  // By the pod's key.
};

}  // namespace allot
