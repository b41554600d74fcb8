#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "operator/base/result.h"

namespace allot {

struct HostPort {
  std::string host;  // Lower case; an IPv6 address has no brackets.
  std::optional<int> port;
};

// "host", "host:port", ":port" or "[::1]:port".
[[nodiscard]] Result<HostPort> ParseHostPort(std::string_view text);

// An http or https URL.
struct Endpoint {
  bool tls = true;
  std::string host;
  int port = 0;
  std::string path;       // Without a final slash.
  std::string user_info;  // "user:password", still escaped.

  [[nodiscard]] std::string Authority() const;  // host:port
  [[nodiscard]] bool IsLoopback() const;
};

[[nodiscard]] Result<Endpoint> ParseEndpoint(std::string_view url, std::string_view default_scheme);

// The 4 or 16 bytes of an IP address, and back.
[[nodiscard]] std::optional<std::string> ParseIp(const std::string& text);
[[nodiscard]] std::string FormatIp(std::string_view bytes);

// The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose, as Go reads them. Empty for none.
[[nodiscard]] std::string ProxyFromEnvironment(const Endpoint& server);

}  // namespace allot
