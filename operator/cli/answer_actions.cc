// The commands that also answer someone who may read only one namespace.
#include <algorithm>
#include <set>

#include "operator/cli/choice.h"
#include "operator/cli/inspection.h"
#include "operator/cli/text_reports.h"
#include "operator/cli/why_reports.h"
#include "operator/explain/amount_text.h"
#include "operator/explain/workload_pods.h"
#include "operator/inspect/json_reports.h"
#include "operator/model/pod_view.h"
#include "reconcilers/usage/usage_store.h"

namespace allot::inspect {
namespace {

// For the operator to tell a namespace of a new pod.
constexpr Duration kPatienceWithReports = 10s;
// Pods times nodes, beyond which a list of all that waits tries no remedies and plans no evictions.
constexpr std::size_t kMostToExplainInFull = 100'000;

Task<> Idle(Loop& loop, Duration time) { co_await Sleep(loop, time); }

// Looks at what the user may see and prints an answer: once, or with --watch whenever that changes.
class Answering {
 public:
  using Answer = std::function<Result<std::string>(Sight& sight, const Choice& choice)>;

  explicit Answering(const Options& options) : options_(options), inspection_(options) {}

  // Confines it to one namespace, unless the user may read all of these. `ns` goes before the context's.
  Result<> Open(const std::string& ns,
                const std::function<std::vector<std::string>(const Settings&)>& needed) {
    if (!options_.source.files.empty())
      return options_.watch ? Fail("--watch follows a live cluster; leave out -f") : Result<>();
    if (Result<> connected = inspection_.Connect(); !connected) return connected;
    for (const std::string& path : needed(live()->settings())) {
      if (own_.empty() && Await(IsForbidden(live()->api(), path)))
        own_ = ns.empty() ? live()->default_namespace() : ns;
    }
    return {};
  }

  Result<int> Run(const std::string& ns, const Answer& answer) {
    const auto needed = [](const Settings&) {
      return std::vector{kNodes.Path() + "?limit=1", kPods.Path() + "?limit=1"};
    };
    return Open(ns, needed).and_then([&] { return RunOpened(answer); });
  }

  Result<int> RunOpened(const Answer& answer) {
    const Result<Choice> choice = Choice::Of(options_);
    if (!choice) return Fail(choice);
    if (confined() && options_.all_namespaces)
      Say(fmt::format("You may not list the whole cluster, so -A covers only namespace {}.", own_));
    if (const Result<> read = confined() ? Result<>() : inspection_.Read(Wanted::kEverything); !read)
      return Fail(read);
    const Result<std::string> first = AnswerOnce(answer, *choice, kPatienceWithReports);
    if (!first) return Fail(first);
    WriteOut(*first);
    if (options_.watch) Watch(answer, *choice, *first);
    return 0;
  }

  // A watch says each thing once.
  void Say(const std::string& remark) {
    if (said_.insert(remark).second) Remark(remark);
  }
  template <typename T>
  T Await(Task<T> task) {
    return inspection_.loop().Await(std::move(task));
  }
  [[nodiscard]] bool confined() const { return !own_.empty(); }
  [[nodiscard]] LiveSource* live() const { return inspection_.live(); }
  [[nodiscard]] Inspection& inspection() { return inspection_; }

 private:
  Result<std::string> AnswerOnce(const Answer& answer, const Choice& choice, Duration patience) {
    Loop& loop = inspection_.loop();
    for (const Instant deadline = loop.Now() + patience;; Await(Idle(loop, 500ms))) {
      Result<Sight> sight = confined() ? Await(Sight::OfNamespace(live()->api(), live()->settings(), own_))
                                       : Sight(inspection_.TakeSnapshot());
      if (!sight) return Fail(sight);
      Result<std::string> text = answer(*sight, choice);
      if (sight->lags() && loop.Now() < deadline) continue;
      for (const std::string& remark : sight->remarks()) Say(remark);
      return text;
    }
  }

  // Until a signal ends the process.
  [[noreturn]] void Watch(const Answer& answer, const Choice& choice, std::string shown) {
    Loop& loop = inspection_.loop();
    if (!confined()) live()->Follow();
    const bool is_stream = options_.output == "json" || options_.output == "name" || options_.no_headers;
    std::string trouble;
    for (Duration took{};;) {
      Await(Idle(loop, (confined() ? 2s : 1s) + 4 * took));
      const Instant began = loop.Now();
      const Result<std::string> text = AnswerOnce(answer, choice, 0s);
      took = std::min<Duration>(loop.Now() - began, 5s);
      const std::string now = !text                       ? text.error()
                              : live()->trouble().empty() ? ""
                                                          : "This is no longer live: " + live()->trouble();
      if (now != trouble) Remark(now.empty() ? "Live again." : now);
      trouble = now;
      if (!text || *text == shown) continue;
      shown = *text;
      WriteOut((options_.output == "yaml" ? "---\n" : is_stream ? "" : "\n") + shown);
    }
  }

