#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/labels.h"

namespace allot {

// Some pods, and the node label whose values are the domains that they are counted in.
struct PeerTerm {
  std::optional<Selector> labels;  // None selects no pod.
  std::vector<std::string> namespaces;
  std::optional<Selector> namespace_labels;  // Selects further namespaces.
  std::string topology_key;
  std::size_t digest = 0;  // Of all the above.
  bool operator==(const PeerTerm&) const = default;
};

struct SpreadRule {
  PeerTerm term;
  int max_skew = 1;
  int min_domains = 1;
  bool honors_affinity = true;  // Nodes that the pod does not select are left out of the count.
  bool honors_taints = false;   // And those whose taints it does not tolerate.
  bool operator==(const SpreadRule&) const = default;
};

struct PortUse {
  std::string address;  // Empty for all.
  std::string protocol;
  int port = 0;

  [[nodiscard]] bool ClashesWith(const PortUse& other) const {
    return port == other.port && protocol == other.protocol &&
           (address.empty() || other.address.empty() || address == other.address);
  }
  bool operator==(const PortUse&) const = default;
};

// What a pod requires of the pods around it. Once it is bound, only the first two still matter.
struct PeerRules {
  std::vector<PeerTerm> anti_affinity;
  std::vector<PortUse> ports;
  std::vector<PeerTerm> affinity;
  std::vector<SpreadRule> spread;
  bool operator==(const PeerRules&) const = default;
};

}  // namespace allot
