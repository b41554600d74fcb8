#include "operator/cli/file_check.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "operator/base/text.h"
#include "operator/cli/text_reports.h"
#include "operator/explain/amount_text.h"
#include "operator/explain/gpu_list.h"
#include "operator/explain/snapshot.h"
#include "operator/inspect/json_reports.h"

namespace allot::inspect {
namespace {

// As kubectl reads a folder: not its subfolders.
Result<std::set<std::string>> FilesAt(const std::string& path) {
  std::error_code error;
  if (path == "-" || !std::filesystem::is_directory(path, error)) return std::set{path};
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string extension = entry.path().extension();
    if (extension == ".yaml" || extension == ".yml" || extension == ".json") files.insert(entry.path());
  }
  if (error) return Fail("{}: {}", path, error.message());
  if (files.empty()) return Fail("{} is a folder with no .yaml, .yml or .json file", path);
  return files;
}

std::string_view NameOfKind(ManifestRemark::Kind kind) {
  return kind == ManifestRemark::Kind::kRefusal ? "refusal"
         : kind == ManifestRemark::Kind::kSlip  ? "slip"
                                                : "caveat";
}

}  // namespace

bool FileCheck::ok() const {
  return manifests.failures() == 0 && std::ranges::none_of(findings, &Finding::breaks_promise);
}

Result<FileCheck> CheckFiles(const SourceOptions& options, const std::string& ns) {
  SavedObjects saved(ns);
  for (const std::string& path : options.files) {
    const Result<std::set<std::string>> files = FilesAt(path);
    if (!files) return Fail(files);
    for (const std::string& file : *files) {
      if (const Result<> added = saved.AddFile(file); !added) return Fail(added);
    }
  }
  const Result<Settings> settings = ChooseSettings(options, FindSettingsMap(saved));
  if (!settings) return Fail(settings);
  FileCheck check{.manifests = CheckManifests(saved, *settings)};
  if (!IsSavedCluster(saved)) return check;

  Result<Objects> objects = DecodeObjects(saved, *settings);
  if (!objects) return Fail(objects);
  if (objects->nodes.empty()) {
    const std::string name = Join(options.files, ", ");
    return Fail("there is no Node in {}; save a snapshot with: kubectl get nodes,pods -A -o yaml",
                name == "-" ? "standard input" : name);
  }
  const Snapshot snapshot(*std::move(objects), *settings,
                          std::chrono::time_point_cast<WallTime::duration>(std::chrono::system_clock::now()));
  check.gpus = ListGpus(snapshot.cluster).size();
  check.findings = Audit(snapshot.cluster);
  return check;
}

std::string FileCheckJson(const FileCheck& check) {
  auto report = nlohmann::ordered_json::parse(FindingsJson(check.findings));
  report["ok"] = check.ok();
  report["manifests"] = check.manifests.checked;
  report["remarks"] = nlohmann::ordered_json::array();
  for (const auto& [place, object, remark] : check.manifests.entries) {
    report["remarks"].push_back({{"kind", NameOfKind(remark.kind)},
                                 {"place", place},
                                 {"object", object},
                                 {"template", remark.path},
                                 {"message", remark.message}});
  }
  return report.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::ordered_json::error_handler_t::replace);
}

void ShowFileCheck(const FileCheck& check, Screen& screen) {
  if (check.gpus) ShowFindings(check.findings, *check.gpus, screen);
  if (check.gpus && check.manifests.checked == 0) return;
  for (const auto& [place, object, remark] : check.manifests.entries) {
    const bool fails = remark.kind != ManifestRemark::Kind::kCaveat;
    screen.Line({fails ? Cell{"FAIL  ", Tone::kBad} : Cell{"warn  ", Tone::kWarning},
                 {fmt::format("{}: {}", place, object)}});
    screen.Line({{"      " + remark.Text()}});
  }
  const std::int64_t failures = check.manifests.failures();
  screen.Line(
      {{fmt::format("Checked {}: ", Counted(check.manifests.checked, "manifest"))},
       failures == 0 ? Cell{"no slip.", Tone::kGood} : Cell{Counted(failures, "slip") + ".", Tone::kBad}});
}

}  // namespace allot::inspect
