#pragma once

#include <functional>
#include <string>

#include "nri.pb.h"
#include "operator/base/result.h"

namespace allot::test::gpu {

// Gives the body of the reply to a call from the container runtime.
using NriHandler = std::function<Result<std::string>(const nri::Call&)>;

// Registers a plugin at the runtime's NRI socket, and answers its calls. Returns why the connection ended.
[[nodiscard]] std::string ServeNri(const nri::Registration& plugin, const NriHandler& handler);

}  // namespace allot::test::gpu
