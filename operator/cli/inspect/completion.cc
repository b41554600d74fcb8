#include "operator/cli/inspect/completion.h"

#include <fmt/core.h>

#include "operator/model/text.h"

namespace allot::inspect {
namespace {

// Means the same in all three shells.
std::string ShellQuote(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('"'"')" : std::string(1, c);
  return quoted + "'";
}

// How bash or zsh is told what to offer.
struct Offers {
  std::string_view words;  // A format string.
  std::string_view files;
};

// The arms of a case statement on "<command>:<previous word>".
std::string CaseArms(std::span<const CommandSyntax> commands, const Offers& offers) {
  std::string arms;
  const auto offer = [&offers](const std::vector<std::string>& words) {
    return fmt::format(fmt::runtime(offers.words), Join(words, " "));
  };
  std::vector<std::string> names;
  for (const CommandSyntax& command : commands) {
    names.push_back(command.name);
    std::vector<std::string> words = command.words;
    for (const FlagSyntax& flag : command.flags) {
      words.insert(words.end(), flag.names.begin(), flag.names.end());
      if (!flag.takes_value) continue;
      const std::string action = flag.takes_file        ? std::string(offers.files)
                                 : flag.choices.empty() ? ":"
                                                        : offer(flag.choices);
      arms += fmt::format("    {0}:{1}) {2} ;;\n", command.name, Join(flag.names, "|" + command.name + ":"),
                          action);
    }
    arms += fmt::format("    {}:*) {} ;;\n", command.name, offer(words));
  }
  return arms + fmt::format("    :*) {} ;;\n", offer(names));
}

std::string BashScript(std::span<const CommandSyntax> commands) {
  return fmt::format(
      R"(_allot() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} chosen=
  ((COMP_CWORD > 1)) && chosen=${{COMP_WORDS[1]}}
  COMPREPLY=()
  case $chosen:${{COMP_WORDS[COMP_CWORD - 1]}} in
{}  esac
}}
complete -F _allot allot kubectl-allot
)",
      CaseArms(commands, {R"(COMPREPLY=($(compgen -W '{}' -- "$word")))", "compopt -o default"}));
}

std::string ZshScript(std::span<const CommandSyntax> commands) {
  return fmt::format(R"(#compdef allot kubectl-allot
_allot() {{
  local chosen=
  ((CURRENT > 2)) && chosen=$words[2]
  case ${{chosen}}:$words[CURRENT-1] in
{}  esac
}}
if [[ $funcstack[1] == _allot ]]; then _allot; else compdef _allot allot kubectl-allot; fi
)",
                     CaseArms(commands, {"compadd -- {}", "_files"}));
}

std::string FishScript(std::span<const CommandSyntax> commands) {
  std::string script = "complete -c allot -f\ncomplete -c kubectl-allot -w allot\n";
  for (const CommandSyntax& command : commands) {
    script += fmt::format("complete -c allot -n __fish_use_subcommand -a {} -d {}\n", command.name,
                          ShellQuote(command.about));
    const std::string within =
        fmt::format("complete -c allot -n '__fish_seen_subcommand_from {}'", command.name);
    if (!command.words.empty()) script += fmt::format("{} -a '{}'\n", within, Join(command.words, " "));
    for (const FlagSyntax& flag : command.flags) {
      script += within;
      for (const std::string& name : flag.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (flag.takes_value)
        script += flag.takes_file ? " -r -F" : fmt::format(" -x -a '{}'", Join(flag.choices, " "));
      script += "\n";
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(std::string_view shell, std::span<const CommandSyntax> commands) {
  return shell == "bash" ? BashScript(commands) : shell == "zsh" ? ZshScript(commands) : FishScript(commands);
}

}  // namespace allot::inspect
