#include "operator/placement/link_choice.h"

#include <algorithm>

namespace allot {
namespace {

constexpr int kStepsPerChoice = 4096;

int ScoreOf(const Node& node, const Device& a, const Device& b) {
  if (const Links* links = node.links.get()) {
    const auto from = std::ranges::find(links->uuids, a.uuid) - links->uuids.begin();
    const auto to = std::ranges::find(links->uuids, b.uuid) - links->uuids.begin();
    const auto count = std::ssize(links->uuids);
    if (from < count && to < count) return links->scores[from * count + to];
  }
  return a.numa == b.numa ? 20 : 10;
}

class SetSearch {
 public:
  SetSearch(const Node& node, std::span<const Device* const> gpus, std::size_t count, bool one_numa_node)
      : gpus_(gpus), count_(count), one_numa_node_(one_numa_node), scores_(gpus.size() * gpus.size()) {
    for (std::size_t a = 0; a < gpus.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b)
        highest_ = std::max(highest_, scores_[a * gpus.size() + b] = ScoreOf(node, *gpus[a], *gpus[b]));
    }
  }

  std::vector<std::size_t> Run() && {
    Extend(0, 0);
    return std::move(best_);
  }

 private:
  static int PairsOf(std::size_t count) { return static_cast<int>(count * (count - 1) / 2); }

  void Extend(std::size_t from, int score) {
    const int reachable = score + highest_ * (PairsOf(count_) - PairsOf(chosen_.size()));
    if (reachable <= best_score_) return;
    if (chosen_.size() == count_) {
      best_ = chosen_;
      best_score_ = score;
      return;
    }
    for (std::size_t next = from; next + count_ - chosen_.size() <= gpus_.size() && --steps_ > 0; ++next) {
      if (one_numa_node_ && !chosen_.empty() && gpus_[next]->numa != gpus_[chosen_.front()]->numa) continue;
      int more = 0;
      for (const std::size_t earlier : chosen_) more += scores_[next * gpus_.size() + earlier];
      chosen_.push_back(next);
      Extend(next + 1, score + more);
      chosen_.pop_back();
    }
  }

  const std::span<const Device* const> gpus_;
  const std::size_t count_;
  const bool one_numa_node_;
  std::vector<int> scores_;  // Below the diagonal.
  int highest_ = 0;
  std::vector<std::size_t> chosen_;
  std::vector<std::size_t> best_;
  int best_score_ = -1;
  int steps_ = kStepsPerChoice;
};

}  // namespace

std::vector<std::size_t> BestLinked(const Node& node, std::span<const Device* const> gpus, std::size_t count,
                                    bool one_numa_node) {
  return SetSearch(node, gpus, count, one_numa_node).Run();
}

int Connectedness(const Node& node, const Device& gpu) {
  int sum = 0;
  for (const Device& other : node.devices) sum += other.uuid == gpu.uuid ? 0 : ScoreOf(node, gpu, other);
  return sum;
}

}  // namespace allot
