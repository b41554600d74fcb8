#include "reconcilers/answers/namespace_reports.h"

#include <algorithm>
#include <functional>
#include <set>

#include "operator/placement/queue_access.h"
#include "operator/placement/quota.h"

namespace allot {
namespace {

using inspect::GpuRow;
using inspect::Notice;
using inspect::QueueRow;

constexpr Outbox::Pause kBetweenHoldings{1s, 1s};
constexpr Outbox::Pause kBetweenReadings{10s, 1min};
constexpr Outbox::Pause kBetweenSums{10s, 5min};

// The totals stay, as they say how crowded the GPU is.
std::map<std::string, std::vector<GpuRow>> GpusByNamespace(const Cluster& cluster) {
  std::map<std::string, std::vector<GpuRow>> by_namespace;
  for (const GpuRow& gpu : inspect::ListGpus(cluster)) {
    std::set<std::string> tenants;
    for (const inspect::Holding& holding : gpu.holdings) tenants.insert(holding.pod->meta.ns);
    for (const std::string& ns : tenants) {
      const auto foreign = [&ns](const PodPtr& pod) { return pod->meta.ns != ns; };
      GpuRow& own = by_namespace[ns].emplace_back(gpu);
      std::erase_if(own.holdings,
                    [&foreign](const inspect::Holding& holding) { return foreign(holding.pod); });
      for (inspect::InstanceRow& instance : own.instances) std::erase_if(instance.pods, foreign);
    }
  }
  return by_namespace;
}

// Naming a queue in a pod must not be a way to read another tenant's figures.
bool IsOpenTo(const Account* account, const std::string& ns) {
  if (account != nullptr && IsLeftToChildren(*account)) return false;
  for (; account != nullptr; account = account->parent) {
    const std::vector<std::string>& allowed = account->queue->namespaces;
    if (!allowed.empty() && std::ranges::count(allowed, ns) == 0) return false;
  }
  return true;
}

std::map<std::string, std::set<std::string>> QueuesNamedByNamespace(const Cluster& cluster,
                                                                    const Tenants& tenants) {
  std::map<std::string, std::set<std::string>> named;
  const auto note = [&named](const Pod& pod) {
    if (pod.scheduling) named[pod.meta.ns].insert(pod.scheduling->queue);
  };
  for (const auto& [uid, pod] : cluster.pending()) note(*pod);
  for (const auto& book : cluster.ledger.nodes()) {
    for (const Booking* booking : book ? book->bookings : std::span<const Booking* const>())
      note(*booking->pod);
  }
  for (const auto& [name, queue] : cluster.queues.objects()) {
    if (name != kDefaultQueue) named[name].insert(name);
    for (const std::string& ns : queue->namespaces) named[ns].insert(name);
  }
  for (const auto& [ns, queue] : tenants) {
    if (!queue.empty()) named[ns].insert(queue);
  }
  return named;
}

std::map<std::string, std::vector<QueueRow>> QueuesByNamespace(const Cluster& cluster,
                                                               const Tenants& tenants) {
  const std::vector<QueueRow> rows = inspect::ListQueues(cluster);
  std::map<std::string_view, std::size_t> places;
  for (std::size_t place = 0; place < rows.size(); ++place) places[rows[place].name] = place;
  std::map<std::string, std::vector<QueueRow>> by_namespace;
  for (const auto& [ns, names] : QueuesNamedByNamespace(cluster, tenants)) {
    std::set<std::size_t> shown;
    for (const std::string& name : names) {
      if (!IsOpenTo(cluster.queues.Find(name), ns)) continue;
      for (auto row = places.find(name); row != places.end() && shown.insert(row->second).second;)
        row = places.find(rows[row->second].parent);
    }
    for (const std::size_t place : shown) by_namespace[ns].push_back(rows[place]);
  }
  return by_namespace;
}

// A report that is yet to be made, since few may be wanted.
struct Draft {
  WallTime written;
  Outbox::Pause pause;
  std::function<Notice()> make;
};

WallTime LastReport(const Outbox& outbox, std::string_view topic, const std::string& ns) {
  return outbox.WrittenAt({.topic = topic, .about = {ns}});
}

// Those that have waited longest first.
void OfferDrafts(std::vector<Draft> drafts, WallTime as_of, Outbox& outbox) {
  std::ranges::sort(drafts, {}, &Draft::written);
  for (const Draft& draft : drafts) {
    if (outbox.full()) return;
    Notice notice = draft.make();
    notice.as_of = as_of;
    outbox.Offer(notice, draft.pause);
  }
}

}  // namespace

void ReportHoldings(const inspect::Snapshot& snapshot, const inspect::Readings& readings,
                    const Tenants& namespaces, Outbox& outbox) {
  auto gpus = GpusByNamespace(snapshot.cluster);
  auto queues = QueuesByNamespace(snapshot.cluster, namespaces);
  std::map<std::string, std::vector<inspect::TopRow>> measured;
  if (!readings.by_node.empty()) {
    for (inspect::TopRow& row : inspect::ListTop(snapshot.cluster, readings)) {
      if (row.holding.reading) measured[row.holding.pod->meta.ns].push_back(std::move(row));
    }
  }
  std::vector<Draft> drafts;
  for (const auto& [ns, given_queue] : namespaces) {
    // One that has emptied is told so, and then left to expire.
    const WallTime holdings = LastReport(outbox, inspect::kGpusTopic, ns);
    if (gpus.contains(ns) || queues.contains(ns) || snapshot.now - holdings < Outbox::kRenewAfter)
      drafts.push_back(
          {holdings, kBetweenHoldings, [&] { return inspect::GpusNotice(ns, gpus[ns], queues[ns]); }});
    const WallTime top = LastReport(outbox, inspect::kTopTopic, ns);
    if (measured.contains(ns) || snapshot.now - top < Outbox::kRenewAfter)
      drafts.push_back({top, kBetweenReadings, [&] { return inspect::TopNotice(ns, measured[ns]); }});
  }
  OfferDrafts(std::move(drafts), snapshot.now, outbox);
}

void ReportUsage(std::span<const std::string> maps, const Tenants& namespaces, Outbox& outbox) {
  StoredUsage all;
  for (const std::string& json : maps) {
    const Result<StoredUsage> stored = ReadUsageMap(JsonDocument(json).root());
    if (!stored) return;  // Too small a sum would pass for a right one.
    all.sheet.Overlay(stored->sheet);
    all.through = stored->through;
  }
  const Day first = (MonthOf(DayOf(all.through)) - std::chrono::months(kUsageMonths - 1)) / 1;
  std::map<std::string, Timesheet> sheets;
  for (const auto& [day, seconds] : all.sheet.days) {
    for (const auto& [payer, amount] : seconds) {
      if (day >= first && namespaces.contains(payer.ns)) sheets[payer.ns].days[day][payer] = amount;
    }
  }
  std::vector<Draft> drafts;
  drafts.reserve(sheets.size());
  for (const auto& [ns, sheet] : sheets) {
    drafts.push_back({LastReport(outbox, inspect::kUsageTopic, ns), kBetweenSums,
                      [&] { return inspect::UsageNotice(ns, sheet); }});
  }
  OfferDrafts(std::move(drafts), all.through, outbox);
}

}  // namespace allot
