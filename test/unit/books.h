#pragma once

#include <gmock/gmock.h>

#include "crds/queue_codec.h"
#include "operator/codec/reads.h"
#include "operator/placement/reclaim.h"
#include "test/harness/support/builders.h"
#include "test/harness/support/describe_ledger.h"

namespace allot::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// A Cluster filled from JSON through the real codecs. A pod's UID is its name.
struct Books {
  void Add(const NodeSpec& spec, std::string_view patch = "{}") {
    cluster.Observe(
        std::make_shared<const Node>(ReadNode(JsonDocument(MergeJson(spec.Json(), patch)).root(), settings)));
  }

  PodPtr Add(MakePod pod) {
    pod.Merge(fmt::format(R"({{"metadata":{{"uid":"{}"}}}})", pod.name()));
    auto read = std::make_shared<const Pod>(ReadPod(JsonDocument(pod.Json()).root(), settings));
    cluster.Observe(read);
    return read;
  }

  void AddQueue(std::string_view name, std::string_view spec) {
    cluster.Observe(std::make_shared<const Queue>(ReadQueue(JsonDocument(QueueJson(name, spec)).root())));
  }

  [[nodiscard]] PendingPod Anywhere(PodPtr pod) const {
    return {std::move(pod), std::make_shared<NodeSet>(NodeSet::All(cluster.ledger))};
  }

  Reason Try(MakePod pod, std::string_view node = "n") {
    return Fitter(cluster, Add(std::move(pod)), packer).Try(*cluster.ledger.FindNode(node));
  }

  // The victims' names, or "none" if there is no plan.
  std::vector<std::string> VictimsFor(MakePod pod, std::vector<Trial>* trials = nullptr) {
    const std::vector<PendingPod> pending_pods{Anywhere(Add(std::move(pod)))};
    const std::optional<Plan> plan =
        PlanReclaim(cluster, FairShares(cluster), pending_pods, 1, packer, now, trials);
    if (!plan) return {"none"};
    std::vector<std::string> names;
    for (const Victim& victim : plan->victims) names.push_back(victim.pod->meta.name);
    return names;
  }

  Settings settings;
  Cluster cluster{settings};
  Packer packer{Policy::kBinpack};
  WallTime now = *ParseTime("2026-08-01T10:00:00Z");
};

// As admission leaves it.
inline MakePod Sharer(std::string_view name, std::string_view fraction) {
  return MakePod(name).Scheduler().Fraction(fraction).Annotate("allot.gpu/wired-for", "reservation");
}

inline MakePod InGroup(MakePod pod, std::string_view node, std::string_view group) {
  return pod.OnNode(node).Label("runai-gpu-group", group);
}

inline MakePod ReservationOf(std::string_view node, std::string_view group) {
  return InGroup(MakePod(fmt::format("reservation-{}", group)).In("kai-resource-reservation"), node, group)
      .Annotate("run.ai/reserve_for_gpu_index", fmt::format("GPU-{}", group))
      .Limit("nvidia.com/gpu", "1");
}

inline MakePod OnHami(std::string_view name, std::string_view mib, std::string_view cores = "0") {
  return MakePod(name)
      .Scheduler()
      .Annotate("allot.gpu/wired-for", "hami")
      .Limit("nvidia.com/gpu", "1")
      .Limit("nvidia.com/gpumem", mib)
      .Limit("nvidia.com/gpucores", cores);
}

}  // namespace allot::test
