// The report as a picture.
#include <algorithm>
#include <cmath>

#include "operator/simulate/report.h"

namespace allot {
namespace {

// The area inside the axes, in pixels.
constexpr double kPlotLeft = 64;
constexpr double kPlotRight = 700;
constexpr double kPlotTop = 20;
constexpr double kPlotBottom = 370;
constexpr std::string_view kPlotColours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7"};

struct PlotPoint {
  double demand = 0;
  double allocated = 0;
};

std::vector<PlotPoint> MeanCurve(const PolicyRuns& result) {
  std::size_t length = result.runs.front().curve.size();
  for (const ReplayOutcome& run : result.runs) length = std::min(length, run.curve.size());
  std::vector<PlotPoint> points;
  points.reserve(length + 1);
  for (std::size_t i = 0; i < length; ++i) {
    points.push_back(
        {static_cast<double>(i), result.Mean([i](const ReplayOutcome& run) { return run.curve[i]; })});
  }
  points.push_back(
      {result.Mean(&ReplayOutcome::demand_percent), result.Mean(&ReplayOutcome::allocated_percent)});
  return points;
}

// Both axes start at `from` percent. Demand ends at `to`, and allocation at 100.
struct PlotFrame {
  int from = 90;
  int to = 100;

  void Include(std::span<const PlotPoint> curve) {
    const auto behind =
        std::ranges::find_if(curve, [](PlotPoint point) { return point.demand - point.allocated > 1; });
    const double parting = (behind == curve.end() ? curve.back() : *behind).allocated;
    from = std::clamp(static_cast<int>(parting - 5) / 10 * 10, 0, from);
    to = std::max(to, static_cast<int>(std::ceil(curve.back().demand / 10)) * 10);
  }
  [[nodiscard]] double X(double demand) const {
    return std::lerp(kPlotLeft, kPlotRight, (demand - from) / (to - from));
  }
  [[nodiscard]] double Y(double allocated) const {
    return std::lerp(kPlotBottom, kPlotTop, (allocated - from) / (100 - from));
  }
};

std::string SvgText(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.0f}' y='{:.0f}' text-anchor='{}'>{}</text>\n", x, y, anchor, text);
}

std::string SvgAxes(const PlotFrame& frame) {
  std::string svg;
  for (int demand = frame.from; demand <= frame.to; demand += 10 * (1 + (frame.to - frame.from) / 150)) {
    svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#ddd'/>\n", frame.X(demand), kPlotTop, kPlotBottom);
    svg += SvgText(frame.X(demand), kPlotBottom + 18, "middle", std::to_string(demand));
  }
  for (int allocated = frame.from; allocated <= 100; allocated += frame.from < 50 ? 10 : 5) {
    svg +=
        fmt::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>\n", kPlotLeft, frame.Y(allocated), kPlotRight);
    svg += SvgText(kPlotLeft - 8, frame.Y(allocated) + 4, "end", std::to_string(allocated));
  }
  svg += fmt::format("<path d='M{} {}L{:.1f} {}' stroke='#888' stroke-dasharray='4'/>\n", kPlotLeft,
                     kPlotBottom, frame.X(100), kPlotTop);
  svg += SvgText((kPlotLeft + kPlotRight) / 2, kPlotBottom + 40, "middle", "GPU demand, % of capacity");
  return svg + "<g transform='rotate(-90)'>" +
         SvgText(-(kPlotTop + kPlotBottom) / 2, 22, "middle", "GPU allocated, %") + "</g>\n";
}

std::string SvgCurve(const PlotFrame& frame, std::span<const PlotPoint> curve, std::string_view colour) {
  std::string points;
  for (const auto [demand, allocated] : curve) {
    if (demand < frame.from) continue;
    points += fmt::format("{:.1f},{:.1f} ", frame.X(demand), std::min(frame.Y(allocated), kPlotBottom));
  }
  return fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>\n", points, colour);
}

}  // namespace

std::string PlotAllocation(std::span<const PolicyRuns> results) {
  PlotFrame frame;
  for (const PolicyRuns& result : results) frame.Include(MeanCurve(result));
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='425' viewBox='0 0 720 425' "
      "font-family='sans-serif' font-size='13'>\n<title>GPU allocation against demand</title>\n"
      "<rect width='720' height='425' fill='white'/>\n" +
      SvgAxes(frame);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::vector<PlotPoint> curve = MeanCurve(results[i]);
    const std::string_view colour = kPlotColours[i % std::size(kPlotColours)];
    const double y = kPlotTop + 18 * static_cast<double>(i + 1);
    svg += SvgCurve(frame, curve, colour);
    svg += fmt::format("<path d='M{} {}h20' stroke='{}' stroke-width='3'/>\n", kPlotLeft + 12, y - 4, colour);
    svg += SvgText(kPlotLeft + 38, y, "start",
                   fmt::format("{} {:.2f}%", results[i].policy, curve.back().allocated));
  }
  return svg + "</svg>\n";
}

}  // namespace allot