  const Options& options_;
  Inspection inspection_;
  std::string own_;  // The namespace that the user is confined to, if any.
  std::set<std::string> said_;
};

// As Render, or with -o name the name of each row, once.
std::string RenderList(const Options& options, const auto& rows, auto name_of, auto... how) {
  if (options.output != "name") return Render(options, rows, how...);
  std::string lines;
  std::set<std::string> printed;
  for (const auto& row : rows) {
    if (const std::string& name = name_of(row); printed.insert(name).second) lines += Printable(name) + "\n";
  }
  return lines;
}

std::string NameOfExplained(const Explanation& explanation) {
  return "pod/" + explanation.pod.substr(explanation.pod.find('/') + 1);
}

// The operator has no use for them, so they are not in the books.
Result<std::map<std::string, Labels>> LabelsOfQueues(Answering& answering) {
  if (answering.live() == nullptr) return answering.inspection().objects().queue_labels;
  const ApiResponse reply = answering.Await(answering.live()->api().Get(kQueues.Path()));
  if (!reply.ok()) return Fail("--selector takes the right to list Queues: {}", reply.Message());
  std::map<std::string, Labels> labels;
  const JsonDocument list(reply.body);
  for (const JsonView queue : list["items"].Items())
    labels[ReadMeta(queue).name] = ReadLabels(queue["metadata"]["labels"]);
  return labels;
}

// With its controller's last complaint, since admission may be refusing them.
std::string WhyNoPods(Answering& answering, const std::string& workload, const std::string& ns) {
  std::string none =
      fmt::format("{} has no pods{}", Quote(workload), ns.empty() ? "" : " in namespace " + Quote(ns));
  if (answering.live() == nullptr) return none;
  const ApiResponse reply = answering.Await(answering.live()->api().Get(
      Resource{"v1", "events"}.Path(ns) + "?fieldSelector=" + UrlEscape("reason=FailedCreate")));
  const std::string name = workload.substr(workload.find('/') + 1);
  std::pair<std::string, std::string> last;
  const JsonDocument list(reply.body);
  for (const JsonView event : list["items"].Items()) {
    const std::string_view maker = event["involvedObject"]["name"].View();
    if (maker == name || maker.substr(0, maker.rfind('-')) == name)
      last = std::max(last, std::pair(event["lastTimestamp"].Str(), event["message"].Str()));
  }
  return last.second.empty() ? none + ", or does not exist"
                             : none + ". Its controller last said: " + last.second;
}

// That of -n, or else the one in NAMESPACE/NAME.
std::string NamespaceAskedAbout(const Options& options) {
  const std::vector<std::string_view> parts =
      Split(options.names.size() == 1 ? options.names.front() : std::string_view(), '/');
  const bool is_kind = MeansPod(parts.front()) || MeansWorkload(parts.front()) ||
                       parts.front().find('.') != std::string_view::npos;
  return parts.size() == 2 && !is_kind && options.ns.empty() ? std::string(parts.front()) : options.ns;
}

}  // namespace

Result<int> RunGpus(const Options& options) {
  return Answering(options).Run(options.ns, [&options](Sight& sight, const Choice& choice) {
    return choice.Gpus(sight).map([&options](const std::vector<GpuRow>& gpus) {
      return RenderList(options, gpus, std::mem_fn(&GpuRow::id), GpusJson, ShowGpus);
    });
  });
}

Result<int> RunTop(const Options& options) {
  Answering answering(options);
  return answering.Run(options.ns, [&](Sight& sight, const Choice& choice) {
    const Readings readings =
        answering.confined() ? Readings() : answering.Await(answering.live()->Measure());
    if (!answering.confined() && readings.by_node.empty() && readings.silent.empty())
      answering.Say(
          "No agent runs, so nothing is measured. To start them: allot install --set agent.enabled=true");
    std::map<std::string, std::vector<std::string>> nodes_by_cause;
    for (const auto& [node, cause] : readings.silent) nodes_by_cause[cause].push_back(node);
    for (const auto& [cause, nodes] : nodes_by_cause)
      answering.Say(fmt::format("Not measured on {}: {}", SomeOf(nodes), cause));
    return choice.Top(sight, readings).map([&options](const std::vector<TopRow>& rows) {
      const auto name_of = [](const TopRow& row) { return "pod/" + row.holding.pod->meta.name; };
      return RenderList(options, rows, name_of, TopJson, ShowTop);
    });
  });
}

Result<int> RunUsage(const Options& options) {
  Answering answering(options);
  const WallTime now = answering.inspection().loop().WallNow();
  const Result<Day> first = ParseDay(options.since, now);
  if (!first) return Fail("--since: {}", first.error());
  const Result<Day> end =
      options.until.empty() ? DayOf(now) + std::chrono::days(2) : ParseDay(options.until, now);
  if (!end) return Fail("--until: {}", end.error());
  if (*end <= *first)
    return Fail("there is no day from {:.10} until {:.10}: see --since and --until", FormatTime(*first),
                options.until.empty() ? "now" : FormatTime(*end));
  const auto render = [&](StoredUsage usage) {
    for (auto& [day, seconds] : usage.sheet.days) {
      if (!options.ns.empty() && !options.all_namespaces)
        std::erase_if(seconds, [&options](const auto& entry) { return entry.first.ns != options.ns; });
    }
    const UsageReport report = SumUsage(usage, *first, *end, options.by);
    if (options.output != "csv") return Render(options, report, UsageJson, ShowUsage);
    const std::string csv = UsageCsv(report);
    return options.no_headers ? csv.substr(csv.find('\n') + 1) : csv;
  };
  const auto needed = [](const Settings& settings) {
    return std::vector{kConfigMaps.Path(settings.ns, kOpenUsage)};
  };
  if (const Result<> opened = answering.Open(options.ns, needed); !opened) return Fail(opened);
  if (answering.confined())
    return answering.RunOpened([&render](Sight& sight, const Choice&) { return sight.Usage().map(render); });
  UsageStore store(answering.live()->api(), answering.live()->settings().ns);
  return answering.Await(store.ReadSince(*first)).map(render).map(WriteOut).map([] { return 0; });
}

Result<int> RunQueues(const Options& options) {
  Answering answering(options);
  return answering.Run(options.ns, [&](Sight& sight, const Choice& choice) -> Result<std::string> {
    if (const std::string& origin = sight.snapshot().queue_origin; !origin.empty())
      answering.Say(fmt::format("These are {}'s queues, as `allot import` translates them.", origin));
    const auto labels =
        options.selector.empty() ? std::map<std::string, Labels>() : LabelsOfQueues(answering);
    if (!labels) return Fail(labels);
    return choice.Queues(sight, *labels).map([&options](const std::vector<QueueRow>& queues) {
      const auto name_of = [](const QueueRow& queue) { return "queue.allot.gpu/" + queue.name; };
      return RenderList(options, queues, name_of, QueuesJson, ShowQueues);
    });
  });
}

Result<int> RunWhy(const Options& given) {
  Options options = given;
  options.no_headers = given.no_headers && given.names.empty();  // Only the list is a table.
  Answering answering(options);
  return answering.Run(
      NamespaceAskedAbout(options), [&](Sight& sight, const Choice& choice) -> Result<std::string> {
        const Snapshot& snapshot = sight.snapshot();
        if (options.names.empty()) {
          const std::vector<SeenPodPtr> pods = choice.Waiting(snapshot);
          const Depth depth =
              pods.size() * snapshot.nodes.size() <= kMostToExplainInFull ? Depth::kFull : Depth::kAnswer;
          return RenderList(options, sight.Why(pods, depth), NameOfExplained, WaitingJson, ShowWaiting);
        }
        const std::string ns = answering.confined()          ? sight.ns()
                               : answering.live() != nullptr ? answering.live()->default_namespace()
                                                             : "";
        const Result<Choice::Subject> subject = choice.Named(snapshot, ns);
        if (!subject) return Fail(subject);
        if (subject->pods.empty())
          return Fail("{}", WhyNoPods(answering, subject->workload, options.ns.empty() ? ns : options.ns));
        std::vector<Explanation> pods = sight.Why(subject->pods, Depth::kFull);
        if (const auto waiting = std::ranges::find_if(pods, SaysItWaits); waiting != pods.end())
          std::rotate(pods.begin(), waiting, waiting + 1);
        const bool has_queues =
            answering.confined() ? pods.front().queue != kDefaultQueue : !snapshot.cluster.queues.empty();
        if (subject->workload.empty() && options.output != "name")
          return Render(options, pods.front(), ExplanationJson, ShowExplanation, has_queues);
        return RenderList(options, pods, NameOfExplained, WorkloadJson, ShowWorkload, subject->workload,
                          has_queues);
      });
}

}  // namespace allot::inspect
