#pragma once

#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/connection.h"

namespace allot {

// While many calls wait on a slow server, the loop may nap for this part of the time that they take, and then
// serve its sockets in a batch. That saves CPU, and makes each call longer.
struct Batching {
  int naps_per_call = 1;
  Duration longest_nap{};
};

// As Connect, for a program that makes many calls to a server nearby. Its sockets are served on the loop
// itself, at a fraction of the CPU, and nothing is compressed. Given a proxy or headers, it is Connect.
[[nodiscard]] Result<std::unique_ptr<Transport>> ConnectDirect(EventLoop& loop, Connection connection,
                                                               Batching batching = {});

}  // namespace allot
