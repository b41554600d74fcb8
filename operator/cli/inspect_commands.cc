// The inspection commands' names, flags and help.
#include <CLI/CLI.hpp>

#include "operator/cli/actions.h"
#include "operator/cli/commands.h"

namespace allot {
namespace {

using inspect::Options;

constexpr const char* kAlwaysAll = "Accepted for habit's sake: the whole cluster is always read";

// kubectl takes -o=json as it does -o json.
std::string WithoutEqualsSign(const std::string& value) {
  return value.starts_with('=') ? value.substr(1) : value;
}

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

void AddOutputFlag(CLI::App& command, Options& options, const char* third_format = "wide") {
  command.add_option("-o,--output", options.output, "Output format")
      ->check(CLI::IsMember(std::vector<std::string>{third_format, "json", "yaml"}))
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

void AddTopFlags(CLI::App& command, Options& options) {
  AddLiveFlags(command, options.source);
  AddOutputFlag(command, options);
  AddNamespaceFlag(command, options, "Only the pods of this namespace");
  command.add_flag("-A,--all-namespaces", options.all_namespaces, "Every pod, which is the default");
}

void AddUsageFlags(CLI::App& command, Options& options) {
  AddLiveFlags(command, options.source);
  AddOutputFlag(command, options, "csv");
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
  AddReportFlags(gpus, *options, "Every GPU, which is the default",
                 "Only the GPUs that pods of this namespace use");

  AddTopFlags(add("top", "Show what each pod uses of its GPUs, beside what it booked", inspect::RunTop),
              *options);
  AddUsageFlags(add("usage", "Add up booked GPU time, for chargeback", inspect::RunUsage), *options);

  CLI::App& why = add("why", "Say why a pod waits, and what would help", inspect::RunWhy);
  why.add_option("pod", options->pod, "NAME, pod/NAME or NAMESPACE/NAME")->type_name("POD")->required();
  AddReportFlags(why, *options, "Look for the pod in every namespace", "The pod's namespace");

  AddReportFlags(add("queues", "Show each queue's quota and use", inspect::RunQueues), *options, kAlwaysAll);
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
