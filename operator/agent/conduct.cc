#include "operator/agent/conduct.h"

#include <algorithm>

namespace allot {
namespace {

// A spell is reported for this long after it was last seen, so that a pod at the edge causes few writes.
constexpr Duration kAfterglow = 1min;

// Whether all work on the GPU is known to be some pod's.
bool AccountedFor(const GpuSample& gpu) {
  const auto anonymous = [](const ProcessSample& process) { return process.busy && process.pod_uid.empty(); };
  return gpu.listed && gpu.timed && std::ranges::none_of(gpu.processes, anonymous) &&
         (gpu.percent == 0 || std::ranges::any_of(gpu.processes, &ProcessSample::busy));
}

}  // namespace

void Conduct::Take(const LocalPod& local, const Round& round) {
  const Shares shares = round.entitlements.SharesOf(local);
  Measure(local, shares, round);
  for (auto& [key, spell] : spells_) spell.current = false;
  JudgeMemory(local, shares, round);
  JudgeIdleness(local, shares, round);
  std::erase_if(spells_, [&](const auto& entry) {
    const Spell& spell = entry.second;
    const bool glows = spell.confirmed && spell.misuse.kind != Misuse::Kind::kIdle && !round.strict &&
                       round.now - spell.last_seen < kAfterglow;
    return !local.pod.alive() || !(spell.current || glows);
  });
}

void Conduct::Measure(const LocalPod& local, const Shares& shares, const Round& round) {
  uses_.clear();
  const Duration watched = round.now - watched_since_;
  for (const GpuSample& gpu : round.gpus) {
    Reading reading{.pod_uid = local.meta.uid, .gpu = gpu.uuid, .watched = watched};
    bool known = gpu.listed;
    int percent = 0;
    int processes = 0;
    for (const ProcessSample& process : gpu.processes) {
      if (process.pod_uid != local.meta.uid) continue;
      peaks_.try_emplace(gpu.uuid);
      known = known && process.mib;
      reading.mib += process.mib.value_or(0);
      percent += process.percent;
      ++processes;
    }
    const auto share = shares.find(gpu.uuid);
    if (!known || (share == shares.end() && !peaks_.contains(gpu.uuid))) continue;
    if (reading.mib > 0) peaks_[gpu.uuid] = std::max(peaks_[gpu.uuid], reading.mib);
    if (peaks_.contains(gpu.uuid)) reading.peak_mib = peaks_.at(gpu.uuid);
    if (gpu.timed) reading.percent = std::min(percent, 100);
    uses_.push_back({std::move(reading), share == shares.end() ? 0 : share->second, processes});
  }
  if (peaks_.empty() && local.pod.requests.gpus > 0 && std::ranges::all_of(round.gpus, &GpuSample::listed))
    uses_.push_back({{.pod_uid = local.meta.uid, .percent = 0, .watched = watched}});
}

void Conduct::JudgeMemory(const LocalPod& local, const Shares& shares, const Round& round) {
  for (const auto& [reading, share_mib, processes] : uses_) {
    if (reading.mib == 0) continue;
    // A cap that works lets a pod pass its share by what that cap does not count.
    const std::int64_t grace = local.pod.sharing && local.pod.sharing->capped ? kContextMib * processes : 0;
    const bool given = WasGiven(local.pod, shares, reading.gpu, round);
    if (given && (share_mib == 0 || reading.mib <= share_mib + grace)) continue;
    Note({given ? Misuse::Kind::kOveruse : Misuse::Kind::kStray, local.meta, round.time, reading.gpu,
          reading.mib, share_mib},
         round);
  }
}

// No object says which whole GPUs a pod has. They are taken to be the first that it uses and that could be.
bool Conduct::WasGiven(const Pod& pod, const Shares& shares, const std::string& gpu, const Round& round) {
  if (!shares.empty()) return shares.contains(gpu);
  if (!pod.MayUseGpus()) return false;
  if (pod.requests.gpus == 0 || !pod.claims.empty()) return true;
  if (round.entitlements.IsReserved(gpu)) return false;
  if (std::ssize(whole_gpus_) < pod.requests.gpus) whole_gpus_.insert(gpu);
  return whole_gpus_.contains(gpu);
}

void Conduct::JudgeIdleness(const LocalPod& local, const Shares& shares, const Round& round) {
  const Pod& pod = local.pod;
  // A claim is known to be for a GPU only once the pod has used one.
  const bool has_gpus =
      pod.sharing || UnsharedGpus(pod.requests) > 0 || (!pod.claims.empty() && !peaks_.empty());
  const bool whole_are_known = pod.requests.gpus > 0 && std::ssize(whole_gpus_) == pod.requests.gpus;
  const auto sampled = [&round](const auto& share) {
    return std::ranges::count(round.gpus, share.first, &GpuSample::uuid) > 0;
  };
  bool idle = has_gpus && pod.phase == Phase::kRunning && !round.after_gap && !round.gpus.empty() &&
              std::ranges::all_of(shares, sampled);
  std::int64_t mib = 0;
  for (const GpuSample& gpu : round.gpus) {
    const bool may_be_its =
        !shares.empty() ? shares.contains(gpu.uuid) : !whole_are_known || whole_gpus_.contains(gpu.uuid);
    idle = idle && (!may_be_its || AccountedFor(gpu));
    for (const ProcessSample& process : gpu.processes) {
      if (process.pod_uid != local.meta.uid) continue;
      idle = idle && !process.busy;
      mib += process.mib.value_or(0);
    }
  }
  if (std::exchange(last_mib_, mib) != mib || !idle) idle_since_ = round.now;
  const Duration idle_for = round.now - idle_since_;
  if (local.idle_timeout > 0s && idle_for >= local.idle_timeout - NoticeFor(local.idle_timeout))
    Note({.kind = Misuse::Kind::kIdle,
          .pod = local.meta,
          .since = round.time - idle_for,
          .timeout = local.idle_timeout},
         round);
}

// One sample may catch a process as it starts or ends, so it takes two in a row.
void Conduct::Note(Misuse misuse, const Round& round) {
  const auto [entry, first] = spells_.try_emplace({misuse.kind, misuse.gpu});
  Spell& spell = entry->second;
  if (!spell.confirmed) spell.misuse = std::move(misuse);
  spell.confirmed = spell.confirmed || !first || spell.misuse.kind == Misuse::Kind::kIdle;
  spell.current = true;
  spell.last_seen = round.now;
}

std::vector<Misuse> Conduct::Misuses() const {
  std::vector<Misuse> misuses;
  for (const auto& [key, spell] : spells_) {
    if (spell.confirmed) misuses.push_back(spell.misuse);
  }
  return misuses;
}

bool Conduct::Suspected() const {
  return std::ranges::any_of(spells_, [](const auto& entry) { return !entry.second.confirmed; });
}

}  // namespace allot
