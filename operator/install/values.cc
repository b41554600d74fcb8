#include "operator/install/values.h"

#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/install/assignments.h"
#include "operator/install/chart_files.h"
#include "operator/install/pattern.h"
#include "operator/install/schema.h"

namespace allot::install {
namespace {

// Unlike a merge patch, this keeps nulls.
void Overlay(Json& values, const Json& top) {
  if (!values.is_object() || !top.is_object()) {
    values = top;
    return;
  }
  for (const auto& [key, value] : top.items()) Overlay(values[key], value);
}

void ForgetRetractions(Json& values, const Schema& schema) {
  for (auto entry = values.begin(); entry != values.end();) {
    const Schema member = schema.Member(entry.key());
    const bool fixed = schema.Declares(entry.key()) && !member.free_form();
    if (fixed && entry->is_object()) ForgetRetractions(*entry, member);
    entry = fixed && (entry->is_null() || *entry == Json::object()) ? values.erase(entry) : std::next(entry);
  }
}

Result<> AssignEach(const std::vector<std::string>& arguments, Typing typing, Json& values) {
  for (const std::string& argument : arguments) {
    if (const Result<> assigned = Assign(argument, typing, values); !assigned) {
      return Fail("{} {}: {}", typing == Typing::kAllText ? "--set-string" : "--set", Quote(argument),
                  assigned.error());
    }
  }
  return {};
}

// The API server takes any text for an image, and only a kubelet would object.
Result<> CheckImage(const Json& image) {
  if (!image.is_string() || FindPattern("^[A-Za-z0-9][-A-Za-z0-9._/:@]*$", image)) return {};
  return Fail("image is {}: it must be like registry.example.com/allot:0.1.0", Quote(StringOf(image)));
}

}  // namespace

Result<Json> ParseValues(std::string_view text) {
  const Result<std::vector<Document>> documents = ParseDocuments(text);
  if (!documents) return Fail(documents);
  if (documents->empty()) return Json::object();
  if (documents->size() > 1)
    return Fail("line {}: a second document begins; values go in one", (*documents)[1].line);
  Json values = Json::parse(documents->front().json, nullptr, false);
  if (!values.is_object())
    return Fail("line {}: values are written as \"key: value\"", documents->front().line);
  return values;
}

Result<Json> ReadValues(const ValueFlags& flags) {
  Json values = Json::object();
  for (const std::string& path : flags.files) {
    const Result<std::string> text = ReadTextFile(path);
    if (!text) return Fail(text);
    const Result<Json> file = ParseValues(*text);
    if (!file) return Fail("{}: {}", path, file.error());
    Overlay(values, *file);
  }
  return AssignEach(flags.assignments, Typing::kInferred, values)
      .and_then([&] { return AssignEach(flags.text_assignments, Typing::kAllText, values); })
      .and_then([&] {
        if (flags.image) values["image"] = RepairUtf8(*flags.image);
        return Schema::OfChart().Check(values);
      })
      .and_then([&] { return CheckImage(Dig(values, "image")); })
      .map([&] { return values; });
}

Json ChooseValues(const Json& given, Json earlier) {
  Overlay(earlier, given);
  ForgetRetractions(earlier, Schema::OfChart());
  return earlier;
}

Json WithDefaults(const Json& chosen) {
  Json values = ParseValues(ChartFiles().at("values.yaml")).value();
  values.merge_patch(chosen);
  return values;
}

}  // namespace allot::install
