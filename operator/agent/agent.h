#pragma once

#include "operator/agent/conduct.h"
#include "operator/agent/health.h"
#include "operator/model/settings.h"
#include "operator/runtime/kube/cache.h"

namespace allot {

// Measures one node's GPUs, and keeps what follows from that on the node's object. It evicts nothing: the
// leader decides. Time, transport and sensor come from outside, so the simulation runs this very class.
class Agent {
 public:
  struct Watched {
    LocalPodPtr pod;
    Conduct conduct;
  };

  Agent(Api& api, const Settings& settings, const std::string& node, Sensor& sensor);

  // Whether the two below are recent enough to show.
  [[nodiscard]] bool Fresh() const;
  [[nodiscard]] const std::vector<GpuSample>& gpus() const { return gpus_; }
  [[nodiscard]] const std::map<std::string, Watched>& pods() const { return watched_; }  // By UID.
  // How many of each Xid each GPU has had since the agent started.
  [[nodiscard]] const std::map<std::pair<std::string, int>, int>& xids() const { return xids_; }

 private:
  // The part of the node's object that is the agent's business.
  struct OwnNode {
    Meta meta;
    std::map<std::string_view, std::string> annotations;  // Empty where it has none.
    std::string label;
    std::vector<GpuFault> faults;
  };

  [[nodiscard]] static OwnNode ReadOwnNode(JsonView object);
  [[nodiscard]] std::string Question() const;
  Task<> Run();
  void Measure(bool strict);
  // Nothing if the node shows it all.
  [[nodiscard]] std::optional<MetadataPatch> News(const OwnNode& node);

  Loop& loop_;
  const Settings& settings_;
  const std::string node_name_;
  Sensor& sensor_;
  Cache<OwnNode> nodes_;
  Cache<LocalPod> pods_;
  Hardware hardware_;
  std::optional<Instant> described_;
  std::optional<Instant> measured_;
  std::vector<GpuSample> gpus_;
  std::map<std::string, Watched> watched_;
  std::map<std::pair<std::string, int>, int> xids_;
  Health health_;
  Signal node_changed_;
  Subscription subscription_;
  Scope scope_;
};

}  // namespace allot
