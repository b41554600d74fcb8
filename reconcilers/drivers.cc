#include "reconcilers/drivers.h"

#include "reconcilers/reservation/driver.h"
#include "reconcilers/resourceclaim/driver.h"
#include "reconcilers/vgpu/driver.h"

namespace allot {

Drivers MakeDrivers(Context& context, Reservations& reservations, const BackendDriver::Wake& wake) {
  Drivers drivers;
  drivers.push_back(std::make_unique<ReservationDriver>(context, reservations, wake));
  drivers.push_back(std::make_unique<VgpuDriver>(context, wake));
  drivers.push_back(std::make_unique<DraDriver>(context, wake));
  return drivers;
}

}  // namespace allot
