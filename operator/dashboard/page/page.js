"use strict";

/**
 * The replies of api/overview and api/why, as operator/inspect/json_reports.cc writes them.
 * @typedef {{pod: string, share: number, memoryMiB: number, queue?: string, binding?: boolean,
 *            enforced: boolean, usedMiB?: number, utilization?: number}} Share
 * @typedef {{node: string, id: string, model: string, backend: string, health: string,
 *            share: number, memoryMiB: number, bookedMiB: number, shares: Share[]}} Gpu
 * @typedef {{gpu?: string}} Amounts
 * @typedef {{name: string, parent: string, depth: number, used: Amounts, quota: Amounts, limit: Amounts,
 *            message?: string}} Queue
 * @typedef {{pod: string, queue: string, cause: string, answer: string}} Answer
 * @typedef {{reason: string, nodes: string[], closest: string}} Refusal
 * @typedef {Answer & {request: string, refusals: Refusal[], notes: string[], remedies: string[]}} Explanation
 * @typedef {{source: string, live: boolean, trouble: string, gpus: Gpu[], queues: Queue[], waiting: Answer[],
 *            findings: {message: string, breaksPromise: boolean}[]}} Overview
 */
/** @typedef {(fields: (string | undefined)[]) => boolean} Matcher */
/** @typedef {(className: string, ...children: (Node | string)[]) => HTMLElement} Wrapper */

const POLL_MS = 2000;
const DETAILED_NODES = 48;  // More are drawn as tiles.
const LISTED = 100;
const COLOURS = ["#3d6fe0", "#0e8f80", "#b8611a", "#8a55d6", "#c4457e", "#58881f", "#1f84b0", "#937414"];
const BROKEN = new Set(["overfull", "lost", "unhealthy"]);

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const filterBox = /** @type {HTMLInputElement} */ (byId("filter"));
const whyDialog = /** @type {HTMLDialogElement} */ (byId("why"));

/** @param {number} value */
const number = (value, digits = 2) => value.toLocaleString("en", {maximumFractionDigits: digits});
/** @param {number} part */
const percent = (part) => `${(part * 100).toLocaleString("en", {maximumSignificantDigits: 3})}%`;
/** @param {number} mib */
const memory = (mib) => mib >= 1 << 20 ? `${number(mib / (1 << 20), 1)} TiB`
                      : mib >= 1024 ? `${number(mib / 1024, 1)} GiB` : `${mib} MiB`;
/** @type {<T>(items: T[], amount: (item: T) => number) => number} */
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
/** @param {Gpu} gpu */
const toneOf = (gpu) => gpu.health === "ok" ? "" : BROKEN.has(gpu.health) ? "bad" : "warn";
/** @param {string} path */
const lastPart = (path) => path.slice(path.lastIndexOf("/") + 1);
/** @param {unknown} error */
const messageOf = (error) => error instanceof Error ? error.message : String(error);
const natural = new Intl.Collator("en", {numeric: true}).compare;

/** @type {Overview | null} */
let state = null;
/** @type {Map<string, Element>} By what they show, so that a poll redraws only what changed. */
let drawnNodes = new Map();
/** @type {Map<string | undefined, string>} */
let queueColours = new Map();
/** @type {Map<string | undefined, string[]>} Each queue's name and those of its ancestors. */
let lineages = new Map();

/**
 * @param {string} tag
 * @param {{className?: string, title?: string, onclick?: () => void, style?: Partial<CSSStyleDeclaration>}} options
 * @param {(Node | string)[]} children Strings become text nodes.
 */
function make(tag, {style, ...properties}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}
/** @type {Wrapper} */
const text = (className, ...children) => make("span", {className}, ...children);
/** @type {Wrapper} */
const block = (className, ...children) => make("div", {className}, ...children);
/** @param {string} [queue] */
const colourOf = (queue) => queueColours.get(queue) ?? "#6c7689";

const terms = () => filterBox.value.toLowerCase().split(/\s+/).filter(Boolean);
/**
 * Every term must be part of a field. One that starts with "=" must be all of it.
 * @returns {Matcher}
 */
