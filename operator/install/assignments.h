#pragma once

#include <string_view>

#include "operator/base/result.h"
#include "operator/install/json.h"

namespace allot::install {

enum class Typing { kInferred, kAllText };

// Carries out the argument of one --set, or with kAllText of one --set-string, in Helm's notation:
//   a.b=1,c=true    list={x,y}    list[0].key=v    map.a\.b=v    a=null
// It also takes what `allot run --set` does: a setting without "settings.", and a list without braces.
[[nodiscard]] Result<> Assign(std::string_view assignments, Typing typing, Json& values);

}  // namespace allot::install
