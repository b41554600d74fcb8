#pragma once

#include <string_view>

// The dashboard's three files. They load nothing from elsewhere, and put data into the page as text only.
namespace allot::inspect {

extern const std::string_view kPageHtml;
extern const std::string_view kPageCss;
extern const std::string_view kPageScript;

}  // namespace allot::inspect