function matcher() {
  const wanted = terms();
  return (fields) => wanted.every((term) => fields.some((field = "") =>
    term.startsWith("=") ? field.toLowerCase() === term.slice(1) : field.toLowerCase().includes(term)));
}
/** @param {Gpu} gpu */
const gpuFields = (gpu) => [gpu.node, gpu.id, gpu.model, gpu.backend, gpu.health];
/** @param {Share | Answer} share */
const shareFields = (share) => [share.pod, ...lineages.get(share.queue) ?? []];

/** @param {string} value */
function setFilter(value) {
  filterBox.value = value;
  history.replaceState(null, "", "#" + new URLSearchParams(value ? {q: value} : {}));
  if (state) draw(state);
}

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

/** @param {Gpu} gpu @param {Share} share @param {Matcher} matches */
function shareSegment(gpu, share, matches) {
  const dim = !matches([...gpuFields(gpu), ...shareFields(share)]);
  // Pods that share a DRA claim each report all of it.
  const scale = Math.min(gpu.share / sum(gpu.shares, (other) => other.share) || 0, 1);
  return make("button", {
    className: `share cut${share.binding ? " binding" : ""}${dim ? " dim" : ""}`,
    title: shareTitle(share),
    style: {width: `${share.share * scale * 100}%`, background: colourOf(share.queue)},
    onclick: () => explain(share.pod),
  }, share.share * scale >= 0.15 ? lastPart(share.pod) : "", usedMeter(share));
}

/** @param {Gpu} gpu @param {Matcher} matches */
function gpuRow(gpu, matches) {
  const unnamed = gpu.id.startsWith(`${gpu.node}/`);
  const label = unnamed ? (gpu.share ? "whole" : "idle") : lastPart(gpu.id).replace(/^GPU-/, "").slice(0, 8);
  const room = gpu.memoryMiB ? memory(gpu.memoryMiB - gpu.bookedMiB) : percent(1 - gpu.share);
  const free = gpu.share >= 1 ? "full" : `${room} free`;
  const segments = gpu.shares.map((share) => shareSegment(gpu, share, matches));
  if (gpu.share > 0 && segments.length === 0) {
    segments.push(make("span", {className: "share cut", style: {width: percent(gpu.share), background: colourOf()}}, "claimed"));
  }
  return block("gpu", make("span", {className: "cut faint", title: `${gpu.id}\n${gpu.model}`}, label),
               block("bar", ...segments),
               text(toneOf(gpu) || "faint", toneOf(gpu) ? gpu.health : free));
}

/** @param {string} name @param {Gpu[]} gpus @param {Matcher} matches */
function nodeCard(name, gpus, matches) {
  const backends = new Set(gpus.map((gpu) => gpu.backend));
  if (backends.size > 1) backends.delete("plugin");
  const about = [...new Set(gpus.map((gpu) => gpu.model)), ...backends].filter(Boolean).join(" · ");
  return block("card node",
               make("button", {className: "split", onclick: () => setFilter(`=${name}`)},
                    make("b", {className: "cut"}, name), text("faint cut", about)),
               ...gpus.map((gpu) => gpuRow(gpu, matches)));
}

/** @param {string} name @param {Gpu[]} gpus */
function nodeTile(name, gpus) {
  /** @param {Gpu} gpu */
  const column = (gpu) => {
    let filled = 0;
    const stops = gpu.shares.map((share) =>
      `${colourOf(share.queue)} 0 ${Math.max(Math.min(filled += share.share, gpu.share) * 100, 6)}%`);
    const background = `linear-gradient(to top, ${[...stops, "var(--track) 0 100%"].join()})`;
    return make("i", {className: toneOf(gpu), style: {background}});
  };
  const title = `${name}: ${percent(sum(gpus, (gpu) => gpu.share) / gpus.length)} booked`;
  return make("button", {className: "card tile node", title, onclick: () => setFilter(`=${name}`)},
              block("cut", name), block("", ...gpus.map(column)));
}

