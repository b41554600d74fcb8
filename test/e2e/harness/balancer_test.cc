#include "test/harness/cluster/balancer.h"

#include <gmock/gmock.h>

#include <set>

#include "test/harness/cluster/http.h"
#include "test/harness/cluster/process.h"

namespace allot::test {
namespace {

// Greets each connection with its name, and keeps it open.
struct FakeReplica {
  explicit FakeReplica(const std::string& name)
      : service(Listener::Start(0, [name](Socket& client) {
                  client.Write(name);
                  (void)client.ReadSome();
                }).value()) {}

  std::atomic<int> status = 200;  // Zero for no answer at all.
  std::unique_ptr<Listener> service;
  std::unique_ptr<Listener> health = Listener::Start(0, [this](Socket& client) {
                                       (void)ReadHead(client);
                                       if (status != 0)
                                         client.Write(fmt::format("HTTP/1.1 {} -\r\n\r\n", status.load()));
                                       (void)client.ReadSome();
                                     }).value();

  [[nodiscard]] Balancer::Target target() const { return {service->port(), health->port()}; }
};

bool ComesToServe(const Balancer& balancer, const std::set<std::string>& names) {
  return Eventually([&] {
    std::set<std::string> seen;
    for (int i = 0; i < 4; ++i) seen.insert(Socket::Dial(balancer.port())->ReadSome().value_or("nobody"));
    return seen == names;
  });
}

TEST(BalancerTest, FollowsReadiness) {
  FakeReplica a("a"), b("b");
  const auto balancer = Balancer::Start(0, {a.target(), b.target()}).value();
  EXPECT_TRUE(ComesToServe(*balancer, {"a", "b"}));
  a.status = 503;
  EXPECT_TRUE(ComesToServe(*balancer, {"b"}));
}

TEST(BalancerTest, OnlyASilentReplicaLosesItsConnections) {
  FakeReplica a("a");
  const auto balancer = Balancer::Start(0, {a.target()}).value();
  ASSERT_TRUE(ComesToServe(*balancer, {"a"}));
  const auto open = Socket::Dial(balancer->port());
  ASSERT_EQ(open->ReadSome(), "a");
  a.status = 503;
  ASSERT_TRUE(ComesToServe(*balancer, {"nobody"}));
  EXPECT_EQ(open->AwaitEither(*open, 200ms), nullptr);
  a.status = 0;
  ASSERT_NE(open->AwaitEither(*open, 60s), nullptr);
  EXPECT_EQ(open->ReadSome(), std::nullopt);
}

}  // namespace
}  // namespace allot::test
