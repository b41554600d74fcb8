#include "operator/install/chart.h"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "operator/base/documents.h"
#include "operator/base/embedded.h"
#include "operator/base/text.h"
#include "operator/codec/settings_file.h"
#include "operator/install/pattern.h"
#include "operator/install/templates.h"

namespace allot::install {
namespace {

// Major and minor, from "v1.34.3-gke.1" or ">=1.32.0-0". Zeros if there are none.
std::pair<std::int64_t, std::int64_t> MinorVersion(const std::string& text) {
  const std::string found = FindPattern("[0-9]+\\.[0-9]+", text.substr(0, 64)).value_or("0.0");
  const std::vector<std::string_view> parts = Split(found, '.');
  return {ParseInt(parts[0]).value_or(0), ParseInt(parts[1]).value_or(0)};
}

Result<> CheckVersion(const std::string& version) {
  const Json chart = Json::parse(ParseDocuments(ChartFiles().at("Chart.yaml")).value().front().json);
  const auto oldest = MinorVersion(chart.at("kubeVersion"));
  if (MinorVersion(version) >= oldest) return {};
  return Fail("the cluster's version is {}; Allot needs {}.{} or later", Quote(version), oldest.first,
              oldest.second);
}

template <typename T>
T OrThrow(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  return *std::move(result);
}

Functions Surroundings(const Target& target) {
  return {{"Files.Get", [](const Arguments& a) { return ChartFiles().at(StringOf(a.at(0))); }},
          {"APIVersions.Has", [&target](const Arguments& a) { return OrThrow(target.serves(a.at(0))); }},
          {"lookup", [&target](const Arguments& a) {
             const Json found = OrThrow(target.lookup({a.at(0), a.at(1), a.at(2), a.at(3)}));
             return found.is_null() ? Json::object() : found;
           }}};
}

Json TopLevel(const Json& values, const Target& target) {
  return {{"Values", values},
          {"Release", {{"Name", kReleaseName}, {"Namespace", "default"}}},
          {"Capabilities", {{"KubeVersion", {{"Version", target.version}}}}}};
}

std::size_t RankOf(const Manifest& manifest) {
  const ObjectId id = ObjectId::Of(manifest.object);
  const auto same = [&id](const Kind& kind) {
    return kind.api_version == id.api_version && kind.name == id.kind;
  };
  return std::ranges::find_if(kKinds, same) - kKinds.begin();
}

Result<> AddManifests(const std::string& stream, std::vector<Manifest>& manifests) {
  std::vector<std::string> texts(1);
  for (const std::string_view line : Split(stream, '\n')) {
    if (line == "---") {
      texts.emplace_back();
    } else if (!line.empty()) {
      texts.back().append(line).append("\n");
    }
  }
  for (const std::string& text : texts) {
    const Result<std::vector<Document>> documents = ParseDocuments(text);
    if (!documents) return Fail("these values do not make valid YAML: {}", documents.error());
    for (const Document& document : *documents) manifests.push_back({Json::parse(document.json), text});
  }
  return {};
}

Result<> CheckManifests(const std::vector<Manifest>& manifests) {
  std::set<ObjectId> seen;
  for (const Manifest& manifest : manifests) {
    const ObjectId id = ObjectId::Of(manifest.object);
    if (RankOf(manifest) == kKinds.size())
      return Fail("allot install does not know the kind of {}", id.Text());
    if (id.name.empty())
      return Fail("these values leave a {} without a name that YAML reads as text", id.kind);
    if (!seen.insert(id).second) return Fail("these values give two uses to the {}", id.Text());
    const Json& settings = Dig(manifest.object, "data", "settings.yaml");
    if (const Result<Settings> parsed = ParseSettings(StringOf(settings), "settings", {}); !parsed)
      return Fail("the operator would refuse its {}", parsed.error());
  }
  return {};
}

}  // namespace

Result<Release> RenderChart(const Json& values, const Target& target) {
  if (const Result<> supported = CheckVersion(target.version); !supported) return Fail(supported);
  Templates templates(ChartFiles());
  std::erase_if(templates, [](const auto& file) { return !file.first.starts_with("templates/"); });
  const auto rendered = RenderTemplates(templates, TopLevel(values, target), Surroundings(target));
  if (!rendered) return Fail(rendered);

  Release release;
  for (const auto& [name, text] : *rendered) {
    if (name == "templates/NOTES.txt") {
      release.notes = text;
    } else if (const Result<> added = AddManifests(text, release.manifests); !added) {
      return Fail("{}: {}", name, added.error());
    }
  }
  std::ranges::sort(release.manifests, {}, [](const Manifest& manifest) {
    return std::pair(RankOf(manifest), ObjectId::Of(manifest.object));
  });
  return CheckManifests(release.manifests).map([&release] { return std::move(release); });
}

}  // namespace allot::install
