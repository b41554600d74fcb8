// Completes command lines from CLI11's own description of the commands.
#include <CLI/CLI.hpp>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "operator/base/embedded.h"
#include "operator/base/log.h"
#include "operator/base/process.h"
#include "operator/base/text.h"
#include "operator/cli/commands.h"
#include "operator/cli/flag_order.h"
#include "operator/explain/explain.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/api.h"
#include "operator/runtime/kube/connection.h"

namespace allot {
namespace {

// The values on the command line so far, by each flag's long name.
using GivenFlags = std::map<std::string, std::string>;
// Nothing stands for files.
using Candidates = std::optional<std::vector<std::string>>;

// One short try: someone is waiting at a prompt.
Task<ApiResponse> ListMetadata(Api& api, std::string path) {
  co_return co_await api.CallOnce(
      {.path = std::move(path),
       .accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
       .timeout = 2s});
}

// None if the server cannot be read.
std::vector<std::string> NamesInCluster(GivenFlags& given, const Resource& resource, bool namespaced) {
  const Result<Connection> connection = LoadConnection(given["--kubeconfig"], given["--context"]);
  if (!connection || given.contains("--filename")) return {};
  EventLoop loop;
  const auto transport = Connect(loop, *connection);
  if (!transport) return {};
  Api api(loop, **transport);
  const std::string& ns = given.try_emplace("--namespace", connection->default_namespace).first->second;
  const JsonDocument list(loop.Await(ListMetadata(api, resource.Path(namespaced ? ns : ""))).body);
  std::vector<std::string> names;
  for (const JsonView item : list["items"].Items()) names.push_back(ReadMeta(item).name);
  return names;
}

// As pod/NAME or NAMESPACE/NAME, if that is how it has been begun.
std::vector<std::string> PodNames(GivenFlags& given, const std::string& typed) {
  const std::size_t slash = typed.find('/');
  if (slash == std::string::npos) return NamesInCluster(given, kPods, true);
  const std::string prefix = typed.substr(0, slash);
  if (!inspect::MeansPod(prefix)) given["--namespace"] = prefix;
  std::vector<std::string> names = NamesInCluster(given, kPods, true);
  for (std::string& name : names) name = KeyOf(prefix, name);
  return names;
}

// Goes by the type's name in the help, which for a set has its members: "TEXT:{a,b}".
Candidates ValuesOf(const CLI::Option& option, GivenFlags& given, const std::string& typed) {
  if (std::string& file = given["--kubeconfig"]; file.starts_with("~/")) file.replace(0, 1, GetEnv("HOME"));
  const std::string type = option.get_type_name();
  if (type == "FILE") return std::nullopt;
  if (type == "POD") return PodNames(given, typed);
  if (type == "NAMESPACE") return NamesInCluster(given, {"v1", "namespaces"}, false);
  if (type == "NODE") return NamesInCluster(given, kNodes, false);
  if (type == "QUEUE") return NamesInCluster(given, {"allot.gpu/v1alpha1", "queues"}, false);
  if (type == "CONTEXT") return ContextNames(given["--kubeconfig"]);
  const std::size_t open = type.find('{');
  return SplitList(open == std::string::npos ? "" : type.substr(open + 1, type.find('}') - open - 1));
}

Candidates CandidatesAfter(const CLI::App& command, std::span<const std::string> words,
                           const std::string& typed) {
  GivenFlags given;
  const CLI::Option* open = nullptr;  // Its value comes next.
  bool has_argument = false;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const CLI::Option* flag = command.get_option_no_throw(word.substr(0, equals));
    if (open != nullptr) {
      given[std::exchange(open, nullptr)->get_name()] = word;
    } else if (flag == nullptr || !word.starts_with('-')) {
      has_argument = true;
    } else if (equals != std::string::npos) {
      given[flag->get_name()] = word.substr(equals + 1);
    } else if (flag->get_items_expected_max() > 0) {
      open = flag;
    }
  }
  if (open != nullptr) return ValuesOf(*open, given, typed);
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional() && !has_argument && !typed.starts_with('-'))
      return ValuesOf(*option, given, typed);
    for (const std::string& name : option->get_snames()) names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

}  // namespace

std::string Complete(const CLI::App& app, std::vector<std::string> words) {
  log::Configure(log::Level::kOff, log::Format::kText);
  std::string typed = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  if (const std::size_t equals = typed.find('='); typed.starts_with('-') && equals != std::string::npos) {
    words.push_back(typed.substr(0, equals));
    typed.erase(0, equals + 1);
  }

  words = WithSubcommandFirst(app, std::move(words));

  Candidates candidates = std::vector<std::string>();
  for (const CLI::App* command : app.get_subcommands({})) {
    if (AreWholeFlags(*command, words)) {
      candidates->push_back(command->get_name());
    } else if (words.front() == command->get_name()) {
      candidates = CandidatesAfter(*command, std::span(words).subspan(1), typed);
    }
  }
  if (!candidates) return ":0\n";
  std::string lines;
  for (const std::string& candidate : *candidates) {
    if (candidate.starts_with(typed)) lines += candidate + "\n";
  }
  return lines + ":4\n";
}

void AddCompletionCommand(Commands& commands) {
  const auto shell = std::make_shared<std::string>();
  CLI::App& command = commands.Add("completion", "Print a completion script for bash, zsh or fish", [shell] {
    fmt::print("{}", CompletionFiles().at("allot." + *shell));
    return 0;
  });
  command.footer(
      "bash: source <(allot completion bash)\nzsh:  source <(allot completion zsh), after compinit\nfish: "
      "allot completion fish | source");
  command.add_option("shell", *shell)->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
}

}  // namespace allot
