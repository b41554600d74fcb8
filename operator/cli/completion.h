#pragma once

#include <span>
#include <string>
#include <vector>

namespace allot::inspect {

// What a flag's value, or a command's argument, may be.
struct ValueSyntax {
  std::string type;  // As in the help: FILE, POD, NAMESPACE and CONTEXT are looked up.
  std::vector<std::string> choices;
};

struct FlagSyntax {
  std::vector<std::string> names;  // With their dashes, the long one last.
  bool takes_value = false;
  ValueSyntax value;
};

struct CommandSyntax {
  std::string name;
  std::vector<FlagSyntax> flags;
  ValueSyntax argument;
};

// What the last of the words, or the value in --flag=value, could become, as kubectl expects it from a
// plugin: one candidate a line, and then
// ":0" if the shell should offer files, or else ":4".
[[nodiscard]] std::string Complete(std::span<const CommandSyntax> commands, std::vector<std::string> words);

// A script that has `allot __complete` do that. The shell is "bash", "zsh" or "fish".
[[nodiscard]] std::string_view CompletionScript(std::string_view shell);

}  // namespace allot::inspect
