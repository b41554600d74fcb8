#include "operator/preview/proposal.h"

#include <algorithm>
#include <array>

#include "operator/base/documents.h"
#include "operator/base/json_value.h"
#include "operator/codec/settings_file.h"

namespace allot::inspect {
namespace {

constexpr const char* kSettingsKey = "settings.yaml";

bool ReadsAsSettings(std::span<const Document> documents) {
  if (documents.size() != 1) return false;
  const JsonDocument json(documents.front().json);
  return json.root().IsObject() && json.root().Size() > 0 &&
         std::ranges::none_of(std::array{"apiVersion", "kind", "metadata", "spec", "items"},
                              [&json](const char* field) { return static_cast<bool>(json[field]); });
}

}  // namespace

bool HoldsSettings(const SavedObjects::Object& object) {
  return object.kind == "ConfigMap" && object.json["metadata"]["name"].View() == "allot" &&
         object.json["data"][kSettingsKey];
}

Result<> Proposal::AddFile(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  const Result<std::string> text = ReadTextFile(path);
  if (!text) return Fail(text);
  const Result<std::vector<Document>> documents = ParseDocuments(*text);
  if (!documents || !ReadsAsSettings(*documents)) return manifests.AddText(*text, name);
  if (const Result<Settings> valid =
          ParseSettings(*text, name + " has no kind, so it is read as settings", {});
      !valid)
    return Fail(valid);
  settings.push_back(documents->front().json);
  return {};
}

Result<Settings> Proposal::SettingsFor(const SavedObjects& cluster, const SourceOptions& flags,
                                       const Settings* chosen) const {
  JsonView config_map = FindSettingsMap(cluster);
  bool changes = !settings.empty();
  for (const SavedObjects::Object* given : manifests.AllOf("v1 ConfigMap")) {
    if (!HoldsSettings(*given)) continue;
    const std::string_view text = given->json["data"][kSettingsKey].View();
    if (const Result<Settings> valid = ParseSettings(text, given->place + ": " + kSettingsKey, {}); !valid)
      return Fail(valid);
    config_map = given->json;
    changes = true;
  }
  if (changes && !flags.settings_file.empty())
    return Fail("both -f and --settings give settings; leave one out");
  if (!changes && chosen != nullptr) return *chosen;
  if (settings.empty()) return ChooseSettings(flags, config_map);

  const Result<std::vector<Document>> current = ParseDocuments(config_map["data"][kSettingsKey].View());
  if (!current) return ChooseSettings(flags, config_map);
  Json merged = current->empty() ? Json::object() : Json::parse(current->front().json);
  for (const std::string& change : settings) merged.merge_patch(Json::parse(change));
  return ParseSettings(Dump(merged), "the settings as they would be", flags.overrides);
}

}  // namespace allot::inspect
