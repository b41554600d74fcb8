// The flags and the output of `allot preview`.
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "operator/base/documents.h"
#include "operator/cli/commands.h"
#include "operator/explain/amount_text.h"
#include "operator/inspect/live_source.h"
#include "operator/preview/preview.h"

namespace allot::inspect {
namespace {

struct PreviewFlags {
  SourceOptions source;
  std::vector<std::string> files;
  std::vector<std::string> drained;
  std::vector<std::string> lost;
  std::string ns;
  std::string output;
};

std::string PreviewJson(const Preview& preview) {
  using Report = nlohmann::ordered_json;
  Report report{{"placed", Report::array()}, {"waiting", Report::array()}, {"evicted", Report::array()}};
  for (const Fate& fate : preview.placed)
    report["placed"].push_back({{"pod", fate.pod}, {"node", fate.node}});
  for (const Fate& fate : preview.waiting)
    report["waiting"].push_back({{"pod", fate.pod}, {"cause", fate.cause}});
  for (const Fate& fate : preview.evicted) report["evicted"].push_back(fate.pod);
  return report.dump(2, ' ', /*ensure_ascii=*/true, Report::error_handler_t::replace) + "\n";
}

// A run of pods with one detail has it once.
void ShowFates(const char* title, Tone tone, std::span<const Fate> fates, Screen& screen) {
  if (fates.empty()) return;
  screen.Line({{title, tone}});
  std::vector<Row> rows;
  const bool on_nodes = std::ranges::any_of(fates, [](const Fate& fate) { return !fate.node.empty(); });
  for (const Fate* last = nullptr; const Fate& fate : fates) {
    Row& row = rows.emplace_back(Row{{"  " + fate.pod + (fate.replacement ? " (replacement)" : "")}});
    if (on_nodes) row.push_back({fate.node.empty() ? "-" : fate.node});
    if (!fate.cause.empty()) row.push_back({fate.cause});
    row.push_back(last != nullptr && last->detail == fate.detail ? Cell{"the same", Tone::kFaint}
                                                                 : Cell{fate.detail});
    last = &fate;
  }
  screen.Table(rows);
  screen.Line();
}

std::string PreviewText(const Preview& preview) {
  Screen screen(/*wide=*/false);
  ShowFates("Would be evicted:", Tone::kBad, preview.evicted, screen);
  ShowFates("Would end:", Tone::kStrong, preview.ended, screen);
  ShowFates("Would run:", Tone::kGood, preview.placed, screen);
  ShowFates("Would wait:", Tone::kWarning, preview.waiting, screen);
  for (const std::string& note : preview.notes) screen.Line({{note}});
  screen.Line({{fmt::format("{} would start, {} would wait and {} would be evicted. Nothing was changed.",
                            Counted(std::ssize(preview.placed), "pod"), preview.waiting.size(),
                            preview.evicted.size()),
                Tone::kStrong}});
  return screen.text();
}

Result<Preview> MakePreview(const PreviewFlags& flags) {
  const SourceOptions& source = flags.source;
  if (flags.files.empty() && flags.drained.empty() && flags.lost.empty() && source.overrides.empty() &&
      source.settings_file.empty())
    return Fail("say what to preview: -f FILE, --drain NODE, --lose NODE or --set KEY=VALUE");
  if (std::ranges::count(flags.files, "-") + std::ranges::count(source.files, "-") > 1)
    return Fail("standard input can be read only once; give the others as files");
  EventLoop loop;
  std::unique_ptr<LiveSource> live;
  if (source.files.empty()) {
    Result<std::unique_ptr<LiveSource>> opened = LiveSource::Open(loop, source);
    if (!opened) return Fail(opened);
    live = *std::move(opened);
  }
  Proposal proposal(!flags.ns.empty() ? flags.ns : live ? live->default_namespace() : "default");
  proposal.has_flags = !source.overrides.empty() || !source.settings_file.empty();
  proposal.drained = flags.drained;
  proposal.lost = flags.lost;
  for (const std::string& path : flags.files) {
    if (const Result<> read = proposal.AddFile(path); !read) return Fail(read);
  }
  StoredCluster cluster;
  for (const std::string& path : source.files) {
    if (const Result<> read = cluster.objects.AddFile(path); !read) return Fail(read);
  }
  if (const Result<> listed =
          live ? loop.Await(ListCluster(live->api(), live->settings(), cluster)) : Result<>();
      !listed)
    return Fail(listed);
  const Result<Settings> settings =
      proposal.SettingsFor(cluster.objects, source, live ? &live->settings() : nullptr);
  if (!settings) return Fail(settings);
  return PreviewOf(proposal, std::move(cluster), *settings, loop);
}

Result<int> RunPreview(const PreviewFlags& flags) {
  const Result<Preview> preview = MakePreview(flags);
  if (!preview) return Fail(preview);
  if (flags.output != "json" && flags.output != "yaml") {
    fmt::print("{}", PreviewText(*preview));
    return 0;
  }
  const std::string json = PreviewJson(*preview);
  fmt::print("{}", flags.output == "json" ? json : JsonToYaml(json));
  for (const std::string& note : preview->notes) fmt::print(stderr, "{}\n", Printable(note));
  return 0;
}

}  // namespace
}  // namespace allot::inspect

namespace allot {

void AddPreviewCommand(Commands& commands) {
  const auto flags = std::make_shared<inspect::PreviewFlags>();
  CLI::App& command =
      commands.AddTool("preview", "Say what would run, wait or be evicted after a change; change nothing",
                       [flags] { return inspect::RunPreview(*flags); });
  AddRepeatable(command, "-f,--filename", flags->files, "FILE",
                "Workloads, Queues or settings to suppose applied; - is standard input")
      ->transform(WithoutEqualsSign);
  AddRepeatable(command, "--drain", flags->drained, "NODE", "Suppose this node drained");
  AddRepeatable(command, "--lose", flags->lost, "NODE",
                "Suppose this node gone, whatever disruption budgets say");
  AddRepeatable(command, "--set", flags->source.overrides, "KEY=VALUE", "Suppose one setting changed");
  command
      .add_option("--settings", flags->source.settings_file,
                  "Suppose these settings, in place of the ConfigMap")
      ->type_name("FILE");
  AddRepeatable(command, "--snapshot", flags->source.files, "FILE", "Read saved objects, not a cluster");
  command.add_option("-n,--namespace", flags->ns, "For manifests that name none")
      ->type_name("NAMESPACE")
      ->transform(WithoutEqualsSign);
  command.add_option("-o,--output", flags->output, "Output format")
      ->check(CLI::IsMember({"text", "json", "yaml"}))
      ->transform(WithoutEqualsSign);
  AddClusterFlags(command, flags->source.kubeconfig, flags->source.context);
}

}  // namespace allot
