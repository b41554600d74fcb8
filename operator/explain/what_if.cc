#include "operator/explain/what_if.h"

#include <algorithm>
#include <ranges>

#include "operator/backends/registry.h"
#include "operator/explain/amount_text.h"
#include "operator/explain/pod_names.h"
#include "operator/explain/rollout.h"
#include "operator/placement/departure.h"

namespace allot::inspect {
namespace {

// The largest value from 1 to `most` that passes, or 0. All below one that passes must pass too.
template <typename Test>
std::int64_t LargestThat(std::int64_t most, Test passes) {
  if (most < 1 || !passes(1)) return 0;
  const auto larger = std::views::iota(std::int64_t{2}, most + 1);
  return 1 + (std::ranges::partition_point(larger, passes) - larger.begin());
}

// Gives the pod a copy of its own to change.
template <typename T>
T& Unshare(std::shared_ptr<const T>& shared) {
  const auto copy = std::make_shared<T>(*shared);
  shared = copy;
  return *copy;
}

// Lowers one field of each of the pod's asks.
template <typename Lower>
auto OnAsks(Lower lower) {
  return [lower](Pod& pod, std::int64_t value) {
    if (!pod.sharing) return;
    for (Ask& ask : Unshare(pod.sharing).request.asks) lower(ask, value);
  };
}

template <typename T>
void CapAt(T& amount, std::int64_t most) {
  amount = static_cast<T>(std::min<std::int64_t>(amount, most));
}

std::string WhereText(const std::vector<Booking>& places) {
  std::set<std::string> nodes;
  for (const Booking& place : places) nodes.insert(place.node);
  return SomeOf(std::vector(nodes.begin(), nodes.end()));
}

std::string MibOfShare(const Ledger& ledger, const Booking& place) {
  if (place.grants.empty()) return {};
  const Gpu* gpu = ledger.FindGpu(place.node, place.grants.front().device);
  const Device& device = gpu != nullptr ? gpu->device : ledger.FindNode(place.node)->node->typical;
  return device.mib > 0 ? fmt::format(" ({} MiB)", device.Size(place.grants.front()) / kMillion) : "";
}

}  // namespace

// One amount that the pod asks for, in whole steps.
struct WhatIf::Dial {
  std::int64_t amount = 0;
  std::int64_t step = 1;
  std::function<void(Pod&, std::int64_t)> cap;
  std::function<std::string(std::int64_t)> text;
  bool is_fraction = false;
};

std::shared_ptr<const NodeSet> NodesOpenTo(const Snapshot& snapshot, const Pod& pod) {
  const Ledger& ledger = snapshot.cluster.ledger;
  NodeSet open{std::vector<bool>(ledger.nodes().size()), ledger.revision()};
  const NodeWishes& wishes = snapshot.pods.at(pod.meta.Key())->wishes;
  for (const auto& [name, node] : snapshot.nodes)
    open.members[ledger.FindNode(name)->index] = Exclusions(wishes, node->node->traits).empty();
  return std::make_shared<const NodeSet>(std::move(open));
}

WhatIf::WhatIf(Snapshot& snapshot, Request request, const Pod& subject)
    : snapshot_(snapshot), request_(std::move(request)) {
  std::ranges::partition(request_.members, [&subject](const PendingPod& member) {
    return member.pod->meta.uid == subject.meta.uid;
  });
  if (request_.needed == 1) request_.members.resize(1);
}

std::vector<Booking> WhatIf::PlacesFor(const Request& request) const {
  Decision decision = Decide(snapshot_.cluster, request, snapshot_.packer, When::kAfterCleanup);
  auto* place = std::get_if<allot::Place>(&decision);
  return place != nullptr ? std::move(place->bookings) : std::vector<Booking>();
}

std::vector<Booking> WhatIf::Place(std::size_t count) const {
  Request fewer = request_;
  fewer.needed = count;
  return PlacesFor(fewer);
}

std::size_t WhatIf::MostThatFit() const {
  return LargestThat(static_cast<std::int64_t>(request_.needed),
                     [this](std::int64_t count) { return !Place(count).empty(); });
}

std::vector<WhatIf::Overrun> WhatIf::Overruns() const {
  Cluster& cluster = snapshot_.cluster;
  const std::vector<Cap> before = CapsOf(cluster, pod());
  if (before.empty()) return {};
  Request uncapped = request_;
  for (PendingPod& member : uncapped.members) member.capped = false;
  const Ledger::Transaction trial(cluster.ledger);
  for (Booking& place : PlacesFor(uncapped)) cluster.ledger.Assume(std::move(place));
  const std::vector<Cap> after = CapsOf(cluster, pod());
  std::vector<Overrun> overruns;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (!before[i].Admits(after[i].used - before[i].used)) overruns.push_back({before[i], after[i].used});
  }
  return overruns;
}

