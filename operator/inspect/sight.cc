#include "operator/inspect/sight.h"

#include <algorithm>
#include <set>

#include "operator/explain/alike.h"
#include "operator/explain/amount_text.h"

namespace allot::inspect {
namespace {

// The query must end with ? or &.
Task<Result<>> VisitPages(Api& api, std::string query, std::function<void(JsonView)> visit) {
  for (std::string next;;) {
    const ApiResponse reply =
        co_await api.Get(query + "limit=500" + (next.empty() ? "" : "&continue=" + UrlEscape(next)));
    if (!reply.ok()) co_return Fail("{}", reply.Message());
    const JsonDocument page(reply.body);
    for (const JsonView item : page["items"].Items()) visit(item);
    next = page["metadata"]["continue"].Str();
    if (next.empty()) co_return Result<>();
  }
}

bool HoldsAGpu(const Pod& pod) {
  return pod.bound() && pod.alive() && (pod.sharing || pod.requests.gpus > 0);
}

bool IsScheduledByAllot(const Pod& pod) { return pod.scheduling && !pod.scheduling->foreign; }

}  // namespace

Task<bool> IsForbidden(Api& api, std::string path) {
  co_return (co_await api.Get(std::move(path))).status == 403;
}

Task<Result<Sight>> Sight::OfNamespace(Api& api, const Settings& settings, std::string ns) {
  Objects objects;
  const Result<> listed = co_await VisitPages(api, kPods.Path(ns) + "?", [&](JsonView pod) {
    objects.pods.push_back(std::make_shared<const SeenPod>(SeePod(pod, settings)));
  });
  if (!listed)
    co_return Fail("cannot read the whole cluster, nor namespace {}; choose yours with -n: {}", Quote(ns),
                   listed.error());
  Sight sight(std::make_unique<Snapshot>(std::move(objects), settings, api.loop().WallNow()));
  sight.ns_ = ns;
  for (const auto& [key, seen] : sight.snapshot_->pods) {
    if (!seen->pod->finished()) sight.pods_[seen->meta.uid] = seen->pod;
  }
  const std::string query =
      fmt::format("{}?labelSelector={}&", Resource{"v1", "events"}.Path(ns), UrlEscape(kTopicLabel));
  const Result<> heard = co_await VisitPages(
      api, query, [&sight](JsonView event) { sight.notices_[ReadMeta(event).name] = ReadNotice(event); });
  if (!heard)
    sight.unheard_ = "Allot answers a namespace through its events, which cannot be read: " + heard.error();
  co_return sight;
}

Result<Notice> Sight::Told(std::string_view topic) {
  if (!unheard_.empty()) return Fail("{}", unheard_);
  const auto found = notices_.find(Notice{topic}.EventName());
  if (found == notices_.end()) return Notice();
  const Notice& notice = found->second;
  if (topic != kTopTopic)
    remarks_.push_back(
        fmt::format("Namespace {} only, as Allot reported it at {}.", ns_, FormatTime(notice.as_of)));
  if (!notice.complete) remarks_.emplace_back("There is more than a report holds, so some is left out.");
  return notice;
}

bool Sight::IsNew(const Pod& pod) const { return snapshot_->now - pod.started < 30s; }

Result<std::vector<GpuRow>> Sight::Gpus() {
  if (ns_.empty()) return ListGpus(snapshot_->cluster);
  const Result<Notice> notice = Told(kGpusTopic);
  if (!notice) return Fail(notice);
  std::vector<GpuRow> gpus = ReadGpus(*notice, pods_);
  std::set<PodPtr> listed;
  for (const GpuRow& gpu : gpus) {
    for (const Holding& holding : gpu.holdings) {
      if (!holding.binding) listed.insert(holding.pod);
    }
  }
  std::vector<std::string> missing;
  for (const auto& [uid, pod] : pods_) {
    if (!notice->complete || !HoldsAGpu(*pod) || listed.contains(pod)) continue;
    missing.push_back(pod->meta.name);
    lags_ = lags_ || IsNew(*pod);
  }
  if (!missing.empty()) remarks_.push_back(fmt::format("Allot has yet to report on {}.", SomeOf(missing)));
  return gpus;
}

Result<std::vector<QueueRow>> Sight::Queues() {
  if (ns_.empty()) return ListQueues(snapshot_->cluster);
  if (const auto gpus = Gpus(); !gpus) return Fail(gpus);  // The same report, so it lags as that does.
  std::vector<QueueRow> queues = ReadQueues(*Told(kGpusTopic));
  for (const auto& [uid, pod] : pods_) {
    if (!IsScheduledByAllot(*pod) || !pod->bindable() || !IsNew(*pod)) continue;
    lags_ = lags_ || !notices_.contains(Notice{kWhyTopic, pod->meta}.EventName());
  }
  return queues;
}

Result<std::vector<TopRow>> Sight::Top(Readings readings) {
  if (ns_.empty()) return ListTop(snapshot_->cluster, std::move(readings));
  const Result<std::vector<GpuRow>> gpus = Gpus();
  if (!gpus) return Fail(gpus);
  const Notice notice = *Told(kTopTopic);
  std::vector<TopRow> rows = ReadTop(notice, pods_);
  remarks_.push_back(rows.empty() ? "No agent has measured these pods."
                                  : "Measured at " + FormatTime(notice.as_of) + ".");
  std::set<PodPtr> measured;
  for (const TopRow& row : rows) measured.insert(row.holding.pod);
  for (const GpuRow& gpu : *gpus) {
    for (const Holding& holding : gpu.holdings) {
      if (!holding.binding && !measured.contains(holding.pod)) rows.push_back({gpu.node, gpu.uuid, holding});
    }
  }
  std::ranges::sort(rows, {},
                    [](const TopRow& row) { return std::tie(row.holding.pod->meta.name, row.gpu); });
  return rows;
}

Result<StoredUsage> Sight::Usage() {
  const Result<Notice> notice = Told(kUsageTopic);
  if (!notice || !notice->data.empty()) return notice.and_then(ReadUsage);
  lags_ = std::ranges::any_of(
      pods_, [this](const auto& pod) { return HoldsAGpu(*pod.second) && IsNew(*pod.second); });
  remarks_.push_back(fmt::format("Allot has reported no GPU time to namespace {}.", ns_));
  return StoredUsage{.through = snapshot_->now};
}

std::vector<Explanation> Sight::Why(std::span<const SeenPodPtr> pods, Depth depth) {
  std::map<std::string, const Notice*> by_likeness;  // The newest of each.
  for (const auto& [name, notice] : notices_) {
    const auto seen = snapshot_->pods.find(notice.about.Key());
    if (seen == snapshot_->pods.end() || seen->second->meta.uid != notice.about.uid) continue;
    const Notice*& newest = by_likeness[LikenessOf(*seen->second)];
    if (newest == nullptr || newest->as_of < notice.as_of) newest = &notice;
  }
  AlikeExplainer explainer(*snapshot_, depth);
  std::vector<Explanation> explanations;
  explanations.reserve(pods.size());
  for (const SeenPodPtr& seen : pods)
    explanations.push_back(ns_.empty() ? explainer.Explain(*seen) : WhyAsTold(*seen, by_likeness));
  return explanations;
}

Explanation Sight::WhyAsTold(const SeenPod& seen, const std::map<std::string, const Notice*>& by_likeness) {
  const Pod& pod = *seen.pod;
  if (!pod.bindable()) {  // Its own object says all. What the notes would say takes its neighbours.
    Explanation explanation = Explain(*snapshot_, seen, Depth::kAnswer);
    explanation.notes.clear();
    return explanation;
  }
  Explanation explanation{.pod = seen.meta.Key(),
                          .cause = "Unexplained",
                          .answer = "It waits, and Allot has yet to say why.",
                          .request = RequestText(pod),
                          .queue = IsScheduledByAllot(pod) ? pod.scheduling->queue : ""};
  if (const auto alike = by_likeness.find(LikenessOf(seen)); alike != by_likeness.end()) {
    const Notice& newest = *alike->second;
    const auto own = notices_.find(Notice{kWhyTopic, seen.meta}.EventName());
    const bool own_will_do = own != notices_.end() && own->second.as_of >= newest.as_of;
    explanation =
        own_will_do ? ReadExplanation(own->second) : AsOfAnother(ReadExplanation(newest), seen.meta.Key());
    explanation.notes.push_back(fmt::format("This is what Allot found at {}.", FormatTime(newest.as_of)));
  } else if (!IsScheduledByAllot(pod)) {
    explanation.answer = fmt::format("It waits for its scheduler, {}.", seen.scheduler);
  } else if (!unheard_.empty()) {
    remarks_.push_back(unheard_);
  } else {
    lags_ = lags_ || IsNew(pod);
    explanation.remedies = {"ask again in a minute; if this lasts, have an administrator run `allot doctor`"};
  }
  if (!seen.refusal.empty()) explanation.notes.push_back("The scheduler last said: " + seen.refusal);
  return explanation;
}

}  // namespace allot::inspect
