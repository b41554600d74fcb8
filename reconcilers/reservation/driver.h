#pragma once

#include "reconcilers/bindrequest/backend_driver.h"
#include "reconcilers/reservation/reservations.h"

namespace allot {

// Binds a share only onto reservations that it has just read as open, and whole GPUs only beside held ones.
class ReservationDriver final : public BackendDriver {
 public:
  ReservationDriver(Context& context, Reservations& reservations, Wake wake);

  [[nodiscard]] bool Serves(Backend backend) const override { return backend == kReservationBackend; }
  [[nodiscard]] bool AllowsHeadStart(const Booking& hold) const override;
  [[nodiscard]] Step Prepare(const Booking& booking) override;
  void NoteMisfit(const Booking& booking) override { reservations_.NoteMisfit(booking); }
  [[nodiscard]] bool NeedsFlag(const Booking& booking) const override;
  Task<Step> Confirm(Booking& booking, Version flagged) override;
  void Describe(const Booking& booking, const BindRequest& request, Annotations& annotations) const override;
  void Release(const Booking& booking) override;

 private:
  Task<Step> ReadReservations(Booking& booking, Version flagged);
  Task<Step> ReadNeighbours(std::string node, Version flagged);

  Context& context_;
  Reservations& reservations_;
  Subscription subscription_;
};

}  // namespace allot