/** @param {Gpu[]} all @param {Matcher} matches */
function drawNodes(all, matches) {
  /** @type {Map<string, Gpu[]>} */
  const nodes = new Map();
  for (const gpu of all) {
    const own = gpuFields(gpu);
    if (!matches(own) && !gpu.shares.some((share) => matches([...own, ...shareFields(share)]))) continue;
    nodes.set(gpu.node, [...nodes.get(gpu.node) ?? [], gpu]);
  }
  const dense = nodes.size > DETAILED_NODES;
  const before = drawnNodes;
  drawnNodes = new Map();
  for (const [name, gpus] of [...nodes].sort(([a], [b]) => natural(a, b))) {
    const key = JSON.stringify([dense || terms(), gpus]);
    drawnNodes.set(key, before.get(key) ?? (dense ? nodeTile : nodeCard)(name, gpus, matches));
  }
  const list = byId("nodes");
  list.className = dense ? "dense" : "";
  const kept = new Set(drawnNodes.values());
  for (const child of [...list.children]) if (!kept.has(child)) child.remove();
  let next = list.firstChild;
  for (const element of kept) element === next ? next = next.nextSibling : list.insertBefore(element, next);
  if (kept.size === 0) list.append(text("faint", all.length ? "No GPU matches." : "No node offers a GPU."));
  byId("shown").textContent = `${number(sum([...nodes.values()], (gpus) => gpus.length))} on ` +
    `${number(nodes.size)} node${nodes.size === 1 ? "" : "s"}${dense ? "; choose one to see its pods" : ""}`;
}

/** @param {Queue} queue @param {number} scale */
function queueRow(queue, scale) {
  const used = Number(queue.used.gpu);
  const quota = Number(queue.quota.gpu);
  const figures = [`${number(used, 3)} used`];
  if (queue.quota.gpu) figures.push(`quota ${number(quota, 3)}`);
  if (queue.limit.gpu) figures.push(`limit ${number(Number(queue.limit.gpu), 3)}`);
  const bar = block("bar", make("span", {style: {width: percent(used / scale), background: colourOf(queue.name)}}));
  if (queue.quota.gpu) bar.append(make("span", {className: "quota", style: {left: percent(quota / scale)}}));
  const name = make("b", {className: "cut", style: {paddingLeft: `${queue.depth * 12}px`}}, queue.name);
  return make("button", {className: "queue", onclick: () => setFilter(`=${queue.name}`)},
              block("split", name, text("faint", figures.join(" · "))), bar, block("faint", queue.message ?? ""));
}

/** @param {Queue[]} queues */
function drawQueues(queues) {
  const scale = 1.04 * Math.max(1, ...queues.flatMap((queue) => [queue.used.gpu, queue.quota.gpu ?? 0]).map(Number));
  byId("queues").replaceChildren(...queues.map((queue) => queueRow(queue, scale)));
  if (queues.length === 0) byId("queues").append(text("faint", "There are no queues."));
}

/** @param {Answer[]} waiting @param {Matcher} matches */
function drawWaiting(waiting, matches) {
  const pods = waiting.filter((pod) => matches([...shareFields(pod), pod.cause]));
  byId("waiting").replaceChildren(...pods.slice(0, LISTED).map((pod) =>
    make("button", {className: "pod", onclick: () => explain(pod.pod)},
         block("split", make("b", {className: "cut"}, pod.pod), text("cause", pod.cause || "Why?")),
         block("faint", pod.answer))));
  if (pods.length > LISTED) byId("waiting").append(text("faint", `${number(pods.length - LISTED)} more; use the filter.`));
  if (pods.length === 0) byId("waiting").append(text("faint", waiting.length ? "None matches." : "No pod is waiting."));
}

/** @param {Overview} overview */
function drawTotals({gpus, waiting}) {
  const usable = gpus.filter((gpu) => gpu.health === "ok");
  const measured = gpus.flatMap((gpu) => gpu.shares).filter((share) => share.usedMiB !== undefined && share.memoryMiB);
  const inUse = sum(measured, (share) => share.usedMiB ?? 0) / sum(measured, (share) => share.memoryMiB);
  byId("totals").replaceChildren(...[
    [number(gpus.length), "GPUs"],
    [percent(sum(gpus, (gpu) => Math.min(gpu.share, 1)) / gpus.length || 0), "booked"],
    ...measured.length ? [[percent(inUse), "of measured shares in use"]] : [],
    [memory(sum(usable, (gpu) => gpu.memoryMiB - gpu.bookedMiB)), "free GPU memory"],
    [number(usable.filter((gpu) => gpu.share === 0).length), "idle GPUs"],
    [number(new Set(gpus.flatMap((gpu) => gpu.shares.map((share) => share.pod))).size), "pods on GPUs"],
    [number(waiting.length), "pods waiting"],
  ].map(([figure, label]) => block("card", make("b", {}, figure), text("faint", label))));
}

