#include "operator/placement/packing.h"

#include <algorithm>

#include "operator/placement/appraisals.h"

namespace allot {
namespace {

constexpr std::int64_t kFewestArrivals = 32;  // Fewer say too little, and pods are packed tightly instead.
constexpr std::int64_t kMostArrivalsPerSurvey = 256;
// Where waste does not decide: a GPU in use before an empty one, then the tightest gap and the fullest node.
constexpr float kOpeningCost = 0.01F;
constexpr float kTieWeight = 0.001F;

// What a pod does to a node's GPUs.
struct Taking {
  int steps = 0;
  int leftover = 0;  // Steps that stay free on the GPUs it shares.
  int emptied = 0;   // Empty GPUs that it takes, wholly or in part.
  int opened = 0;    // Those that it takes a share of.
  float waste = 0;   // The change in what the gaps waste.

  void AddWhole(std::int64_t gpus) {
    const int count = static_cast<int>(std::min<std::int64_t>(gpus, 1 << 20));
    steps += count * kGpuSteps;
    emptied += count;
  }

  void AddShare(const WasteModel& model, int gap, int size) {
    const int rest = std::max(gap - size, 0);
    steps += size;
    leftover += rest;
    emptied += gap == kGpuSteps ? 1 : 0;
    opened += gap == kGpuSteps ? 1 : 0;
    waste += model.OfGap(rest) - model.OfGap(gap);
  }

  void AddPick(const WasteModel& model, const Pick& pick) {
    AddShare(model, pick.gpu != nullptr ? StepsOf(pick.gpu->Free(), *pick.device) : kGpuSteps,
             StepsOf(pick.memory, *pick.device));
  }
};

// Prices one pod's takings under one policy.
class Pricer {
 public:
  Pricer(const Appraisals& appraisals, Policy policy, const Pod& pod)
      : appraisals_(appraisals),
        policy_(policy == Policy::kFragmentation && !appraisals.has_forecast() ? Policy::kBinpack : policy),
        cpu_milli_(static_cast<float>(pod.requests.cpu_milli)),
        memory_(static_cast<float>(pod.requests.memory)) {}

  [[nodiscard]] Policy policy() const { return policy_; }

  [[nodiscard]] bool HostSuffices(const NodeRoom& room) const {
    return cpu_milli_ <= room.cpu_milli && memory_ <= room.memory;
  }

  [[nodiscard]] double Cost(const Appraisal& node, const Taking& taking) const {
    switch (policy_) {
      case Policy::kSpread: return -node.room.slack;
      case Policy::kBinpack:
        return static_cast<double>(taking.leftover) / kGpuSteps + node.room.slack / 1000.0;
      case Policy::kFragmentation: break;
    }
    const WasteModel& model = appraisals_.WasteOf(node.kind);
    const float gpus = static_cast<float>(taking.steps) * (1.0F / kGpuSteps);
    const Vacancy after{node.room.cpu_milli - cpu_milli_, node.room.memory - memory_,
                        node.usable - gpus - taking.waste, node.room.empty - taking.emptied};
    return taking.waste + (model.Stranded(after) - node.stranded) + model.scarcity() * gpus +
           kOpeningCost * static_cast<float>(taking.opened) + kTieWeight * node.room.slack;
  }

  // The least that one share can cost on the node. Among GPUs in use, cost follows the rank alone.
  [[nodiscard]] double LeastCost(const Appraisal& node, int size) const {
    const WasteModel& model = appraisals_.WasteOf(node.kind);
    const auto cost_in = [&](int gap) {
      Taking taking;
      taking.AddShare(model, gap, size);
      return Cost(node, taking);
    };
    int best = -1;
    float best_rank = 0;
    for (const int gap : node.room.gaps()) {
      if (gap < size) continue;
      const float rank = policy_ == Policy::kFragmentation ? model.OfGap(gap - size) - model.OfGap(gap)
                                                           : static_cast<float>(gap);
      if (best >= 0 && rank >= best_rank) continue;
      best = gap;
      best_rank = rank;
    }
    return std::min(best >= 0 ? cost_in(best) : kNoRoom, node.room.empty > 0 ? cost_in(kGpuSteps) : kNoRoom);
  }

 private:
  const Appraisals& appraisals_;
  const Policy policy_;
  const float cpu_milli_;
  const float memory_;
};

// Bounds one pod's cost on node after node. What it cannot judge gets a floor that excludes nothing.
class FloorFinder {
 public:
  FloorFinder(const Appraisals& appraisals, Policy policy, const Pod& pod)
      : appraisals_(appraisals), pricer_(appraisals, policy, pod), pod_(pod) {
    if (!pod.sharing) return;
    const std::vector<Ask>& asks = pod.sharing->request.asks;
    if (asks.size() == 1 && pod.requests.gpus == 0) shares_ = asks.front().count;
  }

