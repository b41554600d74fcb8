#pragma once

#include <list>
#include <memory>
#include <optional>

#include "operator/runtime/async/event_loop.h"
#include "test/harness/cluster/fault_proxy.h"
#include "test/harness/cluster/local_cluster.h"
#include "test/harness/testbed/testbed.h"

namespace allot::test {

// A local cluster, with a fault proxy between each replica and the API server.
struct ControlPlane {
  // Throws if the cluster does not start.
  explicit ControlPlane(ClusterOptions options);

  std::vector<std::unique_ptr<FaultProxy>> proxies;
  std::unique_ptr<LocalCluster> cluster;
  std::string metrics_token;
  bool spreads_all_groups = false;
};

// Real etcd, kube-apiserver, kube-scheduler and kube-controller-manager, and the real `allot` program. Its
// watches, and the nodes that it simulates itself, advance only while a call or an Await is under way.
class RealTestbed final : public Testbed {
 public:
  // `nodes` are in addition to those that the cluster was started with.
  RealTestbed(std::shared_ptr<ControlPlane> plane, const std::vector<NodeSpec>& nodes);
  explicit RealTestbed(ClusterOptions options)
      : RealTestbed(std::make_shared<ControlPlane>(std::move(options)), {}) {}
  ~RealTestbed() override;

  ApiResponse Call(ApiRequest request) override;
  [[nodiscard]] ObjectPtr Find(const std::string& kind, const std::string& key) const override;
  [[nodiscard]] std::vector<ObjectPtr> All(const std::string& kind) const override;
  bool Await(const std::function<bool()>& condition) override { return AwaitWithin(patience, condition); }
  [[nodiscard]] std::string WhyPending(const std::string& pod) const override;
  void Install(std::span<const CustomKind> kinds) override;
  void DelayWatch(const std::string& plural, Duration delay) override;
  void DropWatches() override;
  void LoseReplies(std::string method, std::string path_part, int count) override;
  void Forbid(std::string method, std::string path_part, int count) override;
  void CrashOperator() override;
  [[nodiscard]] std::vector<std::string> Settle() override;

  bool AwaitWithin(Duration timeout, const std::function<bool()>& condition);
  // All at once, as a controller would. Returns the errors.
  std::vector<std::string> CallAll(std::vector<ApiRequest> requests);
  std::vector<std::string> CreateAll(const std::vector<MakePod>& pods);
  // Removes all that a test can have made, so that the next finds the control plane as new.
  bool Clear();

  [[nodiscard]] LocalCluster& cluster() const { return *plane_->cluster; }
  [[nodiscard]] Output Allot(Command args) const;
  // Negative if nobody holds the Lease.
  [[nodiscard]] int Leader() const;
  // One of a replica's TLS ports.
  [[nodiscard]] LoopbackServer Server(int port, std::string token = {}) const;
  [[nodiscard]] std::string Metrics(int replica) const;
  // "verb resource/subresource" for each write by the operator so far. Needs the audit log.
  [[nodiscard]] std::vector<std::string> OperatorWrites() const;

  Duration patience = 90s;

 private:
  void Mirror(const std::string& name, const Resource& kind);
  void AwaitMirrors();
  [[nodiscard]] std::string CompareWithLedger() const;

  std::shared_ptr<ControlPlane> plane_;
  EventLoop loop_;
  std::unique_ptr<Transport> transport_;
  std::optional<Api> api_;
  std::map<std::string, Cache<Object>> mirrors_;
  std::vector<CustomKind> installed_;
  std::vector<Subscription> subscriptions_;
  std::optional<SimulatedNodes> nodes_;
  Scope scope_{loop_};
};

}  // namespace allot::test
