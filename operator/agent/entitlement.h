#pragma once

#include <map>
#include <set>
#include <span>

#include "operator/model/pod.h"

namespace allot {

// A pod of the agent's node.
struct LocalPod {
  Meta meta;
  Pod pod;
  Duration idle_timeout{};    // Zero for none.
  std::int64_t told_mib = 0;  // Its share, as its Binding gave it. Zero if that did not.
};

using LocalPodPtr = std::shared_ptr<const LocalPod>;

// What the objects of one node say that its pods were given.
class Entitlements {
 public:
  Entitlements(std::span<const LocalPodPtr> pods, std::span<const GpuFacts> gpus);

  // The MiB that a sharing pod has of each of its GPUs, by UUID; zero where the GPU's size is unknown. Empty
  // unless all of them are known.
  [[nodiscard]] std::map<std::string, std::int64_t> SharesOf(const LocalPod& local) const;
  // Whether a reservation holds it, so that it is no pod's whole GPU.
  [[nodiscard]] bool IsReserved(const std::string& uuid) const;

 private:
  [[nodiscard]] std::set<std::string> GpusOf(const Sharing& sharing) const;

  std::map<std::string, std::string> reserved_;  // The UUID of each group.
  std::span<const GpuFacts> gpus_;
};

}  // namespace allot
