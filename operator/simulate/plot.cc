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
  double x = 0;
  double allocated = 0;
};

struct PlotLine {
  std::string label;
  std::vector<PlotPoint> points;
};

struct PlotAxis {
  double from = 0;
  double to = 100;
  double step = 10;

  [[nodiscard]] double PartAt(double value) const { return (value - from) / (to - from); }
};

struct Plot {
  std::string_view title;
  std::string_view x_label;
  PlotAxis x;
  PlotAxis y;
  bool diagonal = false;
  std::vector<PlotLine> lines;

  [[nodiscard]] double X(double value) const { return std::lerp(kPlotLeft, kPlotRight, x.PartAt(value)); }
  [[nodiscard]] double Y(double value) const { return std::lerp(kPlotBottom, kPlotTop, y.PartAt(value)); }
};

// Each point of a curve is `step` beyond the one before.
template <typename Outcome>
std::vector<PlotPoint> MeanCurve(const RunsOf<Outcome>& result, double step) {
  std::size_t length = result.runs.front().curve.size();
  for (const Outcome& run : result.runs) length = std::min(length, run.curve.size());
  std::vector<PlotPoint> points;
  points.reserve(length + 1);
  for (std::size_t i = 0; i < length; ++i)
    points.push_back(
        {step * static_cast<double>(i), result.Mean([i](const Outcome& run) { return run.curve[i]; })});
  return points;
}

std::string SvgText(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.0f}' y='{:.0f}' text-anchor='{}'>{}</text>\n", x, y, anchor, text);
}

std::vector<double> TicksOf(const PlotAxis& axis) {
  std::vector<double> ticks;
  for (int i = 0; axis.from + i * axis.step <= axis.to; ++i) ticks.push_back(axis.from + i * axis.step);
  return ticks;
}

std::string SvgAxes(const Plot& plot) {
  std::string svg;
  for (const double tick : TicksOf(plot.x)) {
    svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#ddd'/>\n", plot.X(tick), kPlotTop, kPlotBottom);
    svg += SvgText(plot.X(tick), kPlotBottom + 18, "middle", fmt::format("{:g}", tick));
  }
  for (const double tick : TicksOf(plot.y)) {
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>\n", kPlotLeft, plot.Y(tick), kPlotRight);
    svg += SvgText(kPlotLeft - 8, plot.Y(tick) + 4, "end", fmt::format("{:g}", tick));
  }
  if (plot.diagonal) {
    svg += fmt::format("<path d='M{} {}L{:.1f} {}' stroke='#888' stroke-dasharray='4'/>\n", kPlotLeft,
                       kPlotBottom, plot.X(100), kPlotTop);
  }
  svg += SvgText((kPlotLeft + kPlotRight) / 2, kPlotBottom + 40, "middle", plot.x_label);
  return svg + "<g transform='rotate(-90)'>" +
         SvgText(-(kPlotTop + kPlotBottom) / 2, 22, "middle", "GPU allocated, %") + "</g>\n";
}

std::string SvgCurve(const Plot& plot, std::span<const PlotPoint> curve, std::string_view colour) {
  std::string points;
  for (const auto [x, allocated] : curve) {
    if (x >= plot.x.from)
      points += fmt::format("{:.1f},{:.1f} ", plot.X(x), std::min(plot.Y(allocated), kPlotBottom));
  }
  return fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>\n", points, colour);
}

std::string Svg(const Plot& plot) {
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='425' viewBox='0 0 720 425' "
      "font-family='sans-serif' font-size='13'>\n<title>{}</title>\n"
      "<rect width='720' height='425' fill='white'/>\n{}",
      plot.title, SvgAxes(plot));
  for (std::size_t i = 0; i < plot.lines.size(); ++i) {
    const std::string_view colour = kPlotColours[i % std::size(kPlotColours)];
    const double y = kPlotTop + 18 * static_cast<double>(i + 1);
    svg += SvgCurve(plot, plot.lines[i].points, colour);
    svg += fmt::format("<path d='M{} {}h20' stroke='{}' stroke-width='3'/>\n", kPlotLeft + 12, y - 4, colour);
    svg += SvgText(kPlotLeft + 38, y, "start", plot.lines[i].label);
  }
  return svg + "</svg>\n";
}

}  // namespace

std::string PlotAllocation(std::span<const PolicyRuns> results) {
  Plot plot{
      .title = "GPU allocation against demand", .x_label = "GPU demand, % of capacity", .diagonal = true};
  int from = 90;
  int to = 100;
  for (const PolicyRuns& result : results) {
    std::vector<PlotPoint> curve = MeanCurve(result, 1);
    curve.push_back(
        {result.Mean(&ReplayOutcome::demand_percent), result.Mean(&ReplayOutcome::allocated_percent)});
    const auto behind =
        std::ranges::find_if(curve, [](PlotPoint point) { return point.x - point.allocated > 1; });
    const double parting = (behind == curve.end() ? curve.back() : *behind).allocated;
    from = std::clamp(static_cast<int>(parting - 5) / 10 * 10, 0, from);
    to = std::max(to, static_cast<int>(std::ceil(curve.back().x / 10)) * 10);
    plot.lines.push_back(
        {fmt::format("{} {:.2f}%", result.policy, curve.back().allocated), std::move(curve)});
  }
  plot.x = {1.0 * from, 1.0 * to, 10 * (1 + std::floor((to - from) / 150.0))};
  plot.y = {1.0 * from, 100, from < 50 ? 10.0 : 5.0};
  return Svg(plot);
}

std::string PlotAllocation(std::span<const TimedRuns> results) {
  const TimedOutcome& first = results.front().runs.front();
  const double power = std::pow(10, std::floor(std::log10(first.days / 3)));
  Plot plot{.title = "GPU allocation over time",
            .x_label = "Days from the first arrival",
            .x = {0, first.days, first.days / power > 12 ? 2 * power : power}};
  for (const TimedRuns& result : results) {
    plot.lines.push_back({fmt::format("{}: {:.1f}% while pods wait", result.policy,
                                      result.Mean(&TimedOutcome::allocated_percent)),
                          MeanCurve(result, first.days / static_cast<double>(first.curve.size()))});
  }
  return Svg(plot);
}

}  // namespace allot
