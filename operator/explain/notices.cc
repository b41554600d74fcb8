#include "operator/explain/notices.h"

#include <algorithm>
#include <set>

#include "operator/base/json_value.h"
#include "operator/explain/amount_text.h"

namespace allot::inspect {
namespace {

constexpr std::string_view kDataKey = "allot.gpu/data";
constexpr std::string_view kAsOfKey = "allot.gpu/as-of";
constexpr std::string_view kCompleteKey = "allot.gpu/complete";
constexpr std::size_t kLargestPart = 100 << 10;  // A notice has at most two.
constexpr std::size_t kNodesNamed = 8;

Notice AboutNamespace(std::string_view topic, const std::string& ns, std::string reason,
                      std::string message) {
  return {topic, {ns, ns}, std::move(reason), std::move(message)};
}

// As many of the first items as there is room for.
template <typename T, typename Convert>
Json AsManyAsFit(std::span<const T> items, Convert convert, Notice& notice) {
  Json array = Json::array();
  for (std::size_t bytes = 0; const T& item : items) {
    Json json = convert(item);
    bytes += Dump(json).size();
    if (bytes > kLargestPart) break;
    array.push_back(std::move(json));
  }
  notice.complete = notice.complete && array.size() == items.size();
  return array;
}

std::int64_t NumberIn(JsonView json, std::string_view key) { return json[key].Int().value_or(0); }

Json HoldingData(const Holding& holding) {
  Json json{{"uid", holding.pod->meta.uid}, {"share", holding.share}, {"mib", holding.mib}};
  if (holding.cores > 0) json["cores"] = holding.cores;
  if (holding.binding) json["binding"] = true;
  return json;
}

std::optional<Holding> ReadHoldingData(JsonView json, const PodsByUid& pods) {
  const auto pod = pods.find(json["uid"].View());
  if (pod == pods.end()) return std::nullopt;
  return Holding{pod->second, NumberIn(json, "share"), NumberIn(json, "mib"), json["cores"].IntUpTo(100),
                 json["binding"].IsTrue()};
}

Json GpuData(const GpuRow& gpu) {
  Json json{{"node", gpu.node},     {"id", gpu.id},       {"isUuid", !gpu.uuid.empty()},
            {"group", gpu.group},   {"model", gpu.model}, {"backend", gpu.backend},
            {"health", gpu.health}, {"mib", gpu.mib},     {"booked", gpu.booked_mib},
            {"share", gpu.share},   {"cores", gpu.cores}};
  if (!gpu.node_state.empty()) json["nodeState"] = gpu.node_state;
  for (const Holding& holding : gpu.holdings) json["holdings"].push_back(HoldingData(holding));
  for (const InstanceRow& instance : gpu.instances) {
    Json& part = json["instances"].emplace_back(Json{{"profile", instance.profile},
                                                     {"mib", instance.mib},
                                                     {"share", instance.share},
                                                     {"taken", instance.taken}});
    for (const PodPtr& pod : instance.pods) part["uids"].push_back(pod->meta.uid);
  }
  return json;
}

GpuRow ReadGpuData(JsonView json, const PodsByUid& pods) {
  GpuRow gpu{.node = json["node"].Str(),
             .id = json["id"].Str(),
             .uuid = json["isUuid"].IsTrue() ? json["id"].Str() : "",
             .group = json["group"].Str(),
             .model = json["model"].Str(),
             .backend = json["backend"].Str(),
             .health = json["health"].Str(),
             .node_state = json["nodeState"].Str(),
             .mib = NumberIn(json, "mib"),
             .booked_mib = NumberIn(json, "booked"),
             .share = std::max<std::int64_t>(NumberIn(json, "share"), 0),
             .cores = static_cast<int>(NumberIn(json, "cores"))};
  for (const JsonView item : json["holdings"].Items()) {
    if (std::optional<Holding> holding = ReadHoldingData(item, pods))
      gpu.holdings.push_back(*std::move(holding));
  }
  for (const JsonView item : json["instances"].Items()) {
    InstanceRow instance{
        item["profile"].Str(), NumberIn(item, "mib"), NumberIn(item, "share"), {}, item["taken"].IsTrue()};
    for (const std::string& uid : item["uids"].Strings()) {
      if (pods.contains(uid)) instance.pods.push_back(pods.at(uid));
    }
    gpu.instances.push_back(std::move(instance));
  }
  return gpu;
}

Json QueueData(const QueueRow& queue) {
  const QueueStatus& status = queue.status;
  return {{"name", queue.name},        {"parent", queue.parent},      {"depth", queue.depth},
          {"weight", queue.weight},    {"quota", queue.quota},        {"limit", queue.limit},
          {"used", status.used},       {"borrowed", status.borrowed}, {"fairShare", status.fair_share},
          {"pending", status.pending}, {"message", status.message}};
}

Amounts ReadAmountsData(JsonView json) {
  Amounts amounts;
  for (const auto& [resource, amount] : json.Fields()) amounts.emplace(resource, amount.Int().value_or(0));
  return amounts;
}

Json TopData(const TopRow& row) {
  const Reading& reading = *row.holding.reading;
  Json json = HoldingData(row.holding);
  json.update({{"node", row.node}, {"gpu", row.gpu}, {"used", reading.mib}, {"peak", reading.peak_mib}});
  if (reading.percent) json["percent"] = *reading.percent;
  if (row.misuse) json["misuse"] = NameOf(*row.misuse);
  if (row.suggested_mib > 0) json["suggested"] = row.suggested_mib;
  return json;
}

}  // namespace

std::string Notice::EventName() const {
  return topic == kWhyTopic ? "allot.why." + about.uid : fmt::format("allot.report.{}", topic);
}

std::string EventJson(const Notice& notice, int count, WallTime now) {
  const bool of_pod = notice.topic == kWhyTopic;
  Json event{{"type", of_pod ? "Warning" : "Normal"},
             {"reason", notice.reason},
             {"message", notice.message},
             {"count", count},
             {"lastTimestamp", FormatTime(now)}};
  if (count == 1) event["firstTimestamp"] = event["lastTimestamp"];
  event["metadata"]["name"] = notice.EventName();
  event["metadata"]["labels"][kTopicLabel] = notice.topic;
  event["metadata"]["annotations"] = {{kDataKey, notice.data},
                                      {kAsOfKey, FormatTime(notice.as_of)},
                                      {kCompleteKey, notice.complete ? "true" : "false"}};
  event["involvedObject"] = {{"apiVersion", "v1"},
                             {"kind", of_pod ? "Pod" : "Namespace"},
                             {"namespace", notice.about.ns},
                             {"name", notice.about.name},
                             {"uid", notice.about.uid}};
  event["source"]["component"] = "allot";
  return Dump(event);
}

Notice ReadNotice(JsonView event) {
  const JsonView about = event["involvedObject"];
  const JsonView annotations = event["metadata"]["annotations"];
  return {.about = {about["namespace"].Str(), about["name"].Str(), about["uid"].Str()},
          .data = annotations[kDataKey].Str(),
          .complete = annotations[kCompleteKey].View() != "false",
          .as_of = ParseTime(annotations[kAsOfKey].View()).value_or(WallTime())};
}

Notice WhyNotice(const Meta& pod, const Explanation& explanation) {
  Json data{{"cause", explanation.cause}, {"answer", explanation.answer}, {"request", explanation.request},
            {"queue", explanation.queue}, {"notes", explanation.notes},   {"remedies", explanation.remedies}};
  Notice notice{kWhyTopic, pod, explanation.cause, explanation.answer};
  if (!explanation.remedies.empty())
    notice.message += " What would help: " + explanation.remedies.front() + ".";
  const auto refusal_data = [](Refusal refusal) -> Json {
    if (refusal.nodes.size() > kNodesNamed) {
      refusal.reason += fmt::format(", on {} nodes such as", refusal.nodes.size());
      refusal.nodes.resize(3);
    }
    return {{"reason", refusal.reason}, {"nodes", refusal.nodes}, {"closest", refusal.closest}};
  };
  data["refusals"] = AsManyAsFit(std::span(explanation.refusals), refusal_data, notice);
  notice.data = Dump(data);
  return notice;
}

Explanation ReadExplanation(const Notice& notice) {
  const JsonDocument data(notice.data);
  Explanation explanation{.pod = notice.about.Key(),
                          .cause = data["cause"].Str(),
                          .answer = data["answer"].Str(),
                          .request = data["request"].Str(),
                          .queue = data["queue"].Str(),
                          .notes = data["notes"].Strings(),
                          .remedies = data["remedies"].Strings()};
  for (const JsonView refusal : data["refusals"].Items())
    explanation.refusals.push_back(
        {refusal["reason"].Str(), refusal["nodes"].Strings(), refusal["closest"].Str()});
  return explanation;
}

Notice GpusNotice(const std::string& ns, std::span<const GpuRow> gpus, std::span<const QueueRow> queues) {
  std::set<const Pod*> pods;
  for (const GpuRow& gpu : gpus) {
    for (const Holding& holding : gpu.holdings) pods.insert(holding.pod.get());
  }
  Notice notice =
      AboutNamespace(kGpusTopic, ns, "GPUsBooked",
                     fmt::format("{} on {}. See `allot gpus` and `allot queues`.",
                                 Counted(std::ssize(pods), "pod"), Counted(std::ssize(gpus), "GPU")));
  notice.data = Dump(
      {{"gpus", AsManyAsFit(gpus, GpuData, notice)}, {"queues", AsManyAsFit(queues, QueueData, notice)}});
  return notice;
}

std::vector<GpuRow> ReadGpus(const Notice& notice, const PodsByUid& pods) {
  const JsonDocument data(notice.data);
  std::vector<GpuRow> gpus;
  for (const JsonView item : data["gpus"].Items()) {
    if (GpuRow gpu = ReadGpuData(item, pods); !gpu.holdings.empty()) gpus.push_back(std::move(gpu));
  }
  return gpus;
}

std::vector<QueueRow> ReadQueues(const Notice& notice) {
  constexpr int kDeepestShown = 100;
  const JsonDocument data(notice.data);
  std::vector<QueueRow> queues;
  for (const JsonView item : data["queues"].Items()) {
    queues.push_back(
        {.name = item["name"].Str(),
         .parent = item["parent"].Str(),
         .depth = item["depth"].IntUpTo(kDeepestShown),
         .weight = NumberIn(item, "weight"),
         .quota = ReadAmountsData(item["quota"]),
         .limit = ReadAmountsData(item["limit"]),
         .status = {ReadAmountsData(item["used"]), ReadAmountsData(item["borrowed"]),
                    ReadAmountsData(item["fairShare"]), NumberIn(item, "pending"), item["message"].Str()}});
  }
  return queues;
}

Notice TopNotice(const std::string& ns, std::span<const TopRow> rows) {
  std::int64_t used = 0;
  for (const TopRow& row : rows) used += row.holding.reading->mib;
  Notice notice = AboutNamespace(kTopTopic, ns, "GPUsMeasured",
                                 fmt::format("{} MiB of GPU memory in use. See `allot top`.", used));
  notice.data = Dump(AsManyAsFit(rows, TopData, notice));
  return notice;
}

std::vector<TopRow> ReadTop(const Notice& notice, const PodsByUid& pods) {
  const JsonDocument data(notice.data);
  std::vector<TopRow> rows;
  for (const JsonView item : data.root().Items()) {
    std::optional<Holding> holding = ReadHoldingData(item, pods);
    if (!holding) continue;
    holding->reading = {item["uid"].Str(), item["gpu"].Str(), NumberIn(item, "used"), NumberIn(item, "peak")};
    if (item["percent"]) holding->reading->percent = item["percent"].IntUpTo(100);
    TopRow& row = rows.emplace_back(TopRow{item["node"].Str(), item["gpu"].Str(), *std::move(holding)});
    row.suggested_mib = NumberIn(item, "suggested");
    if (const auto name = std::ranges::find(kMisuseNames, item["misuse"].View()); name != kMisuseNames.end())
      row.misuse = static_cast<Misuse::Kind>(name - kMisuseNames.begin());
  }
  return rows;
}

Notice UsageNotice(const std::string& ns, Timesheet sheet) {
  Notice notice = AboutNamespace(kUsageTopic, ns, "GPUTimeBooked", "");
  while ((notice.data = UsageMapJson(notice.EventName(), 0, {sheet})).size() > 2 * kLargestPart) {
    sheet.days.erase(sheet.days.begin(), std::next(sheet.days.begin(), (std::ssize(sheet.days) + 1) / 2));
    notice.complete = false;
  }
  double seconds = 0;
  for (const auto& [day, by_payer] : sheet.days) {
    for (const auto& [payer, amount] : by_payer) seconds += amount;
  }
  const std::string since =
      sheet.days.empty() ? "" : fmt::format(" since {:.10}", FormatTime(sheet.days.begin()->first));
  notice.message = fmt::format("{:.3f} GPU-hours{}. See `allot usage`.", seconds / 3600, since);
  return notice;
}

Result<StoredUsage> ReadUsage(const Notice& notice) {
  Result<StoredUsage> usage = ReadUsageMap(JsonDocument(notice.data).root());
  if (!usage) return Fail("the event allot.report.usage in namespace {} cannot be read", notice.about.ns);
  usage->through = notice.as_of;
  return usage;
}

}  // namespace allot::inspect
