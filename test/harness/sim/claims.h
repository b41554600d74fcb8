// ResourceClaims as the simulated schedulers and controllers handle them: one for a pod, of one device.
#pragma once

#include "test/harness/sim/fake_api.h"
#include "test/harness/testbed/testbed.h"

namespace allot::test {

[[nodiscard]] std::string PathOfClaim(const Object& claim);
[[nodiscard]] ObjectPtr ClaimOf(const FakeApi& api, const Object& pod);
// The device that the claim holds on that node. If it is not allocated, one that no claim holds and that is
// not among `promised`, as "<node>/<device>". Empty if there is none.
[[nodiscard]] std::string DeviceFor(const FakeApi& api, const Object& claim, const std::string& node,
                                    std::set<std::string> promised = {});
[[nodiscard]] std::string ConsumerJson(const Object& pod);
[[nodiscard]] std::vector<std::string> ConsumersBut(const Object& claim, const Object& pod);
void SetConsumers(FakeApi& api, const Object& claim, const std::vector<std::string>& consumers);

}  // namespace allot::test
