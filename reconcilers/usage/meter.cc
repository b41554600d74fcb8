#include "reconcilers/usage/meter.h"

#include <bit>

#include "operator/base/log.h"

namespace allot {
namespace {

constexpr Metric kGpuSeconds{"allot_gpu_seconds_total", "Booked GPU time, by namespace, queue and model."};

constexpr Duration kBetweenTallies = 10s;
constexpr int kHalfLivesRead = 10;  // What is older weighs a thousandth.
constexpr std::size_t kNodesPerTurn = 400;
constexpr std::size_t kStaysPerTurn = 2000;
constexpr std::string_view kModelPrefix = "gpu/";  // Of the keys of Amounts.

std::string QueueThatPays(const Pod& pod) {
  return pod.scheduling ? pod.scheduling->queue
                        : std::string(pod.labels.Find("kai.scheduler/queue").value_or(""));
}

}  // namespace

Meter::Meter(Context& context)
    : context_(context), store_(context.api, context.settings.ns), scope_(context.loop) {
  scope_.Spawn(Run());
}

Task<> Meter::Run() {
  Loop& loop = context_.loop;
  unsigned failures = 0;
  const auto note = [&failures](const Result<>& outcome) {
    failures = outcome ? 0 : failures + 1;
    if (std::has_single_bit(failures))
      log::Warning("GPU time is not being stored", {{"error", outcome.error()}});
    return outcome.has_value();
  };
  while (!note(co_await Load()))
    co_await Sleep(loop, Backoff(loop, static_cast<int>(failures), 1s, kBetweenTallies));
  for (bool unsaved = version_ == 0;;) {
    unsaved = co_await Tally() || unsaved;
    context_.cluster.recent_use = open_.recent.gpus;
    if (unsaved) unsaved = !note(co_await Save());
    // What has ended is on no object, so it is stored soon. A tally reads every pod, so less soon if they are
    // many.
    const auto& endings = context_.endings.recent();
    const Instant due = loop.Now() + kBetweenTallies;
    do {
      co_await Sleep(loop, 1s + 2ms * std::ssize(context_.ledger.nodes()));
    } while (loop.Now() < due && (endings.empty() || endings.back().at <= open_.through));
  }
}

Task<Result<>> Meter::Load() {
  Result<UsageStore::Stored> stored = co_await store_.Read(std::string(kOpenUsage));
  if (!stored) co_return Fail(stored);
  version_ = stored->version;
  open_ = stored->version != 0 ? std::move(stored->usage) : StoredUsage{.through = context_.loop.WallNow()};
  const Duration half_life = context_.settings.fair_share.half_life;
  if (open_.recent.half_life != half_life) {
    open_.recent = {.half_life = half_life, .at = open_.through};
    if (half_life > 0s && version_ != 0) {
      const Duration memory = std::min<Duration>(half_life, std::chrono::years(1)) * kHalfLivesRead;
      const Result<StoredUsage> past = co_await store_.ReadSince(DayOf(open_.through - memory));
      if (!past) co_return Fail(past);
      open_.recent.Add(past->sheet);
    }
  }
  co_return Result<>();
}

Task<bool> Meter::Tally() {
  const WallTime now = context_.loop.WallNow();
  if (now <= open_.through) co_return false;  // The last leader's clock was ahead.
  const bool remembers = open_.recent.half_life > 0s;
  if (remembers) open_.recent.AdvanceTo(now);
  const std::vector<Stay> stays = co_await StaysUntil(now);
  const WallTime earliest = std::max<WallTime>(open_.through, now - std::chrono::months(kUsageMonths - 1));
  Timesheet::Seconds charged;
  for (std::size_t done = 0; const auto& [pod, until] : stays) {
    if (++done % kStaysPerTurn == 0) co_await Sleep(context_.loop, 0s);
    const WallTime from = std::max(earliest, pod->started);
    for (const auto& [resource, millionths] : from < until ? PriceOf(pod).ToAmounts() : Amounts()) {
      if (!resource.starts_with(kModelPrefix) || millionths == 0) continue;
      const Payer payer{pod->meta.ns, QueueThatPays(*pod), resource.substr(kModelPrefix.size())};
      const double gpus = static_cast<double>(millionths) / kMillion;
      open_.sheet.Add(payer, gpus, from, until);
      if (remembers && context_.cluster.queues.Find(payer.queue) != nullptr)
        open_.recent.Add(payer.queue, gpus, from, until);
      charged[payer] += gpus * std::chrono::duration<double>(until - from).count();
    }
  }
  open_.through = now;
  for (const auto& [payer, seconds] : charged)
    context_.metrics.Count(
        kGpuSeconds, {{"namespace", payer.ns}, {"queue", payer.queue}, {"model", payer.model}}, seconds);
  co_return !charged.empty();
}

// It takes several turns, in which pods may end. One that does so before its node's turn is taken from the
// endings, and any other from the books.
Task<std::vector<Meter::Stay>> Meter::StaysUntil(WallTime now) const {
  std::vector<Stay> stays;
  std::uint64_t taken = 0;
  std::size_t next = 0;
  for (const auto& books = context_.ledger.nodes();; co_await Sleep(context_.loop, 0s)) {
    for (const Endings::Ending& ending : context_.endings.recent()) {
      if (ending.number <= taken) continue;
      taken = ending.number;
      if (ending.at > open_.through && context_.ledger.IndexOfNode(ending.pod->node) >= next)
        stays.push_back({ending.pod, std::min(ending.at, now)});
    }
    for (const std::size_t last = std::min(next + kNodesPerTurn, books.size()); next < last; ++next) {
      for (const Booking* booking : books[next] ? books[next]->bookings : std::span<const Booking* const>()) {
        if (IsMetered(*booking->pod)) stays.push_back({booking->pod, now});
      }
    }
    if (next == books.size()) co_return stays;
  }
}

// What its queue is charged, or was. A pod whose node is gone has no GPU to pay for.
Usage Meter::PriceOf(const PodPtr& pod) const {
  Ledger& ledger = context_.ledger;
  if (!context_.caches.nodes.Find(pod->node)) return {};
  if (const Booking* booking = ledger.Find(pod->meta.uid)) return ledger.ChargeOf(*booking);
  const Ledger::Transaction trial(ledger);
  ledger.Assume({pod, pod->node, Stage::kBound, pod->sharing ? pod->sharing->grants : std::vector<Grant>()});
  return ledger.ChargeOf(*ledger.Find(pod->meta.uid));
}

// The sums in memory are whole, whatever has been stored since they were loaded. So after a failed write it
// takes only the Lease and the object's version to go on.
Task<Result<>> Meter::Save() {
  const std::string name(kOpenUsage);
  if (!version_) {
    const Result<UsageStore::Stored> stored = co_await store_.Read(name);
    if (!stored) co_return Fail(stored);
    if (Result<> leading = co_await context_.elector.Confirm(); !leading) co_return leading;
    version_ = stored->version;
  }
  const Result<Version> written =
      co_await store_.Write(name, {open_, *std::exchange(version_, std::nullopt)});
  if (!written) co_return Fail(written);
  version_ = *written;
  // Only now, so that a day is archived as every later leader would have it.
  auto& days = open_.sheet.days;
  while (!days.empty() && days.begin()->first < DayOf(open_.through)) {
    if (Result<> kept = co_await store_.Archive(days.begin()->first, days.begin()->second); !kept)
      co_return kept;
    days.erase(days.begin());
  }
  co_return Result<>();
}

}  // namespace allot
