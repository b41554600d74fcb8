#include "reconcilers/eviction/warden.h"

#include <algorithm>

#include "operator/model/keys.h"

namespace allot {
namespace {

constexpr Duration kAnswerPatience = 20s;  // A later answer is too old to act on.
constexpr Duration kBetweenTries = 1min;   // At one pod, which a disruption budget may shield for long.
constexpr Duration kWardenPoll = 2s;
constexpr Duration kOveruseGrace = 10s;  // Its neighbours' allocations may fail meanwhile.

std::string SpellOf(const Misuse& misuse) {
  return fmt::format("{} {} {} {}", misuse.pod.uid, NameOf(misuse.kind), misuse.gpu,
                     misuse.since.time_since_epoch().count());
}

std::string WhatItDoes(const Misuse& misuse) {
  switch (misuse.kind) {
    case Misuse::Kind::kOveruse:
      return fmt::format("uses {} MiB of GPU {}, where its share is {} MiB", misuse.mib, misuse.gpu,
                         misuse.share_mib);
    case Misuse::Kind::kIdle: return fmt::format("has not used a GPU since {}", FormatTime(misuse.since));
    case Misuse::Kind::kStray:
      return fmt::format("has a process with {} MiB on GPU {}, which it was not given", misuse.mib,
                         misuse.gpu);
  }
  return {};
}

Eviction EvictionFor(const Misuse& misuse, const Pod& pod) {
  Eviction eviction{pod.meta, NameOf(misuse.kind), "Evicted because it " + WhatItDoes(misuse)};
  if (misuse.kind == Misuse::Kind::kOveruse && (!pod.scheduling || pod.scheduling->grace > kOveruseGrace))
    eviction.grace = kOveruseGrace;
  return eviction;
}

}  // namespace

Warden::Warden(Context& context)
    : context_(context),
      reported_(context.loop),
      queue_(context.loop, "warden", 16, [this](std::string node) { return Reconcile(std::move(node)); }),
      subscription_(context.caches.nodes.Subscribe([this](const NodePtr&, const NodePtr& after) {
        if (!after || !after->report) return;
        reported_.Notify();
        if (!after->report->misuses.empty()) queue_.Add(after->meta.name);
      })) {}

Task<Reconciled> Warden::Reconcile(std::string node) {
  const std::shared_ptr<const AgentReport> report = ReportOf(node);
  if (!report || report->misuses.empty()) {
    not_before_.erase(node);
    co_return Next::OnChange();
  }
  Tell(node);
  // An agent that is down is asked once, however long it stays so.
  if (Due(node).empty() || report->question != report->answer) co_return Next::After(kWardenPoll);

  std::vector<Eviction> tried;
  const Result<> outcome = co_await ExecutePlan(
      context_, Question(context_.caches.nodes.Find(node)->meta), [&] { return tried = Due(node); },
      Recheck::kNever);
  for (auto& [spell, not_before] : not_before_[node]) {
    if (std::ranges::any_of(
            tried, [&spell](const Eviction& eviction) { return spell.starts_with(eviction.pod.uid + " "); }))
      not_before = std::max(not_before, context_.loop.Now() + kBetweenTries);
  }
  co_return outcome.map([] { return Next::After(kWardenPoll); });
}

// An idle pod's notice runs from this leader's own warning, so a takeover can only lengthen it.
void Warden::Tell(const std::string& node) {
  std::map<std::string, Instant>& told = not_before_[node];
  const std::map<std::string, Instant> earlier = std::exchange(told, {});
  for (const Misuse& misuse : ReportOf(node)->misuses) {
    const PodPtr pod = Accused(misuse, node);
    if (!pod) continue;
    const std::string spell = SpellOf(misuse);
    const Duration notice = NoticeFor(misuse.timeout);
    told[spell] = earlier.contains(spell) ? earlier.at(spell) : context_.loop.Now() + notice;
    if (earlier.contains(spell)) continue;
    std::string message = fmt::format("Pod {} {}", pod->meta.Key(), WhatItDoes(misuse));
    if (misuse.kind == Misuse::Kind::kIdle) {
      if (MayEvict(misuse, *pod))
        message += fmt::format(", and will be evicted in {} s unless it does", notice / 1s);
      context_.events.Warning("Pod", pod->meta, "GPUIdle", message);
      continue;
    }
    const char* reason = misuse.kind == Misuse::Kind::kOveruse ? "GPUOveruse" : "GPUNotGiven";
    context_.events.Warning("Pod", pod->meta, reason, message);
    context_.events.Warning("Node", context_.caches.nodes.Find(node)->meta, reason,
                            fmt::format("The pod with UID {} {}", pod->meta.uid, WhatItDoes(misuse)));
  }
}

Task<Result<>> Warden::Question(Meta node) {
  const std::string question = FreshToken(context_.loop);
  const Instant deadline = context_.loop.Now() + kAnswerPatience;
  const Written reply =
      co_await context_.caches.nodes.Patch(MetadataPatch::For(node).Annotate(keys::kQuestion, question));
  if (!reply.ok()) co_return reply.Outcome("asking the agent of node");
  const auto answered = [&] { return ReportOf(node.name) && ReportOf(node.name)->answer == question; };
  if (!co_await reported_.Until(answered, kAnswerPatience) || context_.loop.Now() > deadline)
    co_return Fail("the agent of node {} did not answer in time", node.name);
  co_return Result<>();
}

std::vector<Eviction> Warden::Due(const std::string& node) const {
  std::vector<Eviction> due;
  const std::shared_ptr<const AgentReport> report = ReportOf(node);
  const std::map<std::string, Instant>& told = not_before_.at(node);
  for (const Misuse& misuse : report ? report->misuses : std::span<const Misuse>()) {
    const PodPtr pod = Accused(misuse, node);
    const auto not_before = told.find(SpellOf(misuse));
    const auto listed = [&misuse](const Eviction& eviction) { return eviction.pod.uid == misuse.pod.uid; };
    if (pod && MayEvict(misuse, *pod) && not_before != told.end() &&
        not_before->second <= context_.loop.Now() && std::ranges::none_of(due, listed))
      due.push_back(EvictionFor(misuse, *pod));
  }
  return due;
}

std::shared_ptr<const AgentReport> Warden::ReportOf(const std::string& node) const {
  const NodePtr seen = context_.caches.nodes.Find(node);
  return seen ? seen->report : nullptr;
}

PodPtr Warden::Accused(const Misuse& misuse, const std::string& node) const {
  PodPtr pod = context_.Current(misuse.pod);
  return pod && pod->alive() && pod->node == node && !pod->reservation ? pod : nullptr;
}

// A member of a gang may well be idle while the others work, and they would fall with it.
bool Warden::MayEvict(const Misuse& misuse, const Pod& pod) const {
  if (misuse.kind == Misuse::Kind::kIdle) return pod.MayUseGpus() && !context_.cluster.GangOf(pod);
  return misuse.kind == Misuse::Kind::kOveruse && pod.sharing &&
         context_.settings.overuse == Settings::Overuse::kEvict;
}

}  // namespace allot
