#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace allot {

// Whether these are whole flags of that command, so that the next word is not the value of one.
[[nodiscard]] inline bool AreWholeFlags(const CLI::App& command, std::span<const std::string> words) {
  bool value_is_next = false;
  for (const std::string& word : words) {
    if (std::exchange(value_is_next, false)) continue;
    if (!word.starts_with('-')) return false;
    const CLI::Option* flag = command.get_option_no_throw(word);
    value_is_next = flag != nullptr && flag->get_items_expected_max() > 0;
  }
  return !value_is_next;
}

// As with kubectl, flags may come before the subcommand: "-n gpus why x" becomes "why -n gpus x".
[[nodiscard]] inline std::vector<std::string> WithSubcommandFirst(const CLI::App& app,
                                                                  std::vector<std::string> words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    for (const CLI::App* command : app.get_subcommands({})) {
      if (command->get_name() != *word || !AreWholeFlags(*command, {words.begin(), word})) continue;
      std::rotate(words.begin(), word, word + 1);
      return words;
    }
  }
  return words;
}

}  // namespace allot
