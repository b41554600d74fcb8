#include <algorithm>
#include <cctype>

#include "operator/base/document_formats.h"
#include "operator/base/json.h"

namespace allot {
namespace {

// Errs on the side of quotes: dates and times, for one, are not strings to every reader.
bool ReadsBackAsString(std::string_view text) {
  const auto alnum = [](unsigned char c) { return std::isalnum(c) != 0; };
  if (text.empty() || !(alnum(text.front()) || text.front() == '/')) return false;
  const std::string_view inner = std::isdigit(text.front()) != 0 ? "./" : "./-_:=@+ ";
  return std::ranges::all_of(text,
                             [&](char c) { return alnum(c) || inner.find(c) != std::string_view::npos; }) &&
         !text.ends_with(' ') && !text.ends_with(':') && text.find(": ") == std::string_view::npos &&
         !internal::YamlLiteral(text);
}

std::string YamlString(std::string_view text) {
  return ReadsBackAsString(text) ? std::string(text) : JsonString(text);
}

// The first line continues the current one; the others are indented.
void AppendYaml(JsonView value, std::size_t indent, std::string& yaml) {
  if (value.Size() == 0) {
    yaml += (value.IsString() ? YamlString(value.View()) : value.Dump()) + "\n";
    return;
  }
  auto start = [&, first = true]() mutable { yaml.append(std::exchange(first, false) ? 0 : indent, ' '); };
  for (const JsonView item : value.Items()) {
    start();
    AppendYaml(item, indent + 2, yaml += "- ");
  }
  for (const auto& [key, member] : value.Fields()) {
    start();
    const std::size_t inner = member.IsArray() ? indent : indent + 2;
    yaml += YamlString(key) + (member.Size() == 0 ? ": " : ":\n" + std::string(inner, ' '));
    AppendYaml(member, inner, yaml);
  }
}

}  // namespace

std::string JsonToYaml(std::string_view json) {
  std::string yaml;
  AppendYaml(JsonDocument(json).root(), 0, yaml);
  return yaml;
}

}  // namespace allot
