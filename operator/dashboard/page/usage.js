// The plot of use by queue: what `allot usage` says of each day.
import {loadUsage} from "./api.js";
import {block, byId, make, text, update} from "./dom.js";
import {amount, messageOf, number, sum} from "./format.js";
import {linkTo} from "./route.js";

/** @import {Day} from "./api.js" */
/** @import {View} from "./view.js" */

const REFRESH_MS = 30_000;
const PLOTTED_QUEUES = 8;  // The smaller ones are drawn as one.
const REST = "all others";  // No queue's name has a space.
const period = /** @type {HTMLSelectElement} */ (byId("period"));

/** @type {Day[] | string} Or why there are none. */
let days = "Loading…";

/** @param {number} seconds */
const hours = (seconds) => amount(seconds / 3600, 1);

/**
 * The next round number.
 * @param {number} value Above zero.
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * Each queue's seconds on each day, the largest queue first.
 * @param {Day[]} days @returns {[string, number[]][]}
 */
function seriesOf(days) {
  /** @type {Map<string, number[]>} */
  const byQueue = new Map();
  for (const [i, {usage}] of days.entries()) {
    for (const {name, gpuSeconds} of usage) {
      const seconds = byQueue.get(name) ?? days.map(() => 0);
      seconds[i] = gpuSeconds;
      byQueue.set(name, seconds);
    }
  }
  const series = [...byQueue].sort(([, a], [, b]) => sum(b, Number) - sum(a, Number));
  if (series.length <= PLOTTED_QUEUES) return series;
  const rest = series.splice(PLOTTED_QUEUES - 1);
  return [...series, [REST, days.map((_, i) => sum(rest, ([, seconds]) => seconds[i]))]];
}

/** @param {Day[]} days @param {View} view */
function plot(days, view) {
  const series = seriesOf(days).filter(([, seconds]) => seconds.some(Boolean));
  if (series.length === 0) return [text("faint", "No GPU time was booked in this period.")];
  const top = roundUp(Math.max(...days.map((_, i) => sum(series, ([, seconds]) => seconds[i]))) / 3600) * 3600;
  const dates = days.map((day) => day.from.slice(0, 10));
  const columns = dates.map((date, i) => {
    const parts = series.filter(([, seconds]) => seconds[i] > 0);
    const title = [date, ...parts.map(([name, seconds]) => `${name}: ${hours(seconds[i])} GPU-hours`)].join("\n");
    return make("div", {key: date, className: "day", title}, ...parts.map(([name, seconds]) =>
      make("i", {style: {height: `${seconds[i] / top * 100}%`, background: view.colourOf(name)}})));
  });
  const legend = series.map(([name, seconds]) =>
    make(view.lineages.has(name) ? "a" : "span", {key: name, className: "caption", href: linkTo({q: `queue=${name}`})},
         view.swatch(name), name, text("faint", ` ${hours(sum(seconds, Number))}`)));
  const until = days.findLast((day) => day.until > day.from)?.until.slice(0, 16).replace("T", " ") ?? "";
  return [block("plot", block("scale faint", ...[top, top / 2, 0].map((mark) => text("", hours(mark)))), block("days", ...columns),
                block("dates split faint", text("", dates[0]), text("", `${number(days.length)} days, counted until ${until}`))),
          block("captions", ...legend)];
}

/** @param {View} view */
export function drawUsage(view) {
  update(byId("usage"), typeof days === "string" ? [text("faint", days)] : plot(days, view));
}

/** @param {() => void} redraw */
export function followUsage(redraw) {
  async function refresh() {
    const asked = period.value;
    const reply = await loadUsage(asked).then(({days}) => days, (error) => `GPU time cannot be read: ${messageOf(error)}`);
    if (asked !== period.value) return;
    days = reply;
    redraw();
  }
  period.addEventListener("change", refresh);
  setInterval(() => document.hidden || refresh(), REFRESH_MS);
  addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
}
