// The top of the page: what `allot check` finds, and the totals.
import {byId, make, text, update} from "./dom.js";
import {memory, number, percent, sum} from "./format.js";
import {linkTo} from "./route.js";
import {firstOf} from "./view.js";

/** @import {Finding, Overview} from "./api.js" */

const LISTED = 3;

/** @param {Finding[]} findings The worst first. */
export function drawFindings(findings) {
  update(byId("findings"), firstOf("findings", findings, LISTED, ({reason, node, gpu, message, breaksPromise}) =>
    make("a", {key: `${reason} ${node} ${gpu}`, className: breaksPromise ? "bad" : "warn", href: linkTo({q: `=${node}`, gpu})},
         message)).flat());
}

/** @param {string} figure @param {string} label @param {string} [q] The filter that shows what is counted. */
const total = (figure, label, q) =>
  make(q ? "a" : "div", {key: label, className: "card", ...q && {href: linkTo({q})}}, make("b", {}, figure), text("faint", label));

/** @param {Overview} overview */
export function drawTotals({gpus, waiting}) {
  const open = gpus.filter((gpu) => gpu.health === "ok");
  const unusable = gpus.filter((gpu) => !gpu.usable);
  const shares = gpus.flatMap((gpu) => gpu.shares);
  const measured = shares.filter((share) => share.usedMiB !== undefined && share.memoryMiB);
  const inUse = sum(measured, (share) => share.usedMiB ?? 0) / sum(measured, (share) => share.memoryMiB);
  update(byId("totals"), [
    total(number(gpus.length), "GPUs"),
    total(percent(sum(gpus, (gpu) => Math.min(gpu.share, 1)) / gpus.length || 0), "booked"),
    ...measured.length ? [total(percent(inUse), "of measured shares in use")] : [],
    total(memory(sum(open, (gpu) => gpu.memoryMiB - gpu.bookedMiB)), "free GPU memory"),
    total(number(open.filter((gpu) => gpu.share === 0).length), "idle GPUs"),
    ...unusable.length ? [total(number(unusable.length), "unusable GPUs", "=unusable")] : [],
    total(number(new Set(shares.map((share) => share.pod)).size), "pods on GPUs"),
    total(number(waiting.length), "pods waiting"),
  ]);
}
