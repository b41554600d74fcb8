#pragma once

#include <map>
#include <set>

#include "reconcilers/context.h"

namespace allot {

// Takes steps 1 and 3 of a pod's first Attempt while its BindRequest is still to come, which saves the pod
// two trips to the API server. No Binding is sent without the request, so until then the hold may end
// unfenced.
class HeadStarts {
 public:
  // `resume` is called with the pod's key once the steps are over.
  HeadStarts(Context& context, std::function<void(const std::string&)> resume)
      : context_(context), resume_(std::move(resume)), scope_(context.loop) {}

  void Begin(const Booking& hold);
  [[nodiscard]] bool IsRunning(const std::string& key) const { return running_.contains(key); }
  // Whether the pod still has the hold that it was labelled for.
  [[nodiscard]] bool IsHeld(const std::string& key) const;
  // The pod's version as of step 1, if both steps succeeded and were for this booking's GPUs, or else zero.
  // It is given once.
  [[nodiscard]] Version Take(const Booking& booking);
  void Drop(const std::string& key) { flags_.erase(key); }

 private:
  struct Flag {
    Booking hold;
    Version version = 0;

    [[nodiscard]] bool IsFor(const Booking& booking) const;
  };

  Task<> Run(Booking hold);

  Context& context_;
  const std::function<void(const std::string&)> resume_;
  std::set<std::string> running_;
  std::map<std::string, Flag> flags_;
  Scope scope_;
};

}  // namespace allot
