#include <CLI/CLI.hpp>

#include "operator/agent/agent_server.h"
#include "operator/agent/reserve.h"
#include "operator/base/log.h"
#include "operator/cli/commands.h"
#include "operator/codec/settings_file.h"
#include "operator/server/operator_server.h"

namespace allot {
namespace {

struct OperatorFlags {
  std::string kubeconfig;
  std::string context;
  std::string settings;
  std::vector<std::string> overrides;
  std::string report;
  std::string node;
};

Result<int> RunWith(const OperatorFlags& flags,
                    const std::function<Result<>(const Settings&, Connection)>& program) {
  const Result<Settings> settings = LoadSettings(flags.settings, flags.overrides);
  if (!settings) return Fail(settings);
  const std::map<std::string, log::Level> levels{{"debug", log::Level::kDebug},
                                                 {"info", log::Level::kInfo},
                                                 {"warning", log::Level::kWarning},
                                                 {"error", log::Level::kError}};
  log::Configure(levels.at(settings->log.level),
                 settings->log.format == "text" ? log::Format::kText : log::Format::kJson);
  return LoadConnection(flags.kubeconfig, flags.context)
      .and_then([&](Connection connection) { return program(*settings, std::move(connection)); })
      .map([] { return 0; });
}

}  // namespace

void AddOperatorCommands(Commands& commands) {
  const auto flags = std::make_shared<OperatorFlags>();
  const auto add = [&commands](const char* name, const char* about, Action action) {
    return commands.Add(name, about, std::move(action)).group("In the cluster");
  };
  CLI::App* run = add("run", "Run the operator: webhooks, extender and reconcilers",
                      [flags] { return RunWith(*flags, RunOperator); });
  CLI::App* agent = add("agent", "Measure what the pods of one node do with its GPUs", [flags] {
    return RunWith(*flags, [&flags](const Settings& settings, Connection connection) {
      return RunAgent(settings, flags->node, std::move(connection));
    });
  });
  agent->add_option("--node", flags->node, "The node that it runs on")->type_name("NODE")->required();
  for (CLI::App* command : {run, agent}) {
    command->add_option("--settings", flags->settings, "A YAML settings file")->type_name("FILE");
    AddRepeatable(*command, "--set", flags->overrides, "KEY=VALUE", "Override one setting");
  }

  CLI::App* reserve = add("reserve", "Hold one GPU and report its UUID, as a reservation pod", [flags] {
    return LoadConnection(flags->kubeconfig, flags->context).and_then(RunReservation).map([] { return 0; });
  });
  for (CLI::App* command : {run, agent, reserve}) {
    command->add_option("--kubeconfig", flags->kubeconfig, "Use this in place of the pod's service account")
        ->type_name("FILE");
    command->add_option("--context", flags->context, "The kubeconfig's context");
  }

  CLI::App* canary = add("canary", "Print the GPUs that this container sees, for doctor --canary", [flags] {
    RunCanary(flags->report);
    return 0;
  });
  canary->add_option("--report", flags->report, "Write that to this file too")->type_name("FILE");

  add("idle", "Do nothing, as an autoscaling placeholder", [] {
    RunIdle();
    return 0;
  });
}

}  // namespace allot
