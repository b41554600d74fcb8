#include "test/harness/cluster/balancer.h"

#include "test/harness/cluster/http.h"

namespace allot::test {
namespace {

constexpr Duration kProbePeriod = 100ms;
constexpr Duration kProbeTimeout = 2s;

}  // namespace

Result<std::unique_ptr<Balancer>> Balancer::Start(int port, const std::vector<Target>& targets) {
  auto balancer = std::make_unique<Balancer>();
  for (const Target& target : targets) {
    Replica& replica = balancer->replicas_.emplace_back();
    replica.target = target;
    replica.prober = std::jthread([&replica](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        replica.health = Probe(replica.target.health_port);
        std::this_thread::sleep_for(kProbePeriod);
      }
    });
  }
  auto listener = Listener::Start(port, [self = balancer.get()](Socket& client) { self->Serve(client); });
  if (!listener) return Fail(listener);
  balancer->listener_ = std::move(*listener);
  return balancer;
}

Balancer::Health Balancer::Probe(int health_port) {
  const auto start = std::chrono::steady_clock::now();
  if (LoopbackServer{.port = health_port}.Call({.path = "/readyz", .timeout = kProbeTimeout}).ok())
    return Health::kReady;
  // A replica that refuses at once may still be finishing its requests.
  return std::chrono::steady_clock::now() - start < kProbeTimeout / 2 ? Health::kUnready : Health::kSilent;
}

void Balancer::Serve(Socket& client) {
  const std::size_t first = turn_++;
  for (std::size_t i = 0; i < replicas_.size(); ++i) {
    const Replica& replica = replicas_[(first + i) % replicas_.size()];
    const auto server = replica.health == Health::kReady ? Socket::Dial(replica.target.port) : nullptr;
    if (!server) continue;
    while (replica.health != Health::kSilent) {
      Socket* from = client.AwaitEither(*server, kProbePeriod);
      if (!from) continue;
      const auto bytes = from->ReadSome();
      if (!bytes || !(from == &client ? *server : client).Write(*bytes)) break;
    }
    return;
  }
}

}  // namespace allot::test
