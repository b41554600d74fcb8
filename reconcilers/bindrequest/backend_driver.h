#pragma once

#include "operator/codec/writes.h"
#include "reconcilers/bindrequest/step.h"
#include "reconcilers/context.h"

namespace allot {

// The part of a backend that acts; BackendRules is the part that does not. The binder calls these in the
// order below, from the start again after every wait or fault, so each must be safe to repeat.
class BackendDriver {
 public:
  // Has the binder look at the pod of that key again.
  using Wake = std::function<void(const std::string& pod_key)>;

  virtual ~BackendDriver() = default;

  // A pod that shares no GPU has the default backend.
  [[nodiscard]] virtual bool Serves(Backend backend) const = 0;

  // Whether a pod that has only a hold may have its attempt begun, since nothing else is in the way.
  [[nodiscard]] virtual bool AllowsHeadStart(const Booking& /*hold*/) const { return false; }
  // Sets going whatever the booking needs. Done once that is there.
  [[nodiscard]] virtual Step Prepare(const Booking& /*booking*/) { return Step::Done(); }
  // If binds must take turns, joins the line. Gives the UID of the first in it until the turn has come.
  [[nodiscard]] virtual std::optional<std::string> TakeTurn(const Booking& /*booking*/) {
    return std::nullopt;
  }
  // The booking no longer fits, and is about to be refused.
  virtual void NoteMisfit(const Booking& /*booking*/) {}
  // False if Confirm has nothing to read, so that an untried pod can go without the write.
  [[nodiscard]] virtual bool NeedsFlag(const Booking& /*booking*/) const { return true; }
  // Reads from the API server what the bind depends on, after the attempt was written on the pod at
  // `flagged`. Whoever would take that away must first mark it, and then fence the pods that carry an
  // attempt.
  virtual Task<Step> Confirm(Booking& booking, Version flagged) = 0;
  // What the Binding must put on a pod that shares.
  virtual void Describe(const Booking& booking, const BindRequest& request,
                        Annotations& annotations) const = 0;
  // The pod is bound, or fenced and without its room. Undoes what was only for the bind.
  virtual void Release(const Booking& booking) = 0;
};

}  // namespace allot
