// Nodes with their GPUs and the shares on those.
import {block, byId, make, text, update} from "./dom.js";
import {abbreviate, counted, lastPart, memory, natural, number, percent, sum} from "./format.js";
import {linkTo, linkWith, route} from "./route.js";
import {GREY} from "./view.js";

/** @import {Gpu, Share} from "./api.js" */
/** @import {View} from "./view.js" */
/** @typedef {(pod: string) => string} Namer */

const DETAILED_NODES = 48;  // More are drawn as tiles.
const BROKEN = new Set(["overfull", "lost", "unhealthy"]);
const BAR_PX = 200;  // The narrowest that page.css makes a GPU's bar on a desktop.
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = "11px system-ui, sans-serif";

/** @param {Gpu} gpu */
export const wordsOf = (gpu) => [gpu.node, gpu.id, gpu.model, gpu.backend, gpu.health, gpu.usable ? "" : "unusable"];
/** @param {Gpu} gpu */
const toneOf = (gpu) => gpu.health === "ok" ? "" : BROKEN.has(gpu.health) ? "bad" : "warn";
/** @param {string} name @param {number} part */
const fitsIn = (name, part) => ruler.measureText(name).width + 8 <= part * BAR_PX;

/** @param {Share} share */
function shareTitle({pod, memoryMiB, share, enforced, usedMiB, utilization, queue}) {
  const booked = `${memoryMiB ? `${number(memoryMiB)} MiB, ` : ""}${percent(share)}, ${enforced ? "" : "not "}enforced`;
  const busy = utilization === undefined ? "" : `, busy ${percent(utilization)} of the time`;
  return [pod, booked, usedMiB !== undefined && `uses ${number(usedMiB)} MiB${busy}`, queue && `queue ${queue}`]
    .filter(Boolean).join("\n");
}

/**
 * How much of its share the pod uses, if that is measured.
 * @param {Share} share
 */
function usedMeter({usedMiB, memoryMiB}) {
  if (usedMiB === undefined || !memoryMiB) return "";
  return make("i", {className: usedMiB > memoryMiB ? "used over" : "used", style: {width: percent(Math.min(usedMiB / memoryMiB, 1))}});
}

/**
 * A name that does not fit on its share is written under the bar.
 * @param {Gpu} gpu @param {View} view @param {Namer} nameOf
 */
function gpuRow(gpu, view, nameOf) {
  // Pods that share a DRA claim each report all of it.
  const scale = Math.min(Math.min(gpu.share, 1) / sum(gpu.shares, (share) => share.share) || 0, 1);
  const segments = [];
  const captions = [];
  for (const share of gpu.shares) {
    const name = nameOf(share.pod);
    const part = share.share * scale;
    const dim = view.matches({...share, words: wordsOf(gpu)}) ? "" : " dim";
    const link = {key: share.pod, title: shareTitle(share), href: linkWith({why: share.pod})};
    segments.push(make("a", {
      ...link, ariaLabel: share.pod, className: `share${share.binding ? " binding" : ""}${dim}`,
      style: {width: `${part * 100}%`, background: view.colourOf(share.queue)},
    }, [name, percent(share.share)].find((label) => fitsIn(label, part)) ?? "", usedMeter(share)));
    if (fitsIn(name, part)) continue;
    captions.push(make("a", {...link, className: `caption${dim}`}, view.swatch(share.queue), name, text("faint", ` ${percent(share.share)}`)));
  }
  if (gpu.share > 0 && segments.length === 0) {
    segments.push(make("span", {className: "share", style: {width: percent(gpu.share), background: GREY}}, "claimed"));
  }
  const unnamed = gpu.id.startsWith(`${gpu.node}/`);
  const label = unnamed ? (gpu.share ? "whole" : "idle") : lastPart(gpu.id).replace(/^GPU-/, "").slice(0, 8);
  const room = gpu.memoryMiB ? memory(gpu.memoryMiB - gpu.bookedMiB) : percent(1 - gpu.share);
  const state = toneOf(gpu) ? gpu.health.replace(/^node-/, "") : gpu.share >= 1 ? "full" : `${room} free`;
  return make("div", {key: gpu.id, className: `gpu${gpu.usable ? "" : " unusable"}${gpu.id === route.gpu ? " chosen" : ""}`},
              make("span", {className: "id faint", title: `${gpu.id}\n${gpu.model}`}, label), block("bar", ...segments),
              text(`state ${toneOf(gpu) || "faint"}`, state), captions.length ? block("captions", ...captions) : "");
}

