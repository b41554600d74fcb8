#include "operator/codec/topology_codec.h"

#include <algorithm>
#include <map>
#include <regex>

#include "operator/base/text.h"
#include "operator/model/keys.h"
#include "operator/model/pod_view.h"
#include "operator/model/request.h"

namespace allot {
namespace {

constexpr std::size_t kLongestPattern = 1000;
constexpr int kBestLink = 10'000;

std::string LevelIn(JsonView value) { return std::string(Trim(value.View())); }

// Volcano tries the lowest tier first, whatever the highest allowed.
Topology OfTiers(std::string_view mode, std::string_view highest) {
  const std::string lowest = std::string(kTierPrefix) + "1";
  if (Lower(Trim(mode)) == "soft") return {.preferred = lowest};
  if (Trim(highest).empty()) return {};
  return {std::string(kTierPrefix).append(Trim(highest)), lowest};
}

// Where Kueue has chosen the domain itself, it has written that into the selector, for each set of pods.
Topology OfKueue(JsonView annotations, JsonView node_selector) {
  Topology asked{LevelIn(annotations["kueue.x-k8s.io/podset-required-topology"]),
                 LevelIn(annotations["kueue.x-k8s.io/podset-preferred-topology"])};
  const bool chosen = node_selector["kubernetes.io/hostname"] || node_selector[asked.required] ||
                      node_selector[asked.preferred];
  return chosen ? Topology() : asked;
}

// Volcano's webhook refuses a pattern that does not parse. Here it matches nothing.
HyperNode::Matcher MatcherOf(JsonView selector) {
  if (const JsonView labels = selector["labelMatch"])
    return [wanted = ReadSelector(labels)](const std::string&, const Labels& its) {
      return wanted.Matches(its);
    };
  const std::string pattern = selector["regexMatch"]["pattern"].Str();
  if (pattern.empty() || pattern.size() > kLongestPattern) return nullptr;
  try {
    return [wanted = std::regex(pattern)](const std::string& name, const Labels&) {
      return std::regex_search(name, wanted);
    };
  } catch (const std::regex_error&) {
    return nullptr;
  }
}

int ScoreOf(std::string_view link) {
  static const std::map<std::string_view, int> kPcie{
      {"SYS", 10}, {"NODE", 20}, {"PHB", 30}, {"PXB", 40}, {"PIX", 50}};
  if (link.starts_with("NV"))
    return 100 * static_cast<int>(std::clamp<std::int64_t>(ParseInt(link.substr(2)).value_or(0), 0, 100));
  return kPcie.contains(link) ? kPcie.at(link) : 0;
}

}  // namespace

Topology ReadTopology(JsonView annotations, JsonView node_selector) {
  for (const Topology& said : {Topology{LevelIn(annotations[keys::kTopologyRequired]),
                                        LevelIn(annotations[keys::kTopologyPreferred])},
                               Topology{LevelIn(annotations["kai.scheduler/topology-required-placement"]),
                                        LevelIn(annotations["kai.scheduler/topology-preferred-placement"])},
                               OfTiers(annotations["volcano.sh/network-topology-mode"].View(),
                                       annotations["volcano.sh/network-topology-highest-tier"].View())}) {
    if (!said.empty()) return said;
  }
  return OfKueue(annotations, node_selector);
}

Topology ReadGroupTopology(JsonView spec) {
  if (const JsonView kai = spec["topologyConstraint"])
    return {LevelIn(kai["requiredTopologyLevel"]), LevelIn(kai["preferredTopologyLevel"])};
  if (const JsonView volcano = spec["networkTopology"]) {
    const JsonView name = volcano["highestTierName"];
    return OfTiers(volcano["mode"].View(), (name ? name : volcano["highestTierAllowed"]).Scalar());
  }
  return {LevelIn(spec["schedulingConstraints"]["topology"].First()["key"])};
}

HyperNode ReadHyperNode(JsonView object) {
  const JsonView spec = object["spec"];
  const JsonView labels = object["metadata"]["labels"];
  HyperNode read{.meta = ReadMeta(object),
                 .labels = ReadLabels(labels),
                 .tier = spec["tier"].IntUpTo(kMillion),
                 .tier_name = spec["tierName"].Str(),
                 .digest = StringHash()(spec.Dump() + labels.Dump())};
  for (const JsonView member : spec["members"].Items()) {
    HyperNode::Members& members = member["type"].View() == "HyperNode" ? read.hyper_nodes : read.nodes;
    if (const JsonView name = member["selector"]["exactMatch"]["name"]) {
      members.names.push_back(name.Str());
    } else if (HyperNode::Matcher matcher = MatcherOf(member["selector"])) {
      members.matchers.push_back(std::move(matcher));
    }
  }
  return read;
}

std::shared_ptr<const Links> ReadLinks(JsonView annotations) {
  const JsonView own = annotations[keys::kInventory];
  const JsonView said = own ? own : annotations["hami.io/node-nvidia-score"];
  if (!said) return nullptr;
  const JsonDocument document(said.View());
  const JsonView gpus = own ? document["gpus"] : document.root();
  const std::size_t count = gpus.Size();
  if (count < 2 || count > kMaxGpusPerPod) return nullptr;
  Links links;
  for (const JsonView gpu : gpus.Items()) links.uuids.push_back(gpu["uuid"].Str());
  for (const JsonView gpu : gpus.Items()) {
    const std::vector<std::string> named = gpu["links"].Strings();
    for (std::size_t to = 0; to < count; ++to) {
      const int score =
          to < named.size() ? ScoreOf(named[to]) : gpu["score"][links.uuids[to]].IntUpTo(kBestLink);
      links.scores.push_back(static_cast<std::int16_t>(score));
    }
  }
  return links.uuids.empty() ? nullptr : std::make_shared<const Links>(std::move(links));
}

}  // namespace allot
