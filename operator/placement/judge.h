#pragma once

#include "operator/base/result.h"
#include "operator/model/bind_request.h"
#include "operator/placement/place.h"

namespace allot {

// Whether the request is about this pod, and the pod can still be bound. `pod` may be null.
[[nodiscard]] Result<> CheckSubject(const BindRequest& request, const PodPtr& pod);

// Whether the pod, which is bound, is where the request asks for it to be.
[[nodiscard]] Result<> CheckFulfilled(const BindRequest& request, const Booking& bound);

// The booking that the request asks for, if there is room. None yet if there will be once idle reservations
// are gone. Sizes come from the pod: a request says where, never how much.
[[nodiscard]] Result<std::optional<Booking>> Judge(Cluster& cluster, Packer& packer,
                                                   const BindRequest& request, const PodPtr& pod);

// The part of each GPU that the booking has, as a decimal.
[[nodiscard]] std::string PortionOf(const Ledger& ledger, const Booking& booking);

// Each device once, in the order granted.
[[nodiscard]] std::vector<std::string> DevicesOf(const Booking& booking);

}  // namespace allot