/** @param {string} [trouble] */
function drawAlerts(trouble) {
  const findings = state?.findings ?? [];
  const alerts = findings.slice(0, 3).map((finding) => block(finding.breaksPromise ? "bad" : "warn", finding.message));
  if (findings.length > 3) alerts.push(block("warn", `${findings.length - 3} more findings: run allot check.`));
  if (trouble) alerts.unshift(block("bad", `This may be out of date: ${trouble}`));
  byId("alerts").replaceChildren(...alerts);
  byId("source").className = state?.live && !trouble ? "live" : "";
}

/** @param {Overview} overview */
function draw(overview) {
  const matches = matcher();
  byId("source").textContent = overview.source;
  drawTotals(overview);
  drawQueues(overview.queues);
  drawWaiting(overview.waiting, matches);
  drawNodes(overview.gpus, matches);
}

/** @param {string} pod As NAMESPACE/NAME. */
async function explain(pod) {
  /** @param {string} title @param {string[]} items */
  const list = (title, items) =>
    items.length ? [make("h3", {}, title), make("ul", {}, ...items.map((item) => make("li", {}, item)))] : [];
  /** @param {Refusal} nodes */
  const refusal = (nodes) => `${number(nodes.nodes.length)} × ${nodes.reason}${nodes.closest ? `: ${nodes.closest}` : ""}`;
  let parts;
  try {
    /** @type {Explanation} */
    const why = JSON.parse(await load(`api/why/${pod.split("/").map(encodeURIComponent).join("/")}`));
    parts = [make("p", {}, why.answer), block("faint", `It asks for ${why.request}.`),
             ...list("Nodes", why.refusals.map(refusal)), ...list("Notes", why.notes),
             ...list("Any one of these would help", why.remedies)];
  } catch (error) {
    parts = [make("p", {className: "bad"}, messageOf(error))];
  }
  byId("explanation").replaceChildren(make("h2", {}, pod), ...parts);
  if (!whyDialog.open) whyDialog.showModal();
}

/** @param {string} path */
async function load(path) {
  const reply = await fetch(path, {cache: "no-store"});
  if (!reply.ok) throw new Error(await reply.text());
  return reply.text();
}

/** @param {Overview} overview */
function adopt(overview) {
  state = overview;
  lineages = new Map();
  for (const {name, parent} of state.queues) lineages.set(name, [name, ...lineages.get(parent) ?? []]);
  // Parents hold no GPUs of their own, so the distinct colours go to the leaves.
  const parents = new Set(state.queues.map((queue) => queue.parent));
  const leaves = state.queues.map((queue) => queue.name).filter((name) => !parents.has(name));
  if (leaves.join() !== [...queueColours.keys()].join()) drawnNodes = new Map();
  queueColours = new Map(leaves.map((name, i) => [name, COLOURS[i % COLOURS.length]]));
  draw(overview);
}

/** @param {string | null} last The reply that is on show. */
async function poll(last) {
  try {
    const body = state && document.hidden ? last : await load("api/overview");
    if (body !== null && body !== last) adopt(JSON.parse(last = body));
    drawAlerts(state?.trouble);
  } catch (error) {
    drawAlerts(`allot dashboard does not answer (${messageOf(error)}).`);
  }
  if (state?.live !== false) setTimeout(poll, POLL_MS, last);
}

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  setFilter(link.get("q") ?? "");
  const pod = link.get("why");
  if (pod !== null) explain(pod);
}

filterBox.addEventListener("input", () => setFilter(filterBox.value));
addEventListener("hashchange", followLink);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filterBox) return;
  event.preventDefault();
  filterBox.select();
});
followLink();
poll(null);