/** @param {Gpu[]} gpus Of one node. */
const nodeMark = ([{nodeState}]) => nodeState ? text("tag", nodeState) : "";

/** @param {string} name @param {Gpu[]} gpus @param {View} view @param {Namer} nameOf */
function nodeCard(name, gpus, view, nameOf) {
  const backends = new Set(gpus.map((gpu) => gpu.backend));
  if (backends.size > 1) backends.delete("plugin");
  const about = [...new Set(gpus.map((gpu) => gpu.model)), ...backends].filter(Boolean).join(" · ");
  return make("div", {key: name, className: "card node"},
              block("split", text("", make("a", {className: "name", href: linkTo({q: `=${name}`})}, name), " ", nodeMark(gpus)),
                    text("faint", about)),
              ...gpus.map((gpu) => gpuRow(gpu, view, nameOf)));
}

/** @param {string} name @param {string} label @param {Gpu[]} gpus @param {View} view */
function nodeTile(name, label, gpus, view) {
  /** @param {Gpu} gpu */
  const column = (gpu) => {
    let filled = 0;
    const stops = gpu.shares.map((share) =>
      `${view.colourOf(share.queue)} 0 ${Math.max(Math.min(filled += share.share, gpu.share) * 100, 6)}%`);
    const style = stops.length ? {backgroundImage: `linear-gradient(to top, ${stops.join()}, transparent 0 100%)`} : {};
    return make("i", {className: toneOf(gpu), style});
  };
  const title = `${name}: ${percent(sum(gpus, (gpu) => gpu.share) / gpus.length)} booked`;
  return make("a", {key: name, className: "card tile node", title, href: linkTo({q: `=${name}`})},
              block("", text("name", label), " ", nodeMark(gpus)), block("columns", ...gpus.map(column)));
}

/**
 * A pod goes without its namespace, unless another of those shown has the same name.
 * @param {Gpu[]} gpus @returns {Namer}
 */
function namerOf(gpus) {
  const names = [...new Set(gpus.flatMap((gpu) => gpu.shares.map((share) => share.pod)))].map(lastPart).sort();
  const repeated = new Set(names.filter((name, i) => name === names[i + 1]));
  return (pod) => repeated.has(lastPart(pod)) ? pod : lastPart(pod);
}

/** @param {Gpu[]} all @param {View} view */
export function drawNodes(all, view) {
  const shown = all.filter((gpu) => [{}, ...gpu.shares].some((share) => view.matches({...share, words: wordsOf(gpu)})));
  /** @type {Map<string, Gpu[]>} */
  const byNode = new Map();
  for (const gpu of shown) byNode.set(gpu.node, [...byNode.get(gpu.node) ?? [], gpu]);
  const nodes = [...byNode].sort(([a], [b]) => natural(a, b));
  const list = byId("nodes");
  let summary = `${number(shown.length)} on ${counted(nodes.length, "node")}`;
  list.classList.toggle("dense", nodes.length > DETAILED_NODES);
  if (nodes.length > DETAILED_NODES) {
    const {pattern, shorten} = abbreviate([...byNode.keys()]);
    update(list, nodes.map(([name, gpus]) => nodeTile(name, shorten(name), gpus, view)));
    summary += `${pattern && ` named ${pattern}`}; choose one to see its pods`;
  } else {
    const nameOf = namerOf(shown);
    update(list, nodes.length ? nodes.map(([name, gpus]) => nodeCard(name, gpus, view, nameOf))
                              : [text("faint", all.length ? "No GPU matches." : "No node offers a GPU.")]);
  }
  update(byId("shown"), [summary]);
}
