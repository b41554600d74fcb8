#pragma once

#include <map>
#include <string>
#include <string_view>

#include "operator/base/result.h"
#include "operator/install/template_functions.h"

namespace allot::install {

// The text of each file, by its name.
using Templates = std::map<std::string_view, std::string_view>;

// Renders Helm templates, each of which can include what any defines. `surroundings` has "lookup", and
// methods by their last two names, such as "Files.Get". An error starts with the file and the line. Unlike
// Go's, maps are values: `set` and `merge` change the variable that they are given, and no other that was
// assigned from it.
[[nodiscard]] Result<std::map<std::string, std::string>> RenderTemplates(const Templates& templates,
                                                                         const Json& dot,
                                                                         const Functions& surroundings);

}  // namespace allot::install
