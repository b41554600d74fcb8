#pragma once

#include <deque>
#include <map>
#include <string>

#include "operator/ledger/audit.h"
#include "operator/placement/fair_share.h"
#include "reconcilers/status/waits.h"

namespace allot {

// The gauges for every GPU, queue and finding. Noting the values is quick. Putting them in Prometheus' text
// format takes long in a large cluster, but needs nothing of the loop's.
class Gauges {
 public:
  void AddNode(const Cluster& cluster, const NodeBook& book);
  void AddQueues(const Cluster& cluster);
  void AddWaits(WaitTimes waits) { waits_ = std::move(waits); }

  [[nodiscard]] std::string Render() const;

 private:
  struct GpuRow {
    std::string node, id, model;
    std::int64_t mib = 0;
    std::int64_t millionths = 0;
    std::size_t pods = 0;
  };
  struct QueueRow {
    std::string name;
    Amounts quota;
    Amounts limit;
    QueueStatus status;
  };
  using GpuCounts = std::map<std::pair<std::string, std::string>, std::int64_t>;  // By node and GPU.

  void AddClosedGpus(const NodeBook& book);

  std::deque<GpuRow> gpus_;
  GpuCounts cordoned_;
  GpuCounts unhealthy_;
  std::vector<std::string> closed_nodes_;
  std::map<std::string, std::int64_t> free_gpus_;  // By node.
  std::vector<QueueRow> queues_;
  std::vector<Finding> findings_;
  std::size_t pending_ = 0;
  WaitTimes waits_;
};

}  // namespace allot
