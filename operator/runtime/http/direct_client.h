#pragma once

#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/connection.h"

namespace allot {

// With kWhenBusy, the loop naps while many calls wait on a slow server, for up to half the time they
// take.
enum class Batching { kNever, kWhenBusy };

// As Connect, for a program that makes many calls to a server nearby. Its sockets are served on the loop
// itself, at a fraction of the CPU, and nothing is compressed. Given a proxy or headers, it is Connect.
[[nodiscard]] Result<std::unique_ptr<Transport>> ConnectDirect(EventLoop& loop, Connection connection,
                                                               Batching batching = Batching::kNever);

}  // namespace allot
