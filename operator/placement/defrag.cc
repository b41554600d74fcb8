#include "operator/placement/defrag.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kMostSearchedExactly = 24;  // GPUs that could be emptied.
constexpr std::int64_t kStepsPerDefragmentation = 400'000;

bool IsInUse(const Gpu* gpu) {
  const auto stays = [](const Tenant& tenant) { return tenant.booking->pod->alive(); };
  return gpu != nullptr && std::ranges::any_of(gpu->tenants, stays);
}

// A shared GPU that could be emptied.
struct Source {
  std::pair<std::string, std::string> id;  // Its node, and Gpu::id.
  std::vector<PodPtr> pods;
  GpuMemory used = 0;
};

class Compaction {
 public:
  Compaction(Cluster& cluster, std::size_t most, Packer& packer, WallTime now)
      : cluster_(cluster), most_(most), rehousing_(cluster, packer, {}, kStepsPerDefragmentation) {
    for (const auto& book : cluster.ledger.nodes()) {
      if (!book || !book->node || book->node->closed) continue;
      for (const Gpu& gpu : book->gpus) {
        const auto movable = [&](const Tenant& tenant) {
          return tenant.booking->grants.size() == 1 && tenant.booking->pod->requests.gpus == 0 &&
                 MoveObstacle(cluster, *tenant.booking, now).empty();
        };
        if (gpu.tenants.empty() || gpu.Closed() || !std::ranges::all_of(gpu.tenants, movable)) continue;
        Source& source = sources_.emplace_back(Source{.id = {book->name, gpu.id}, .used = gpu.used.memory});
        for (const Tenant& tenant : gpu.tenants) source.pods.push_back(tenant.booking->pod);
      }
    }
    std::ranges::sort(sources_, {}, [](const Source& source) {
      return std::tuple(source.pods.size(), source.used, source.id);
    });
  }

  Defragmentation Run() && {
    TakeInOrder();
    if (sources_.size() <= kMostSearchedExactly) Search(sources_, {});
    return std::move(best_);
  }

 private:
  std::optional<std::vector<Victim>> Rehouse(std::vector<PodPtr> pods) {
    return rehousing_.Find(std::move(pods), [this](const NodeBook& book, const Gpu* gpu) {
      return !IsInUse(gpu) || emptied_.contains({book.name, gpu->id});
    });
  }

  // Keeps every room that it has found, so a GPU that has taken one stays.
  void TakeInOrder() {
    constexpr int kMostFailures = 3;
    const Ledger::Transaction trial(cluster_.ledger);
    std::map<decltype(BulkOf(Pod())), int> failures;  // Of pods that were alone on their GPUs.
    std::vector<PodPtr> all;
    for (const Source& source : sources_) {
      const auto hopeless = [&](const PodPtr& pod) { return failures[BulkOf(*pod)] >= kMostFailures; };
      if (all.size() + source.pods.size() > most_) break;
      if (cluster_.ledger.FindGpu(source.id.first, source.id.second)->tenants.size() > source.pods.size() ||
          std::ranges::any_of(source.pods, hopeless))
        continue;
      std::ranges::copy(source.pods, std::back_inserter(all));
      emptied_.insert(source.id);
      if (const auto moves = BudgetsAllow(cluster_, all) ? Rehouse(source.pods) : std::nullopt) {
        std::ranges::copy(*moves, std::back_inserter(best_.moves));
        ++best_.gpus_freed;
        continue;
      }
      all.resize(best_.moves.size());
      emptied_.erase(source.id);
      if (source.pods.size() == 1 && sources_.size() > kMostSearchedExactly)
        ++failures[BulkOf(*source.pods.front())];
    }
    emptied_.clear();
  }

