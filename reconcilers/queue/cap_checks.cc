#include "reconcilers/queue/cap_checks.h"

#include "operator/placement/quota.h"

namespace allot {
namespace {

constexpr std::size_t kMostReadings = 4096;
constexpr Duration kPauseAfterFailure = 250ms;

}  // namespace

CapChecks::Ticket CapChecks::ReadAhead(const Pod& pod) {
  const Ticket ticket = Begin();
  for (const Subject& subject : SubjectsOf(pod)) Start(subject);
  return ticket;
}

Step CapChecks::Read(const Pod& pod, Ticket ticket) {
  if (!pod.scheduling) return Step::Done();
  if (readings_.size() > kMostReadings)
    std::erase_if(readings_, [](const auto& entry) { return !entry.second.running; });
  Step step;
  for (const Subject& subject : SubjectsOf(pod)) {
    Reading& reading = readings_[subject];
    if (reading.succeeded >= ticket) continue;
    Start(subject);
    reading.waiting.insert(pod.meta.Key());
    if (step.done() || !reading.error.empty())
      step = Step::Waiting(reading.error.empty() ? "the pod's queue and quotas"
                                                 : "a read to work: " + reading.error);
  }
  const std::string unreadable = context_.caches.Unreadable();
  return unreadable.empty() ? step : Step::Refused(unreadable);
}

Step CapChecks::Judge(const Booking& entry) const {
  if (const Reason reason = Admit(context_.cluster, *entry.pod); reason != Reason::kFits)
    return Step::Refused(std::string(TextOf(reason)));
  const std::optional<Cap> passed = CapPassedBy(context_.cluster, entry);
  return passed ? Step::Refused(DescribePassed(*passed)) : Step::Done();
}

std::vector<CapChecks::Subject> CapChecks::SubjectsOf(const Pod& pod) const {
  std::vector<Subject> subjects{{Kind::kNamespace, pod.meta.ns}, {Kind::kQueue, pod.scheduling->queue}};
  bool firm = context_.ledger.accounts().IsFirm(pod);
  for (const Account* account = context_.cluster.queues.Find(pod.scheduling->queue); account != nullptr;
       account = account->parent) {
    firm = firm || !account->queue->reclaimable;
    if (account->parent != nullptr) subjects.emplace_back(Kind::kQueue, account->parent->name);
  }
  if (firm) subjects.emplace_back(Kind::kAllQueues, "");  // It must leave each of them its quota.
  return subjects;
}

void CapChecks::Start(const Subject& subject) {
  if (!std::exchange(readings_[subject].running, true)) scope_.Spawn(Fetch(subject));
}

Task<> CapChecks::Fetch(Subject subject) {
  const auto& [kind, name] = subject;
  Caches& caches = context_.caches;
  const Ticket serial = ++reads_begun_;
  const Result<> read = co_await (kind == Kind::kNamespace ? caches.quotas.FetchAllIn(name)
                                  : kind == Kind::kQueue   ? caches.FetchQueue(name)
                                                           : caches.RefreshQueues());
  if (!read) {
    // A watch that is open goes on after its rights are withdrawn. A LIST shows whether they have been.
    if (kind == Kind::kNamespace) {
      caches.quotas.Relist();
    } else {
      for (const auto& [origin, source] : caches.queue_sources) source->Relist();
    }
    co_await Sleep(context_.loop, kPauseAfterFailure);
  }
  Reading& reading = readings_.at(subject);
  reading.running = false;
  reading.error = read ? "" : read.error();
  if (read) reading.succeeded = serial;
  for (const std::string& key : std::exchange(reading.waiting, {})) resume_(key);
}

}  // namespace allot
