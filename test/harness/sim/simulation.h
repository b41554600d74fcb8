#pragma once

#include <memory>
#include <vector>

#include "operator/model/settings.h"
#include "test/harness/sim/fake_controllers.h"
#include "test/harness/sim/fake_scheduler.h"
#include "test/harness/sim/fake_sensor.h"
#include "test/harness/sim/rival_scheduler.h"
#include "test/harness/sim/sim_transport.h"
#include "test/harness/testbed/testbed.h"

namespace allot {
class Admission;
class Cluster;
struct HttpResponse;
}  // namespace allot

namespace allot::test {

// A whole cluster on one thread and simulated time: the real admission, extender, ledger and reconcilers,
// with the in-memory API server, simulated nodes, and the oracle watching every write.
class Simulation final : public Testbed {
 public:
  struct Options {
    std::vector<NodeSpec> nodes;
    Settings settings;
    int replicas = 1;
    std::uint64_t seed = 1;
  };

  // Returns once a leader has taken over.
  explicit Simulation(Options options);
  ~Simulation() override;

  ApiResponse Call(ApiRequest request) override;
  [[nodiscard]] ObjectPtr Find(const std::string& kind, const std::string& key) const override {
    return api.Find(kind, key);
  }
  [[nodiscard]] std::vector<ObjectPtr> All(const std::string& kind) const override { return api.All(kind); }
  bool Await(const std::function<bool()>& condition) override { return RunUntil(condition, 3min, 5ms); }
  [[nodiscard]] std::string WhyPending(const std::string& pod) const override;
  void Install(std::span<const CustomKind> kinds) override;
  void DelayWatch(const std::string& plural, Duration delay) override;
  void DropWatches() override;
  void LoseReplies(std::string method, std::string path_part, int count) override {
    Doom(method, path_part, count, Fate::kReplyLost);
  }
  void Forbid(std::string method, std::string path_part, int count) override {
    Doom(method, path_part, count, Fate::kForbidden);
  }
  void CrashOperator() override;
  [[nodiscard]] std::vector<std::string> Settle() override;

  // Prints, if ALLOT_SIM_LOG is set. So is every write then.
  void Note(std::string_view what) const;
  void RemoveNode(const std::string& node);
  void RunFor(Duration time) { clock.RunUntil(clock.Now() + time); }
  bool RunUntil(const std::function<bool()>& condition, Duration timeout = 2min, Duration step = 10ms);

  // Kills the replica and starts it again after `downtime`. What it has sent is still on its way.
  void Crash(int replica, Duration downtime = {});
  void StopCleanly(int replica);
  // A node has no agent until one is started. Starting it again is a crash.
  void StartAgent(const std::string& node);
  void StopAgent(const std::string& node);
  [[nodiscard]] FakeSensor& sensor(const std::string& node);
  [[nodiscard]] SimClock::Process& agent_process(const std::string& node);
  [[nodiscard]] SimTransport& agent_network(const std::string& node);
  [[nodiscard]] SimClock::Process& process(int replica);
  [[nodiscard]] SimTransport& network(int replica = 0);
  [[nodiscard]] int Leader() const;  // Negative if there is none.
  [[nodiscard]] const Cluster& Books() const;
  [[nodiscard]] std::string LeadersMetrics() const;
  // Resolves with the reply, or with nothing after the timeout.
  Future<std::string> CallExtender(int replica, std::string verb, std::string body, Duration timeout,
                                   bool forwarded);
  // Starts the cluster's own kube-scheduler, whose watch of claims is that late.
  RivalScheduler& StartRival(Duration lag);

  SimClock clock;
  Loop& world;  // Never pauses or crashes.
  FakeApi api;
  FakeScheduler scheduler;
  FakeControllers controllers{world, api};

 private:
  struct Operator;
  struct AgentHost;

  [[nodiscard]] AgentHost& HostOfAgent(const std::string& node);
  Result<std::string> Admit(std::string_view kind, std::string object);
  ApiResponse EvictReservation(const ApiRequest& request);
  using Handler = std::function<Task<HttpResponse>(Operator&)>;
  Future<std::string> CallReplica(int replica, Duration timeout, const Handler& handler);
  void Boot(int replica);
  void Doom(const std::string& method, const std::string& path_part, int count, Fate fate);

  Task<ApiResponse> Forward(int from, std::string address, std::string verb, std::string body);
  void Rebuild(Cluster& rebuilt) const;
  [[nodiscard]] std::vector<std::string> CompareWithRebuilt();

  const Options options_;
  std::unique_ptr<Admission> admission_;
  SimTransport node_network_;
  Api node_api_;
  SimulatedNodes nodes_;
  std::vector<std::unique_ptr<Operator>> operators_;
  std::map<std::string, std::unique_ptr<AgentHost>> agents_;
  std::vector<CustomKind> installed_;
  std::optional<RivalScheduler> rival_;
  int reviews_ = 0;
  Instant calm_after_;
  Scope scope_;
};

}  // namespace allot::test