  // What cannot be emptied together cannot be with one more GPU either.
  void Search(std::span<const Source> rest, const std::vector<PodPtr>& pods) {
    for (; !rest.empty() && CouldBeatBest(rest, pods.size()); rest = rest.subspan(1)) {
      std::vector<PodPtr> more = pods;
      std::ranges::copy(rest.front().pods, std::back_inserter(more));
      emptied_.insert(rest.front().id);
      std::optional<std::vector<Victim>> moves;
      {
        const Ledger::Transaction trial(cluster_.ledger);
        moves = Rehouse(more);
      }
      const int freed = static_cast<int>(emptied_.size());
      if (moves && std::pair(-freed, more.size()) < std::pair(-best_.gpus_freed, best_.moves.size()))
        best_ = {*moves, freed};
      if (moves) Search(rest.subspan(1), more);
      emptied_.erase(rest.front().id);
    }
  }

  // With the first of the rest, and as many after it as it takes. They are in order of their moves.
  [[nodiscard]] bool CouldBeatBest(std::span<const Source> rest, std::size_t moves) const {
    int freed = static_cast<int>(emptied_.size());
    for (const Source& source : rest) {
      moves += source.pods.size();
      if (moves > most_) return false;
      if (std::pair(-++freed, moves) < std::pair(-best_.gpus_freed, best_.moves.size())) return true;
    }
    return false;
  }

  Cluster& cluster_;
  const std::size_t most_;
  Rehousing rehousing_;
  std::vector<Source> sources_;
  std::set<std::pair<std::string, std::string>> emptied_;
  Defragmentation best_;
};

}  // namespace

Defragmentation PlanDefragmentation(Cluster& cluster, std::size_t most, Packer& packer, WallTime now) {
  return Compaction(cluster, most, packer, now).Run();
}

Result<std::vector<Victim>> JudgeOrders(Cluster& cluster, const std::string& from,
                                        std::span<const MoveOrder> orders, Packer& packer, WallTime now) {
  const Ledger::Transaction trial(cluster.ledger);
  std::vector<Victim> moves;
  for (const MoveOrder& order : orders) {
    const Booking* entry = cluster.ledger.Find(order.pod.uid);
    if (entry == nullptr || entry->pod->meta.deleting) continue;
    const PodPtr pod = entry->pod;
    const std::string_view obstacle =
        entry->node != from || entry->grants.empty() ? "has no share of a GPU on this node"
        : cluster.condemned.contains(order.pod.uid) || cluster.ledger.Find(StandInUid(*pod)) != nullptr
            ? "is being evicted already"
            : MoveObstacle(cluster, *entry, now);
    if (!obstacle.empty()) return Fail("pod {} {}", pod->meta.Key(), obstacle);
    const GpuVeto others = [&order](const NodeBook&, const Gpu* gpu) {
      return !IsInUse(gpu) || std::ranges::count(order.gpus, gpu->id) == 0;
    };
    const auto move = AssumeMove(cluster, pod, order.node, others, packer);
    if (!move)
      return Fail("the replacement of pod {} has no room where it was to go, or under a limit",
                  pod->meta.Key());
    moves.push_back(*move);
  }
  if (!EmptiesGpus(cluster.ledger, moves)) return Fail("other pods would stay on a GPU that was to be freed");
  return moves;
}

bool EmptiesGpus(const Ledger& ledger, std::span<const Victim> moves) {
  const auto leaves = [moves](const Tenant& tenant) {
    const Meta& meta = tenant.booking->pod->meta;
    return meta.deleting ||
           std::ranges::any_of(moves, [&meta](const Victim& move) { return move.pod->meta.uid == meta.uid; });
  };
  return std::ranges::all_of(moves, [&](const Victim& move) {
    const Booking* entry = ledger.Find(move.pod->meta.uid);
    return entry == nullptr || entry->pod->meta.deleting ||
           std::ranges::all_of(entry->grants, [&](const Grant& grant) {
             return std::ranges::all_of(ledger.FindGpu(entry->node, grant.device)->tenants, leaves);
           });
  });
}

}  // namespace allot
