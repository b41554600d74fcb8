#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/cli/actions.h"
#include "operator/cli/terminal.h"
#include "operator/explain/snapshot.h"
#include "operator/inspect/live_source.h"

// What the inspection commands share: their source, and their ways of printing.
namespace allot::inspect {

// One command's source, and the loop that it runs on.
class Inspection {
 public:
  explicit Inspection(const Options& options) : options_(options.source) {}

  Result<> Read(Wanted wanted) {
    if (!options_.files.empty())
      return ReadFiles(options_, wanted).map([this](SavedCluster saved) { saved_ = std::move(saved); });
    return Connect().and_then([&] { return live_->List(wanted); });
  }

  Result<> Connect() {
    if (live_) return {};
    return LiveSource::Open(loop_, options_).map([this](auto opened) { live_ = std::move(opened); });
  }

  Result<std::unique_ptr<Snapshot>> Look() {
    return Read(Wanted::kEverything).map([this] { return TakeSnapshot(); });
  }

  // The rest need a Read or a Look to have succeeded.
  [[nodiscard]] std::unique_ptr<Snapshot> TakeSnapshot() const {
    return std::make_unique<Snapshot>(objects(), live_ ? live_->settings() : saved_.settings,
                                      loop_.WallNow());
  }
  [[nodiscard]] Objects objects() const { return live_ ? live_->Current() : saved_.objects; }
  [[nodiscard]] const std::string& name() const { return live_ ? live_->server() : saved_.name; }
  // Null for files.
  [[nodiscard]] LiveSource* live() const { return live_.get(); }
  [[nodiscard]] EventLoop& loop() { return loop_; }

 private:
  const SourceOptions& options_;
  EventLoop loop_;
  std::unique_ptr<LiveSource> live_;
  SavedCluster saved_;
};

inline void Remark(std::string_view text) { fmt::print(stderr, "{}\n", Printable(text)); }

inline void WriteOut(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

[[nodiscard]] inline std::string PrintableYaml(std::string_view json) {
  const std::string yaml = JsonToYaml(json);
  std::string safe;
  for (const std::string_view line : Split(Trim(yaml), '\n')) safe += Printable(line) + "\n";
  return safe;
}

// In the form that -o chose. `context` is what `show` takes between the report and the screen.
[[nodiscard]] std::string Render(const Options& options, const auto& report, auto json, auto show,
                                 auto... context) {
  if (options.output == "json") return json(report) + "\n";
  if (options.output == "yaml") return PrintableYaml(json(report));
  Screen screen(options.output == "wide", options.no_headers);
  show(report, context..., screen);
  return screen.text();
}

void Present(const Options& options, const auto& report, auto json, auto show, auto... context) {
  WriteOut(Render(options, report, json, show, context...));
}

}  // namespace allot::inspect
