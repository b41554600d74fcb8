#include "operator/cli/why_reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "operator/cli/text_reports.h"
#include "operator/explain/amount_text.h"

namespace allot::inspect {

bool SaysItWaits(const Explanation& explanation) {
  const std::string& cause = explanation.cause;
  return cause != "Running" && cause != "Starting" && cause != "Finished" && cause != "Deleting";
}

void ShowWaiting(std::span<const Explanation> pods, Screen& screen) {
  if (pods.empty()) return screen.Line({{"No pod is waiting."}});
  std::vector<Row> rows(1);
  for (const char* title : {"POD", "QUEUE", "CAUSE", "ANSWER"}) rows[0].push_back({title, Tone::kStrong});
  if (screen.wide()) rows[0].push_back({"WHAT WOULD HELP", Tone::kStrong});
  for (const Explanation& pod : pods) {
    rows.push_back(
        {{pod.pod}, {pod.queue.empty() ? "-" : pod.queue}, {pod.cause, Tone::kWarning}, {pod.answer}});
    if (screen.wide()) rows.back().push_back({pod.remedies.empty() ? "-" : pod.remedies.front()});
  }
  screen.Table(rows);
}

void ShowWorkload(std::span<const Explanation> pods, const std::string& workload, bool has_queues,
                  Screen& screen) {
  std::map<std::string, int> counts;
  std::vector<const Explanation*> examples;
  for (const Explanation& pod : pods) {
    if (++counts[pod.cause] == 1 && SaysItWaits(pod)) examples.push_back(&pod);
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [cause, count] : counts) parts.push_back(fmt::format("{} {}", count, cause));
  const auto waiting = std::ranges::count_if(pods, SaysItWaits);
  screen.Line({{fmt::format("{}: {} of {} {} ({}).", workload, waiting, Counted(std::ssize(pods), "pod"),
                            waiting == 1 ? "waits" : "wait", Join(parts, ", "))}});
  for (const Explanation* example : examples) {
    screen.Line();
    ShowExplanation(*example, has_queues, screen);
  }
}

}  // namespace allot::inspect
