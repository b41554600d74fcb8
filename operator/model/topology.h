#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "operator/base/meta.h"
#include "operator/model/labels.h"

namespace allot {

// A level divides the nodes into domains. It is the key of a node label, or this and the number or name of a
// tier of Volcano's HyperNodes. No key has a space.
inline constexpr std::string_view kTierPrefix = "tier ";

// The levels of which a group's members must, or would like to, be in one domain. Either may be empty.
struct Topology {
  std::string required;
  std::string preferred;

  [[nodiscard]] bool empty() const { return required.empty() && preferred.empty(); }
  bool operator==(const Topology&) const = default;
};

// One of Volcano's network domains. The lower its tier, the closer its nodes.
struct HyperNode {
  using Matcher = std::function<bool(const std::string& name, const Labels& labels)>;
  struct Members {
    std::vector<std::string> names;
    std::vector<Matcher> matchers;
  };

  Meta meta;
  Labels labels;
  int tier = 0;
  std::string tier_name;
  Members nodes;
  Members hyper_nodes;
  std::size_t digest = 0;  // Of all but `meta`.
};

using HyperNodePtr = std::shared_ptr<const HyperNode>;

// How well a node's GPUs are connected, in HAMi's scores: 10 across CPUs, up to 60 on one board, and 100 for
// each NVLink.
struct Links {
  std::vector<std::string> uuids;
  std::vector<std::int16_t> scores;  // A row for each of those.
};

}  // namespace allot
