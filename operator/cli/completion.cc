#include "operator/cli/completion.h"

#include <algorithm>
#include <map>

#include "operator/base/process.h"
#include "operator/cli/completion_files.h"
#include "operator/codec/reads.h"
#include "operator/explain/explain.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/api.h"
#include "operator/runtime/kube/connection.h"

namespace allot::inspect {
namespace {

// The values on the command line so far, by each flag's long name.
using GivenFlags = std::map<std::string, std::string>;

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
  if (!MeansPod(prefix)) given["--namespace"] = prefix;
  std::vector<std::string> names = NamesInCluster(given, kPods, true);
  for (std::string& name : names) name = KeyOf(prefix, name);
  return names;
}

std::vector<std::string> ValuesOf(const ValueSyntax& value, GivenFlags& given, const std::string& typed) {
  if (std::string& file = given["--kubeconfig"]; file.starts_with("~/")) file.replace(0, 1, GetEnv("HOME"));
  if (value.type == "POD") return PodNames(given, typed);
  if (value.type == "NAMESPACE") return NamesInCluster(given, {"v1", "namespaces"}, false);
  return value.type == "CONTEXT" ? ContextNames(given["--kubeconfig"]) : value.choices;
}

const FlagSyntax* FindFlag(const CommandSyntax& command, std::string_view name) {
  const auto found = std::ranges::find_if(
      command.flags, [name](const FlagSyntax& flag) { return std::ranges::count(flag.names, name) > 0; });
  return found == command.flags.end() ? nullptr : &*found;
}

// Nothing stands for files.
std::optional<std::vector<std::string>> CandidatesAfter(const CommandSyntax& command,
                                                        std::span<const std::string> words,
                                                        const std::string& typed) {
  GivenFlags given;
  const FlagSyntax* open = nullptr;  // Its value comes next.
  bool has_argument = false;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (open != nullptr) {
      given[std::exchange(open, nullptr)->names.back()] = word;
    } else if (const FlagSyntax* flag = FindFlag(command, word.substr(0, equals)); flag == nullptr) {
      has_argument = true;
    } else if (equals != std::string::npos) {
      given[flag->names.back()] = word.substr(equals + 1);
    } else if (flag->takes_value) {
      open = flag;
    }
  }
  if (open != nullptr || (!typed.starts_with('-') && !has_argument && !command.argument.type.empty())) {
    const ValueSyntax& value = open != nullptr ? open->value : command.argument;
    return value.type.find("FILE") != std::string::npos ? std::nullopt
                                                        : std::optional(ValuesOf(value, given, typed));
  }
  std::vector<std::string> names;
  for (const FlagSyntax& flag : command.flags)
    names.insert(names.end(), flag.names.begin(), flag.names.end());
  return names;
}

}  // namespace

std::string Complete(std::span<const CommandSyntax> commands, std::vector<std::string> words) {
  std::string typed = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  if (const std::size_t equals = typed.find('='); typed.starts_with('-') && equals != std::string::npos) {
    words.push_back(typed.substr(0, equals));
    typed.erase(0, equals + 1);
  }

  std::optional candidates = std::vector<std::string>();
  for (const CommandSyntax& command : commands) {
    if (words.empty()) {
      candidates->push_back(command.name);
    } else if (words.front() == command.name) {
      candidates = CandidatesAfter(command, std::span(words).subspan(1), typed);
    }
  }
  if (!candidates) return ":0\n";
  std::string lines;
  for (const std::string& candidate : *candidates) {
    if (candidate.starts_with(typed)) lines += candidate + "\n";
  }
  return lines + ":4\n";
}

std::string_view CompletionScript(std::string_view shell) {
  return CompletionFiles().at(fmt::format("allot.{}", shell));
}

}  // namespace allot::inspect
