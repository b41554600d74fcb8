#pragma once

#include "reconcilers/bindrequest/step.h"
#include "reconcilers/reservation/reservations.h"
#include "reconcilers/vgpu/vgpu_nodes.h"

namespace allot {

// One try at binding a pod whose room is booked and whose backend is ready:
//
//   1. write a fresh attempt annotation and the group labels on the pod;
//   2. read each reservation (for whole GPUs, all of the node's), or take the vGPU node's lock;
//   3. read the Lease;
//   4. bind, on condition that the pod has not changed since 1.
//
// Whoever wants to delete the reservation, release the lock or succeed us as leader acts in the opposite
// order. Either we see them in 2 or 3, or they see the annotation and write to the pod, which makes 4 fail.
class Attempt {
 public:
  Attempt(Context& context, Reservations& reservations, VgpuNodes& vgpu, BindRequestPtr request,
          Booking booking);

  // Done means that the Binding is stored. After anything else it may yet be, until the pod is fenced.
  Task<Step> Run();

 private:
  Task<Step> RaiseFlag();
  Task<Step> ReadReservations();
  Task<Step> ReadNeighbours();
  Task<Step> LockNode();
  Task<Step> Bind();
  void DescribeShare();

  Context& context_;
  Reservations& reservations_;
  VgpuNodes& vgpu_;
  const BindRequestPtr request_;
  Booking booking_;
  Meta flagged_;         // The pod as of step 1.
  std::string nri_key_;  // Which annotations_ points into.
  Annotations annotations_;
};

}  // namespace allot
