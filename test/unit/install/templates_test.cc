// What the chart does not show of its evaluator. test/e2e/install compares the chart's own output with
// Helm's.

#include "operator/install/templates.h"

#include <gmock/gmock.h>

namespace allot::install {
namespace {

std::string RenderedOrError(std::string_view text) {
  const Json dot = Json::parse(R"({"map": {"b": 2, "a": 1}, "list": ["x", "y"], "zero": 0})");
  const auto outputs = RenderTemplates({{"t", text}}, dot, {});
  return outputs ? outputs->at("t") : outputs.error();
}

TEST(TemplatesTest, FollowsGosRules) {
  const std::pair<std::string, std::string> cases[] = {
      {"a \n{{- 1 -}}\n b {{/* }} */}} c", "a1b  c"},
      {"{{ range $key, $value := .map }}{{ $key }}={{ $value }};{{ end }}", "a=1;b=2;"},
      {"{{ range $i, $item := .list }}{{ $i }}{{ . }}{{ $.zero }}{{ end }}", "0x01y0"},
      {"{{ range .absent }}some{{ else }}none{{ end }}", "none"},
      {"{{ if .zero }}a{{ else }}b{{ end }}!", "b!"},
      {"{{ with .zero }}a{{ else }}{{ .map.a }}{{ end }}", "1"},
      {"{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ end }}{{ $x }}{{ if true }}{{ $x = 3 }}{{ end }}{{ $x }}",
       "13"},
      {"{{ and .zero .absent.field }}{{ or 5 .absent.field }}", "05"},
      {R"({{ "a\"}}" | printf "%s%v" 1 }})", R"(1a"}})"},
  };
  for (const auto& [text, output] : cases) EXPECT_EQ(RenderedOrError(text), output) << text;
}

TEST(TemplatesTest, SaysWhereAndWhyItCannot) {
  const std::pair<std::string, std::string> cases[] = {
      {"\n{{ if false }}{{ genCA 1 }}{{ end }}", "t:2: allot install does not know the function genCA"},
      {"{{ .Files.Glob 1 }}", "t:1: allot install does not know the method Files.Glob"},
      {"{{ define \"d\" }}\n{{ .a.b }}{{ end }}\n{{ include \"d\" . }}", "t:2: null has no field b"},
      {"{{ .list }}", "t:1: a list or a map cannot be printed as it is"},
      {"{{ $y }}", "t:1: $y is not declared"},
      {"{{ if true }}", "t:1: expected {{ end }}"},
      {"{{ if .zero }}{{ else if .list }}{{ end }}", "t:1: expected }}"},
      {"{{ end }}", "t:1: unexpected end"},
      {"{{ (list 1 }}", "t:1: expected )"},
  };
  for (const auto& [text, error] : cases) EXPECT_EQ(RenderedOrError(text), error) << text;
}

}  // namespace
}  // namespace allot::install
