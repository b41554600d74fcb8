// The operator's client against the real API server.
#include "operator/runtime/http/direct_client.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using RealConnection = ScenarioBase;

constexpr int kWrites = 1000;

Task<> CreateMap(EventLoop& loop, Api& api, std::string name, std::vector<std::string>& outcomes) {
  const ApiResponse reply = co_await api.Create(kConfigMaps.Path("default"),
                                                fmt::format(R"({{"metadata":{{"name":"{}"}}}})", name));
  outcomes.push_back(reply.ok() ? "created" : reply.Message());
  if (outcomes.size() == kWrites) loop.Stop();
}

// The server says GOAWAY to one HTTP/2 call in fifty, and drops those that were on their way.
TEST_F(RealConnection, EachWriteOfABurstLandsOnceThoughTheServerShedsConnections) {
  RealTestbed& v = Launch({.nodes = 1, .api_server_flags = {"--goaway-chance=0.02"}});
  EventLoop loop;
  const auto transport = ConnectDirect(loop, LoadConnection(v.cluster().kubeconfig(), "").value()).value();
  Api api(loop, *transport);
  std::vector<std::string> outcomes;
  Scope scope(loop);
  for (const std::string& name : Names("map", kWrites)) scope.Spawn(CreateMap(loop, api, name, outcomes));
  loop.Run();
  std::erase(outcomes, "created");
  EXPECT_THAT(outcomes, IsEmpty());
}

}  // namespace
}  // namespace allot::test
