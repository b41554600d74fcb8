#pragma once

#include <functional>
#include <string>

#include "operator/install/chart.h"
#include "operator/install/object_client.h"

namespace allot::install {

// Gets the lines for the user, as things happen.
using Narrator = std::function<void(const std::string&)>;

enum class EarlierValues { kKeep, kForget };

// These bring a cluster to what the chart says, or take Allot off it. Either can be run again after a
// failure. Neither touches a Helm release. Install writes nothing until the API server has accepted every
// object in a dry run.
[[nodiscard]] Result<> Install(ObjectClient& client, const Json& values, EarlierValues earlier,
                               const Narrator& say);
[[nodiscard]] Result<> Uninstall(ObjectClient& client, const Narrator& say);

}  // namespace allot::install
