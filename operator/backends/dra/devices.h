#pragma once

#include "operator/base/json.h"
#include "operator/model/dra.h"

// What DRA drivers and administrators say of devices, in any version of resource.k8s.io.
namespace allot {

[[nodiscard]] ResourceSlice ReadResourceSlice(JsonView object);
[[nodiscard]] DeviceClass ReadDeviceClass(JsonView object);
[[nodiscard]] DeviceTaintRule ReadDeviceTaintRule(JsonView object);

// A driver may leave its own domain out of the name of an attribute or a capacity. This always does.
[[nodiscard]] std::string ShortName(std::string_view name, std::string_view driver);
// A quantity that is not negative, or zero.
[[nodiscard]] std::int64_t AmountOf(JsonView quantity);

}  // namespace allot
