#pragma once

#include <span>
#include <string>
#include <vector>

namespace allot::inspect {

struct FlagSyntax {
  std::vector<std::string> names;  // With their dashes.
  bool takes_value = false;
  bool takes_file = false;
  std::vector<std::string> choices;
};

struct CommandSyntax {
  std::string name;
  std::string about;
  std::vector<FlagSyntax> flags;
  std::vector<std::string> words;  // The choices for its argument.
};

// A script that completes `allot` and `kubectl-allot`. The shell is "bash", "zsh" or "fish".
[[nodiscard]] std::string CompletionScript(std::string_view shell, std::span<const CommandSyntax> commands);

}  // namespace allot::inspect
