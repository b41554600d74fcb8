#pragma once

#include "operator/agent/entitlement.h"
#include "operator/agent/sensor.h"

namespace allot {

// Follows what one pod does with the node's GPUs, from sample to sample. Pure. Whatever was not measured
// counts in the pod's favour.
class Conduct {
 public:
  struct Round {
    std::span<const GpuSample> gpus;
    const Entitlements& entitlements;
    Instant now;
    WallTime time;
    bool after_gap = false;  // The last round is too long ago to say what happened since.
    bool strict = false;     // Only what this round shows is to be reported.
  };
  // On one GPU. Its `reading.gpu` is empty for a pod of whole GPUs that has touched none.
  struct Use {
    Reading reading;
    std::int64_t share_mib = 0;  // Zero if it has no share there.
    int processes = 0;
  };

  explicit Conduct(Instant now) : watched_since_(now), idle_since_(now) {}

  void Take(const LocalPod& local, const Round& round);

  [[nodiscard]] const std::vector<Use>& uses() const { return uses_; }
  [[nodiscard]] std::vector<Misuse> Misuses() const;
  // Whether one more round could bear a suspicion out.
  [[nodiscard]] bool Suspected() const;

 private:
  using Shares = std::map<std::string, std::int64_t>;
  struct Spell {
    Misuse misuse;
    Instant last_seen;
    bool confirmed = false;
    bool current = false;
  };

  void Measure(const LocalPod& local, const Shares& shares, const Round& round);
  void JudgeMemory(const LocalPod& local, const Shares& shares, const Round& round);
  void JudgeIdleness(const LocalPod& local, const Shares& shares, const Round& round);
  [[nodiscard]] bool WasGiven(const Pod& pod, const Shares& shares, const std::string& gpu,
                              const Round& round);
  void Note(Misuse misuse, const Round& round);

  Instant watched_since_;
  Instant idle_since_;
  std::vector<Use> uses_;
  std::map<std::string, std::int64_t> peaks_;  // For each GPU on which it has had a process.
  std::set<std::string> whole_gpus_;           // Those of them that are taken to be its own.
  std::int64_t last_mib_ = 0;
  std::map<std::pair<Misuse::Kind, std::string>, Spell> spells_;  // By kind and GPU.
};

}  // namespace allot