bool WhatIf::FitsAnywhere() const {
  return !PlaceChanged([](Pod& pod) {
            if (pod.scheduling) Unshare(pod.scheduling).topology = {};
            pod.minimum = nullptr;
          }).empty();
}

NodePtr WhatIf::CordonInTheWay() const {
  Ledger& ledger = snapshot_.cluster.ledger;
  for (const auto& [name, seen] : snapshot_.nodes) {
    if (seen->node->cordoned.empty() && seen->node->faults().empty()) continue;
    NodePtr lifted = seen->node;
    Node& node = Unshare(lifted);
    node.cordoned.clear();
    for (Device& device : node.devices) {
      device.cordoned = false;
      device.healthy = device.healthy || IsFaulty(node, device.uuid);
    }
    node.report = nullptr;
    ledger.Observe(lifted);
    const bool fits = !Place(request_.needed).empty();
    ledger.Observe(seen->node);
    if (fits) return seen->node;
  }
  return nullptr;
}

std::vector<std::string> WhatIf::Remedies() const {
  std::vector<std::string> remedies;
  StopSurging(remedies);
  AskForLess(remedies);
  DropRules(remedies);
  OpenNodes(remedies);
  if (request_.needed == 1) EndOnePod(remedies);
  return remedies;
}

std::vector<Booking> WhatIf::PlaceChanged(const std::function<void(Pod&)>& change) const {
  Request changed = request_;
  for (PendingPod& member : changed.members) change(Unshare(member.pod));
  return PlacesFor(changed);
}

std::vector<WhatIf::Dial> WhatIf::Dials() const {
  Ask most{.count = 0};
  for (const Ask& ask : pod().sharing ? std::span(pod().sharing->request.asks) : std::span<const Ask>()) {
    most = {.count = std::max(most.count, ask.count),
            .memory = {std::max(most.memory.millionths, ask.memory.millionths),
                       std::max(most.memory.mib, ask.memory.mib)},
            .cores = std::max(most.cores, ask.cores)};
  }
  const Resources& wanted = pod().requests;
  using Amount = std::int64_t;
  return {
      {most.memory.millionths, 1000, OnAsks([](Ask& ask, Amount to) { CapAt(ask.memory.millionths, to); }),
       [](Amount part) { return FormatDecimal(part, Scale::kMillionths) + " of a GPU"; }, true},
      {most.memory.mib, 1, OnAsks([](Ask& ask, Amount to) { CapAt(ask.memory.mib, to); }),
       [](Amount mib) { return fmt::format("{} MiB of GPU memory", mib); }},
      {most.cores, 1, OnAsks([](Ask& ask, Amount to) { CapAt(ask.cores, to); }),
       [](Amount cores) { return fmt::format("{}% of a GPU's cores", cores); }},
      {most.count, 1, OnAsks([](Ask& ask, Amount to) { CapAt(ask.count, to); }),
       [](Amount count) { return "shares of " + Counted(count, "GPU"); }},
      {wanted.gpus, 1, [](Pod& pod, Amount to) { CapAt(pod.requests.gpus, to); },
       [](Amount count) { return Counted(count, "whole GPU"); }},
      {wanted.cpu_milli, 10, [](Pod& pod, Amount to) { CapAt(pod.requests.cpu_milli, to); },
       [](Amount milli) { return "cpu " + FormatDecimal(milli, Scale::kThousandths); }},
      {wanted.memory, kMebibyte, [](Pod& pod, Amount to) { CapAt(pod.requests.memory, to); },
       [](Amount bytes) { return "memory " + FormatBytes(bytes); }},
  };
}

// A rolling update ends an old replica only once a new one runs, unless it is told not to surge.
void WhatIf::StopSurging(std::vector<std::string>& remedies) const {
  Ledger& ledger = snapshot_.cluster.ledger;
  const std::vector<PodPtr> old = OldReplicas(snapshot_.cluster, pod());
  const auto too_few = [&](std::int64_t count) {
    const Ledger::Transaction trial(ledger);
    for (const PodPtr& replica : std::span(old).first(count)) ledger.Release(replica->meta.uid);
    return PlacesFor(request_).empty();
  };
  const std::int64_t short_by_one = LargestThat(std::ssize(old), too_few);
  if (short_by_one == std::ssize(old)) return;
  remedies.push_back(
      fmt::format("{} and maxUnavailable: {} in the strategy of its Deployment: the old replica {} has room "
                  "that it needs, and a surge ends that one only once this one runs",
                  kStopSurging, short_by_one + 1, old[short_by_one]->meta.name));
}

