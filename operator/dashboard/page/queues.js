// The queues, with the rows of `allot queues`.
import {block, byId, make, row, table, text, update} from "./dom.js";
import {amount, number, percent} from "./format.js";
import {linkTo, route} from "./route.js";

/** @import {Queue} from "./api.js" */
/** @import {View} from "./view.js" */

/** @param {Queue} queue @param {string} resource */
function resourceRow(queue, resource) {
  const cells = [queue.used, queue.quota, queue.limit, queue.borrowed, queue.fairShare].map(({[resource]: quantity}) =>
    quantity === undefined ? "-" : resource.startsWith("gpu") ? amount(Number(quantity), 3) : quantity);
  return row(resource, [resource, ...cells]);
}

/** @param {Queue} queue @param {number} scale @param {View} view */
function queueBlock(queue, scale, view) {
  /** @param {string | undefined} gpus */
  const share = (gpus) => percent(Number(gpus) / scale);
  const bar = block("bar", make("span", {style: {width: share(queue.used.gpu), background: view.colourOf(queue.name)}}),
                    queue.quota.gpu ? make("span", {className: "quota", style: {left: share(queue.quota.gpu)}}) : "");
  const resources = new Set(["gpu", ...Object.keys({...queue.quota, ...queue.limit}).sort()]);
  const q = `queue=${queue.name}`;
  const name = make("a", {className: "name", href: linkTo({q}), style: {paddingLeft: `${queue.depth * 12}px`}}, queue.name);
  return make("div", {key: queue.name, className: `queue${route.q === q ? " chosen" : ""}`},
              block("split", name, text("faint", queue.pending ? `${number(queue.pending)} pending` : "")), bar,
              table(["", "used", "quota", "limit", "borrowed", "fair share"], [...resources].map((resource) => resourceRow(queue, resource))),
              block("warn", queue.message ?? ""));
}

/** @param {Queue[]} queues @param {View} view */
export function drawQueues(queues, view) {
  const scale = 1.04 * Math.max(1, ...queues.flatMap((queue) => [queue.used.gpu, queue.quota.gpu ?? 0]).map(Number));
  update(byId("queues"), queues.length ? queues.map((queue) => queueBlock(queue, scale, view)) : [text("faint", "There are no queues.")]);
}
