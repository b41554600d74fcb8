// The inspection commands' names, flags and help.
#include <CLI/CLI.hpp>

#include "operator/cli/actions.h"
#include "operator/cli/commands.h"

namespace allot {
namespace {

using inspect::Options;

constexpr const char* kAlwaysAll = "Accepted for habit's sake: the whole cluster is always read";

void AddLiveFlags(CLI::App& command, inspect::SourceOptions& source) {
  AddClusterFlags(command, source.kubeconfig, source.context);
  command.add_option("--settings", source.settings_file, "Allot's settings, in place of its ConfigMap")
      ->type_name("FILE");
  AddRepeatable(command, "--set", source.overrides, "KEY=VALUE", "Change one setting");
}

void AddSourceFlags(CLI::App& command, inspect::SourceOptions& source) {
  AddRepeatable(command, "-f,--filename", source.files, "FILE",
                "Read saved objects, not a cluster; - is standard input")
      ->transform(WithoutEqualsSign);
  AddLiveFlags(command, source);
}

void AddOutputFlag(CLI::App& command, Options& options,
                   std::vector<std::string> formats = {"wide", "json", "yaml"}) {
  command.add_option("-o,--output", options.output, "Output format")
      ->check(CLI::IsMember(std::move(formats)))
      ->transform(WithoutEqualsSign);
}

void AddNamespaceFlag(CLI::App& command, Options& options, const char* about) {
  command.add_option("-n,--namespace", options.ns, about)
      ->type_name("NAMESPACE")
      ->transform(WithoutEqualsSign);
}

void AddReportFlags(CLI::App& command, Options& options, const char* about_all,
                    const char* about_namespace = nullptr) {
  AddSourceFlags(command, options.source);
  AddOutputFlag(command, options);
  if (about_namespace != nullptr) AddNamespaceFlag(command, options, about_namespace);
  command.add_flag("-A,--all-namespaces", options.all_namespaces, about_all);
}

void AddTableFlags(CLI::App& command, Options& options, const char* about_namespace) {
  AddNamespaceFlag(command, options, about_namespace);
  command.add_flag("-A,--all-namespaces", options.all_namespaces, "Every namespace that you may read");
  command.add_flag("--no-headers", options.no_headers, "Print only the table's rows");
}

// Those that `kubectl get` has.
void AddListFlags(CLI::App& command, Options& options, const char* about_namespace,
                  const char* about_selector) {
  AddOutputFlag(command, options, {"wide", "json", "yaml", "name"});
  AddTableFlags(command, options, about_namespace);
  command.add_option("-l,--selector", options.selector, about_selector)
      ->type_name("SELECTOR")
      ->transform(WithoutEqualsSign);
  command.add_flag("-w,--watch", options.watch, "Print it again whenever it changes");
}

void AddUsageFlags(CLI::App& command, Options& options) {
  AddLiveFlags(command, options.source);
  AddOutputFlag(command, options, {"csv", "json", "yaml"});
  AddTableFlags(command, options, "Only the time of this namespace");
  command.add_option("--since", options.since, "From the start of this day in UTC: a date, or a time ago")
      ->type_name("DAY")
      ->capture_default_str();
  command.add_option("--until", options.until, "Up to the start of this day; without it, up to now")
      ->type_name("DAY");
  command.add_option("--by", options.by, "What to add up by; several with commas. The default is queue")
      ->delimiter(',')
      ->check(CLI::IsMember({"queue", "namespace", "model"}));
}

void AddDoctorFlags(CLI::App& command, Options& options) {
  AddLiveFlags(command, options.source);
  AddOutputFlag(command, options);
  AddNamespaceFlag(command, options, "Where to try a pod, if not in default");
  CLI::Option* canary = command.add_flag("--canary", options.canary,
                                         "Also run a real sharing pod, and report the GPU that it sees");
  command.add_option("--canary-seconds", options.canary_seconds, "How long to wait for that pod")
      ->check(CLI::Range(1, 3600))
      ->capture_default_str()
      ->needs(canary);
}

}  // namespace

void AddInspectCommands(Commands& commands) {
  const auto options = std::make_shared<Options>();
  const auto add = [&](const char* name, const char* about, Result<int> (*run)(const Options&)) -> CLI::App& {
    return commands.AddTool(name, about, [options, run] { return run(*options); });
  };
  CLI::App& gpus = add("gpus", "Show who is on which GPU", inspect::RunGpus);
  gpus.add_option("node", options->names, "Only the GPUs of these nodes")->type_name("NODE");
  AddSourceFlags(gpus, options->source);
  AddListFlags(gpus, *options, "Only the GPUs that pods of this namespace use",
               "Only the GPUs of pods with these labels; or of nodes, if only they have such keys");

  CLI::App& top = add("top", "Show what each pod uses of its GPUs, beside what it booked", inspect::RunTop);
  top.add_option("pod", options->names, "Only these pods")->type_name("POD");
  AddLiveFlags(top, options->source);
  AddListFlags(top, *options, "Only the pods of this namespace", "Only the pods with these labels");
  AddUsageFlags(add("usage", "Add up booked GPU time, for chargeback", inspect::RunUsage), *options);

  CLI::App& why = add("why", "Say why a pod waits, and what would help", inspect::RunWhy);
  why.add_option("pod", options->names,
                 "NAME, NAMESPACE/NAME, or KIND/NAME as in deploy/chat; without it, all that wait are listed")
      ->type_name("POD")
      ->expected(0, 2);
  AddSourceFlags(why, options->source);
  AddListFlags(why, *options, "The namespace to look in", "List only the pods with these labels");

  CLI::App& queues = add("queues", "Show each queue's quota and use", inspect::RunQueues);
  queues.add_option("name", options->names, "Only these queues")->type_name("QUEUE");
  AddSourceFlags(queues, options->source);
  AddListFlags(queues, *options, "Your namespace, if you may not read the whole cluster",
               "Only the Queues with these labels");

  CLI::App& defrag = add("defrag", "Show the fewest moves that free whole GPUs", inspect::RunDefrag);
  AddReportFlags(defrag, *options, kAlwaysAll);
  defrag.add_flag("--apply", options->apply, "Have the operator make them; exit 1 if it refuses one");
  AddReportFlags(
      add("check", "Audit the books, or manifests with -f; exit 1 on a failure", inspect::RunCheck), *options,
      kAlwaysAll, "For manifests that name none");
  AddDoctorFlags(add("doctor", "Test the installation; exit 1 on a failure", inspect::RunDoctor), *options);
  AddSourceFlags(add("import", "Print KAI's and Volcano's queues as Allot's", inspect::RunImport),
                 options->source);

  CLI::App& dashboard =
      add("dashboard", "Serve a live map of GPUs, queues and pods on loopback", inspect::RunDashboard);
  AddSourceFlags(dashboard, options->source);
  dashboard.add_option("--port", options->port, "On 127.0.0.1; 0 for any free one")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
}

}  // namespace allot
