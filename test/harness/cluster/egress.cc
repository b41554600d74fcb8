#include "test/harness/cluster/egress.h"

#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

constexpr std::string_view kEgress = R"(apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {{proxyProtocol: HTTPConnect, transport: {{uds: {{udsName: "{}"}}}}}}
)";

}  // namespace

std::string EgressFlag(const std::filesystem::path& dir) {
  WriteFile(dir / "egress.yaml", fmt::format(kEgress, (dir / "egress.sock").string()));
  return "--egress-selector-config-file=" + (dir / "egress.yaml").string();
}

void AcceptTunnel(Socket& api_server, Socket& server) {
  if (!api_server.Write("HTTP/1.1 200 OK\r\n\r\n")) return;
  while (true) {
    Socket* from = api_server.AwaitEither(server, 1s);
    if (!from) continue;
    const auto bytes = from->ReadSome();
    if (!bytes || !(from == &api_server ? server : api_server).Write(*bytes)) return;
  }
}

}  // namespace allot::test