void WhatIf::AskForLess(std::vector<std::string>& remedies) const {
  for (const Dial& dial : Dials()) {
    const auto place = [&](std::int64_t steps) {
      return PlaceChanged([&](Pod& pod) { dial.cap(pod, steps * dial.step); });
    };
    const std::int64_t steps =
        LargestThat((dial.amount - 1) / dial.step, [&](std::int64_t tried) { return !place(tried).empty(); });
    if (steps == 0) continue;
    const std::vector<Booking> places = place(steps);
    remedies.push_back(
        fmt::format("ask for {}{}{}, to run on {}", dial.text(steps * dial.step),
                    dial.is_fraction ? MibOfShare(snapshot_.cluster.ledger, places.front()) : "",
                    request_.needed > 1 ? " in each member" : "", WhereText(places)));
  }
}

void WhatIf::DropRules(std::vector<std::string>& remedies) const {
  const auto offer = [&](const std::string& remedy, const std::function<void(Pod&)>& change) {
    if (const auto places = PlaceChanged(change); !places.empty())
      remedies.push_back(fmt::format("{}, to run on {}", remedy, WhereText(places)));
  };
  if (!pod().group_key.empty())
    offer("turn off spread for group " + pod().group_key, [](Pod& pod) { pod.group_key.clear(); });
  // A plain share runs on any backend.
  const GpuRequest request = pod().sharing && pod().sharing->wired ? pod().sharing->request : GpuRequest{};
  const bool plain = request.asks.size() == 1 && request.asks.front().cores == 0 && request.uuids.empty() &&
                     request.pinned_group.empty();
  for (const Backend backend : Backends()) {
    if (!plain || backend == request.backend) continue;
    offer(fmt::format("create it with the annotation allot.gpu/backend: {}", backend->name),
          [backend](Pod& pod) {
            if (pod.sharing) Unshare(pod.sharing).request.backend = backend;
          });
  }
  if (request.enforced) {
    offer("do without allot.gpu/enforce, if its namespace and the settings allow", [](Pod& pod) {
      if (pod.sharing) Unshare(pod.sharing).request.enforced = false;
    });
  }
  offer("allow any GPU model and UUID", [](Pod& pod) {
    if (pod.scheduling) Unshare(pod.scheduling).models = {};
    if (pod.sharing) Unshare(pod.sharing).request.uuids = {};
  });
}

// Tries the nodes that one thing alone excludes, cause by cause.
void WhatIf::OpenNodes(std::vector<std::string>& remedies) const {
  const Ledger& ledger = snapshot_.cluster.ledger;
  const NodeWishes& wishes = snapshot_.pods.at(pod().meta.Key())->wishes;
  std::map<std::string, std::vector<std::size_t>> by_remedy;
  for (const auto& [name, node] : snapshot_.nodes) {
    const std::vector<Exclusion> exclusions =
        Exclusions(wishes, node->node->traits, snapshot_.reader.empty());
    if (exclusions.size() == 1) by_remedy[exclusions.front().remedy].push_back(ledger.FindNode(name)->index);
  }
  for (const auto& [remedy, indexes] : by_remedy) {
    Request widened = request_;
    for (PendingPod& pending : widened.members) {
      NodeSet& nodes = Unshare(pending.nodes);
      for (const std::size_t index : indexes) nodes.members[index] = true;
    }
    std::vector<Booking> places = PlacesFor(widened);
    std::erase_if(places, [&](const Booking& place) {
      return request_.members.front().nodes->Contains(*ledger.FindNode(place.node));
    });
    if (!places.empty()) remedies.push_back(remedy + " " + WhereText(places));
  }
}

// Finds the smallest pod whose end would make the room.
void WhatIf::EndOnePod(std::vector<std::string>& remedies) const {
  Ledger& ledger = snapshot_.cluster.ledger;
  Fitter fitter(snapshot_.cluster, request_.members.front(), snapshot_.packer, When::kAfterCleanup);
  std::optional<Booking> best;
  std::pair<std::int64_t, std::int64_t> best_size;
  for (const auto& book : ledger.nodes()) {
    if (!book || !request_.members.front().nodes->Contains(*book)) continue;
    std::vector<PodPtr> others;
    for (const Booking* booking : book->bookings) others.push_back(booking->pod);
    for (const PodPtr& other : others) {
      const std::pair size(ledger.ChargeOf(*ledger.Find(other->meta.uid)).Of("gpu"),
                           other->requests.cpu_milli);
      if ((best && size >= best_size) || IsOldReplica(*other, pod()) ||
          DepartureOf(snapshot_.cluster, *other, snapshot_.now) == Departure::kStuck)
        continue;
      const Ledger::Transaction trial(ledger);
      ledger.Release(other->meta.uid);
      fitter.RereadCaps();
      if (fitter.Try(*book) != Reason::kFits) continue;
      best = {other, book->name};
      best_size = size;
    }
  }
  if (best)
    remedies.push_back(fmt::format("wait for {} to end, to run on {}",
                                   PodNames(snapshot_).Add(*best->pod).Text(), best->node));
}

}  // namespace allot::inspect
