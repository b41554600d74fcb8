#pragma once

#include <filesystem>

#include "test/harness/cluster/socket.h"

// Whatever an API server sends to a pod, a Service or a kubelet can be made to go to a Unix socket, as an
// HTTP CONNECT, and so never to the host's network.
namespace allot::test {

// The API server's flag for that. The socket is egress.sock in the folder.
[[nodiscard]] std::string EgressFlag(const std::filesystem::path& dir);
// Answers the CONNECT, and passes bytes both ways until either side closes.
void AcceptTunnel(Socket& api_server, Socket& server);

}  // namespace allot::test