  Floor FloorOf(const Appraisal& node) {
    const NodeRoom& room = node.room;
    if (!pricer_.HostSuffices(room)) return {kNoRoom};
    if (!pod_.sharing && pod_.requests.gpus == 0) return {pricer_.Cost(node, {})};
    if (!room.exact) return {-kNoRoom};
    const std::optional<int> size = SizeOn(node.kind);
    if (!size) return {kNoRoom};
    if (pod_.requests.gpus > room.empty) return {kNoRoom, Reason::kWholeGpus};
    if (pod_.sharing && shares_ == 0) return {-kNoRoom};
    if (shares_ > room.empty && *size > room.widest && !room.gaps().empty()) {
      const bool pinned = !pod_.sharing->request.pinned_group.empty();  // Its group may be elsewhere.
      return {kNoRoom, pinned ? std::nullopt : std::optional(Reason::kGpuMemory)};
    }
    if (shares_ == 1) return {pricer_.LeastCost(node, *size)};
    if (shares_ > 1 && *size <= room.widest && *size < kGpuSteps) return {-kNoRoom};
    if (shares_ > room.empty) return {kNoRoom};
    Taking taking;  // Only empty GPUs will do.
    taking.AddWhole(pod_.requests.gpus);
    for (int i = 0; i < shares_; ++i) taking.AddShare(appraisals_.WasteOf(node.kind), kGpuSteps, *size);
    return {pricer_.Cost(node, taking)};
  }

 private:
  std::optional<int> SizeOn(std::uint32_t kind) {
    while (sizes_.size() <= kind) sizes_.push_back(Measure(appraisals_.KindOf(sizes_.size())));
    return sizes_[kind];
  }

  [[nodiscard]] std::optional<int> Measure(const GpuKind& kind) const {
    const GpuFilter models = pod_.scheduling ? pod_.scheduling->models : GpuFilter{};
    if (!pod_.sharing) return kind.Steps(std::nullopt, {}, models);
    const GpuRequest& request = pod_.sharing->request;
    return kind.Steps(request.backend, request.asks.empty() ? Share{} : request.asks.front().memory, models);
  }

  const Appraisals& appraisals_;
  const Pricer pricer_;
  const Pod& pod_;
  int shares_ = 0;  // How many GPUs the pod shares, if it has one ask and nothing else.
  std::vector<std::optional<int>> sizes_;  // By kind.
};

Policy NodePolicyOf(const Pod& pod, Policy fallback) {
  return pod.scheduling ? pod.scheduling->node_policy.value_or(fallback) : fallback;
}

}  // namespace

struct Packer::State {
  Policy policy = Policy::kFragmentation;
  RequestMix mix;
  std::int64_t next_survey = kFewestArrivals;
  Appraisals appraisals{Forecast()};
  std::vector<Floor> floors;
};

Packer::Packer(Policy policy) : state_(std::make_unique<State>(State{.policy = policy})) {}
Packer::Packer(Packer&&) noexcept = default;
Packer& Packer::operator=(Packer&&) noexcept = default;
Packer::~Packer() = default;

void Packer::Learn(const Pod& pod) { state_->mix.Add(pod); }

void Packer::Survey(const Ledger& ledger) {
  const std::int64_t arrivals = state_->mix.arrivals();
  if (arrivals < state_->next_survey) return;
  state_->next_survey = arrivals + std::min(arrivals, kMostArrivalsPerSurvey);
  state_->appraisals = Appraisals(MakeForecast(state_->mix, ledger));
}

bool Packer::Spreads(const Pod& pod) const { return NodePolicyOf(pod, state_->policy) == Policy::kSpread; }

double Packer::GpuCost(const NodeBook& book, const Pod& pod, const Pick& pick) {
  const Pricer pricer(state_->appraisals, pod.sharing->request.gpu_policy.value_or(state_->policy), pod);
  const Appraisal& node = state_->appraisals.Of(book);
  Taking taking;
  taking.AddPick(state_->appraisals.WasteOf(node.kind), pick);
  const double new_group = pick.gpu == nullptr ? 0.5 : 0;  // An idle reservation is ready sooner.
  switch (pricer.policy()) {
    case Policy::kBinpack: return new_group + taking.leftover;
    case Policy::kSpread: return new_group - taking.leftover;
    case Policy::kFragmentation: break;
  }
  return pricer.Cost(node, taking) + (new_group + taking.leftover) * 1e-12;
}

double Packer::NodeCost(const NodeBook& book, const Pod& pod, std::span<const Pick> picks) {
  const Appraisal& node = state_->appraisals.Of(book);
  Taking taking;
  taking.AddWhole(pod.requests.gpus);
  for (const Pick& pick : picks) taking.AddPick(state_->appraisals.WasteOf(node.kind), pick);
  return Pricer(state_->appraisals, NodePolicyOf(pod, state_->policy), pod).Cost(node, taking);
}

std::span<const Floor> Packer::CostFloors(const Ledger& ledger, const Pod& pod) {
  FloorFinder finder(state_->appraisals, NodePolicyOf(pod, state_->policy), pod);
  std::vector<Floor>& floors = state_->floors;
  floors.resize(ledger.nodes().size());
  std::ranges::transform(ledger.nodes(), floors.begin(), [&](const std::unique_ptr<NodeBook>& book) {
    return book && book->node ? finder.FloorOf(state_->appraisals.Of(*book)) : Floor{kNoRoom};
  });
  return floors;
}

bool Packer::ExceedsEveryGap(const NodeBook& book, Share share) {
  const Appraisal& node = state_->appraisals.Of(book);
  const Device& device = state_->appraisals.KindOf(node.kind).device;
  return node.room.exact && !book.gpus.empty() && (device.mib > 0 || share.mib == 0) &&
         StepsOf(device.Size(share), device) > node.room.widest;
}

}  // namespace allot
