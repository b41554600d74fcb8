#pragma once

#include <memory>
#include <vector>

#include "operator/model/settings.h"
#include "test/node/simulated_nodes.h"
#include "test/oracle/oracle.h"
#include "test/sim/fake_kubernetes.h"
#include "test/sim/sim_transport.h"

namespace allot {
class Admission;
class Cluster;
}  // namespace allot

namespace allot::test {

// A whole cluster on one thread and simulated time: the real admission, extender, ledger and reconcilers,
// with the in-memory API server, simulated nodes, and the oracle watching every write.
class Simulation {
 public:
  struct Options {
    std::vector<NodeSpec> nodes;
    Settings settings;
    int replicas = 1;
    std::uint64_t seed = 1;
  };

  // Returns once a leader has taken over.
  explicit Simulation(Options options);
  ~Simulation();

  // These act at once, as an administrator. Pods are named by their key, or by their name in "default".
  ApiResponse Create(const MakePod& pod);
  ApiResponse Create(const Resource& kind, std::string json);
  ApiResponse Patch(std::string path, std::string merge_patch);
  void Annotate(const std::string& pod, std::string_view key, std::string_view value);
  void Delete(const std::string& pod, bool force = false);
  void RemoveNode(const std::string& node);

  [[nodiscard]] ObjectPtr Pod(const std::string& pod) const;
  [[nodiscard]] ObjectPtr Request(const std::string& name) const;
  [[nodiscard]] bool Running(const std::string& pod) const;
  [[nodiscard]] std::vector<ObjectPtr> Reservations() const;
  // The messages of the events about that object, one a line.
  [[nodiscard]] std::string Events(std::string_view name) const;

  void RunFor(Duration time) { clock.RunUntil(clock.Now() + time); }
  bool RunUntil(const std::function<bool()>& condition, Duration timeout = 2min, Duration step = 10ms);
  bool Runs(const std::string& pod) {
    return RunUntil([&] { return Running(pod); });
  }

  // Kills the replica and starts it again after `downtime`. What it has sent is still on its way.
  void Crash(int replica, Duration downtime = {});
  void StopCleanly(int replica);
  [[nodiscard]] SimClock::Process& process(int replica);
  [[nodiscard]] SimTransport& network(int replica = 0);
  [[nodiscard]] int Leader() const;  // Negative if there is none.
  [[nodiscard]] const Cluster& Books() const;

  // Ends all faults, waits for them to blow over, and returns every way in which a promise was or is broken.
  [[nodiscard]] std::vector<std::string> Settle();

  SimClock clock;
  Loop& world;  // Never pauses or crashes.
  FakeApi api;
  Oracle oracle;
  FakeKubernetes kubernetes;
  std::function<std::string(std::string_view pod)>
      binding_policy;  // A reason to refuse its Binding, or none.

 private:
  struct Operator;

  Result<std::string> Admit(std::string_view kind, std::string object);
  void Boot(int replica);
  Future<std::string> CallExtender(int replica, std::string verb, std::string body, Duration timeout,
                                   bool forwarded);
  Task<ApiResponse> Forward(int from, std::string address, std::string verb, std::string body);
  [[nodiscard]] std::vector<std::string> CompareWithRebuilt();

  const Options options_;
  std::unique_ptr<Admission> admission_;
  SimTransport node_network_;
  Api node_api_;
  SimulatedNodes nodes_;
  std::vector<std::unique_ptr<Operator>> operators_;
  Instant calm_after_;
  Scope scope_;
};

}  // namespace allot::test
