// The pods that wait, and all those that the filter matches.
import {block, byId, make, row, table, text, update} from "./dom.js";
import {amount, memory, natural, number} from "./format.js";
import {wordsOf} from "./nodes.js";
import {linkTo, linkWith} from "./route.js";
import {firstOf} from "./view.js";

/** @import {Answer, Overview} from "./api.js" */
/** @import {View} from "./view.js" */
/** @typedef {{pod: string, queue?: string, node?: string, state: string, gpus: number, mib: number, matches: boolean}} Listed */

const LISTED = 100;

/** @param {string} pod */
const podLink = (pod) => make("a", {className: "name", href: linkWith({why: pod})}, pod);
/** @param {Answer} pod @param {View} view */
const waiterMatches = (pod, view) => view.matches({...pod, words: [pod.cause, "waiting"]});

/** @param {Answer[]} waiting @param {View} view */
export function drawWaiting(waiting, view) {
  const pods = waiting.filter((pod) => waiterMatches(pod, view));
  const rows = firstOf("waiting", pods, LISTED, ({pod, cause, answer}) =>
    make("div", {key: pod, className: "pod"},
         block("split", podLink(pod), make("a", {className: "tag", href: linkWith({why: pod})}, cause || "Why?")),
         block("faint", answer)));
  update(byId("waiting"), pods.length ? rows.flat() : [text("faint", waiting.length ? "None matches." : "No pod is waiting.")]);
}

/** @param {Overview} overview @param {View} view */
function matchingPods({gpus, waiting, withoutGpus}, view) {
  /** @type {Map<string, Listed>} */
  const pods = new Map();
  for (const pod of waiting) pods.set(pod.pod, {...pod, state: pod.cause || "Waiting", gpus: 0, mib: 0, matches: waiterMatches(pod, view)});
  for (const pod of withoutGpus) pods.set(pod.pod, {...pod, state: "Bound", gpus: 0, mib: 0, matches: view.matches({...pod, words: [pod.node]})});
  for (const gpu of gpus) {
    for (const share of gpu.shares) {
      const known = pods.get(share.pod) ?? {gpus: 0, mib: 0, matches: false};
      pods.set(share.pod, {
        pod: share.pod, queue: share.queue, node: gpu.node, state: share.binding ? "Binding" : "Bound",
        gpus: known.gpus + share.share, mib: known.mib + share.memoryMiB,
        matches: known.matches || view.matches({...share, words: wordsOf(gpu)}),
      });
    }
  }
  return [...pods.values()].filter((pod) => pod.matches).sort((a, b) => b.gpus - a.gpus || natural(a.pod, b.pod));
}

/** @param {Overview} overview @param {View} view */
export function drawPods(overview, view) {
  byId("pods-section").hidden = view.terms.length === 0;
  const pods = view.terms.length ? matchingPods(overview, view) : [];
  const [rows, more] = firstOf("pods", pods, LISTED, ({pod, queue, node, state, gpus, mib}) =>
    row(pod, [podLink(pod), queue ? text("", view.swatch(queue), queue) : "-", state,
              node ? make("a", {href: linkTo({q: `=${node}`})}, node) : "-", gpus ? amount(gpus, 3) : "-", mib ? memory(mib) : "-"]));
  update(byId("pod-count"), [number(pods.length)]);
  update(byId("pods"), pods.length ? [table(["pod", "queue", "state", "node", "GPUs", "memory"], rows), ...more]
                                   : [text("faint", "No pod matches.")]);
}
