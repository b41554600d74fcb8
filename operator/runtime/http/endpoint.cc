#include "operator/runtime/http/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <functional>

#include "operator/base/process.h"
#include "operator/base/text.h"

namespace allot {
namespace {

bool InCidrRange(const std::string& host, const std::string& range) {
  const std::size_t slash = range.find('/');
  const auto address = ParseIp(host);
  const auto network = ParseIp(range.substr(0, slash));
  const auto bits = ParseInt(range.substr(slash + 1));
  if (!address || !network || !bits || address->size() != network->size()) return false;
  if (*bits < 0 || *bits > 8 * std::ssize(*address)) return false;
  for (int bit = 0; bit < *bits; ++bit) {
    if ((((*address)[bit / 8] ^ (*network)[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

// By "*", domain, address or CIDR range, with or without a port.
bool MatchesNoProxyEntry(const Endpoint& server, const std::string& entry) {
  if (entry == "*") return true;
  if (entry.find('/') != std::string::npos) return InCidrRange(server.host, entry);
  const auto named = ParseHostPort(entry.starts_with("*.") ? entry.substr(1) : entry);
  if (!named || named->host.empty() || named->port.value_or(server.port) != server.port) return false;
  if (const auto address = ParseIp(server.host)) return address == ParseIp(named->host);
  if (named->host.starts_with('.')) return server.host.ends_with(named->host);
  return server.host == named->host || server.host.ends_with("." + named->host);
}

}  // namespace

Result<HostPort> ParseHostPort(std::string_view text) {
  HostPort parsed;
  std::string_view host = text;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']') && !ParseIp(std::string(text))) {
    const auto port = ParseInt(text.substr(colon + 1));
    if (!port || *port < 0 || *port > 65535) return Fail("{} has no valid port", Quote(text));
    parsed.port = static_cast<int>(*port);
    host = text.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  parsed.host = Lower(host);
  const bool is_name =
      parsed.host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
  if (!is_name && !ParseIp(parsed.host)) return Fail("{} is not a host name or IP address", Quote(host));
  return parsed;
}

std::string Endpoint::Authority() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool Endpoint::IsLoopback() const {
  return host == "localhost" || InCidrRange(host, "127.0.0.0/8") || InCidrRange(host, "::1/128");
}

Result<Endpoint> ParseEndpoint(std::string_view url, std::string_view default_scheme) {
  std::string scheme(default_scheme);
  if (const std::size_t end = url.find("://"); end != std::string_view::npos) {
    scheme = Lower(url.substr(0, end));
    url.remove_prefix(end + 3);
  }
  if (scheme != "https" && scheme != "http") return Fail("the scheme {} is not supported", Quote(scheme));
  Endpoint endpoint{.tls = scheme == "https"};
  while (url.ends_with('/')) url.remove_suffix(1);
  std::string_view authority = url.substr(0, url.find('/'));
  endpoint.path = url.substr(authority.size());
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    endpoint.user_info = authority.substr(0, at);
    authority.remove_prefix(at + 1);
  }
  const auto address = ParseHostPort(authority);
  if (!address) return Fail(address);
  if (address->host.empty()) return Fail("the URL names no host");
  endpoint.host = address->host;
  endpoint.port = address->port.value_or(endpoint.tls ? 443 : 80);
  return endpoint;
}

std::optional<std::string> ParseIp(const std::string& text) {
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return std::string(bytes.data(), 4);
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return std::string(bytes.data(), 16);
  return std::nullopt;
}

std::string FormatIp(std::string_view bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (bytes.size() == 4) inet_ntop(AF_INET, bytes.data(), text.data(), text.size());
  if (bytes.size() == 16) inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
  return text.data();
}

std::string ProxyFromEnvironment(const Endpoint& server) {
  const auto variable = [](const std::string& name) { return GetEnv(name, GetEnv(Lower(name))); };
  const auto names_server = std::bind_front(MatchesNoProxyEntry, server);
  if (server.IsLoopback() || std::ranges::any_of(SplitList(variable("NO_PROXY")), names_server)) return {};
  return variable(server.tls ? "HTTPS_PROXY" : "HTTP_PROXY");
}

}  // namespace allot
