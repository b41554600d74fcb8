#pragma once

#include "operator/install/template_functions.h"
#include "operator/install/template_syntax.h"

namespace allot::install {

// Renders Helm templates. Unlike Go's, its maps are values: `set` and `merge` change the variable that they
// are given, and no other that was assigned from it.
class Templates {
 public:
  // `surroundings` has "lookup", and methods by their last two names, such as "Files.Get".
  explicit Templates(Functions surroundings) : surroundings_(std::move(surroundings)) {}

  // What the text defines can then be included by every template.
  [[nodiscard]] Result<> Add(const std::string& name, std::string_view text);
  // An error starts with the file and the line.
  [[nodiscard]] Result<std::string> Render(const std::string& name, const Json& dot) const;

 private:
  class Run;

  const Functions surroundings_;
  std::map<std::string, syntax::Block> blocks_;
};

}  // namespace allot::install
