#pragma once

#include "reconcilers/bindrequest/backend_driver.h"

namespace allot {

// One try at binding a pod whose room is booked and whose backend is ready:
//
//   1. write a fresh attempt annotation and the group labels on the pod;
//   2. have the backend confirm what it relies on: read each reservation, say, or take the node's lock;
//   3. read the Lease;
//   4. bind, on condition that the pod has not changed since 1.
//
// Whoever wants to delete the reservation, release the lock or succeed us as leader acts in the opposite
// order. Either we see them in 2 or 3, or they see the annotation and write to the pod, which makes 4 fail.
// A successor writes to every untried pod too, so for such a pod step 1 only notes its version.
class Attempt {
 public:
  Attempt(Context& context, BackendDriver& driver, BindRequestPtr request, Booking booking);

  // Done means that the Binding is stored. After anything else it may yet be, until the pod is fenced.
  // Steps 1 and 3 have been taken already if the pod is at the version `head_start`.
  Task<Step> Run(Version head_start);
  // Once that is done: what the pod is to be told of its share, if it has one.
  [[nodiscard]] std::string Announcement() const;

 private:
  [[nodiscard]] Step Describe();
  void NoteGang();
  Task<Step> RaiseFlag(Version head_start);
  Task<Step> Bind();

  Context& context_;
  BackendDriver& driver_;
  const BindRequestPtr request_;
  Booking booking_;
  Meta flagged_;  // The pod as of step 1.
  Annotations annotations_;
};

}  // namespace allot
