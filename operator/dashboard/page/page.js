"use strict";
const POLL_MS = 2000;
const DETAILED_NODES = 48;  // More are drawn as tiles.
const LISTED = 100;
const COLOURS = ["#3d6fe0", "#0e8f80", "#b8611a", "#8a55d6", "#c4457e", "#58881f", "#1f84b0", "#937414"];
const BROKEN = new Set(["overfull", "lost", "unhealthy"]);

const byId = (id) => document.getElementById(id);
const number = (value, digits = 2) => value.toLocaleString("en", {maximumFractionDigits: digits});
const percent = (part) => `${(part * 100).toLocaleString("en", {maximumSignificantDigits: 3})}%`;
const memory = (mib) => mib >= 1 << 20 ? `${number(mib / (1 << 20), 1)} TiB`
                      : mib >= 1024 ? `${number(mib / 1024, 1)} GiB` : `${mib} MiB`;
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const toneOf = (gpu) => gpu.health === "ok" ? "" : BROKEN.has(gpu.health) ? "bad" : "warn";
const natural = new Intl.Collator("en", {numeric: true}).compare;

let state = null;
let drawnNodes = new Map();  // Elements by what they show, so that a poll redraws only what changed.
let queueColours = new Map();
let lineages = new Map();  // Each queue's name and those of its ancestors.

// Strings among the children become text nodes.
function make(tag, {style, ...properties}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}
const text = (className, ...children) => make("span", {className}, ...children);
const block = (className, ...children) => make("div", {className}, ...children);
const colourOf = (queue) => queueColours.get(queue) ?? "#6c7689";

const terms = () => byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
// Every term must be part of a field. One that starts with "=" must be all of it.
function matcher() {
  const wanted = terms();
  return (fields) => wanted.every((term) => fields.some((field = "") =>
    term.startsWith("=") ? field.toLowerCase() === term.slice(1) : field.toLowerCase().includes(term)));
}
const gpuFields = (gpu) => [gpu.node, gpu.id, gpu.model, gpu.backend, gpu.health];
const shareFields = (share) => [share.pod, ...lineages.get(share.queue) ?? []];

function setFilter(value) {
  byId("filter").value = value;
  history.replaceState(null, "", "#" + new URLSearchParams(value ? {q: value} : {}));
  if (state) draw();
}

function shareSegment(gpu, share, matches) {
  const dim = !matches([...gpuFields(gpu), ...shareFields(share)]);
  // Pods that share a DRA claim each report all of it.
  const scale = Math.min(gpu.share / sum(gpu.shares, (other) => other.share) || 0, 1);
  const size = share.memoryMiB ? `${number(share.memoryMiB)} MiB, ` : "";
  return make("button", {
    className: `share cut${share.binding ? " binding" : ""}${dim ? " dim" : ""}`,
    title: `${share.pod}\n${size}${percent(share.share)}${share.queue ? `\nqueue ${share.queue}` : ""}`,
    style: {width: `${share.share * scale * 100}%`, background: colourOf(share.queue)},
    onclick: () => explain(share.pod),
  }, share.share * scale >= 0.15 ? share.pod.split("/").pop() : "");
}

function gpuRow(gpu, matches) {
  const unnamed = gpu.id.startsWith(`${gpu.node}/`);
  const label = unnamed ? (gpu.share ? "whole" : "idle") : gpu.id.split("/").pop().replace(/^GPU-/, "").slice(0, 8);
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

function nodeCard(name, gpus, matches) {
  const backends = new Set(gpus.map((gpu) => gpu.backend));
  if (backends.size > 1) backends.delete("plugin");
  const about = [...new Set(gpus.map((gpu) => gpu.model)), ...backends].filter(Boolean).join(" · ");
  return block("card node",
               make("button", {className: "split", onclick: () => setFilter(`=${name}`)},
                    make("b", {className: "cut"}, name), text("faint cut", about)),
               ...gpus.map((gpu) => gpuRow(gpu, matches)));
}

function nodeTile(name, gpus) {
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

function drawNodes(matches) {
  const nodes = new Map();
  for (const gpu of state.gpus) {
    const own = gpuFields(gpu);
    if (!matches(own) && !gpu.shares.some((share) => matches([...own, ...shareFields(share)]))) continue;
    if (!nodes.has(gpu.node)) nodes.set(gpu.node, []);
    nodes.get(gpu.node).push(gpu);
  }
  const dense = nodes.size > DETAILED_NODES;
  const before = drawnNodes;
  drawnNodes = new Map();
  for (const name of [...nodes.keys()].sort(natural)) {
    const key = JSON.stringify([dense || terms(), nodes.get(name)]);
    drawnNodes.set(key, before.get(key) ?? (dense ? nodeTile : nodeCard)(name, nodes.get(name), matches));
  }
  const list = byId("nodes");
  list.className = dense ? "dense" : "";
  const kept = new Set(drawnNodes.values());
  for (const child of [...list.children]) if (!kept.has(child)) child.remove();
  let next = list.firstChild;
  for (const element of kept) element === next ? next = next.nextSibling : list.insertBefore(element, next);
  if (kept.size === 0) list.append(text("faint", state.gpus.length ? "No GPU matches." : "No node offers a GPU."));
  byId("shown").textContent = `${number(sum([...nodes.values()], (gpus) => gpus.length))} on ` +
    `${number(nodes.size)} node${nodes.size === 1 ? "" : "s"}${dense ? "; choose one to see its pods" : ""}`;
}

function queueRow(queue, scale) {
  const used = Number(queue.used.gpu);
  const figures = [`${number(used, 3)} used`];
  if (queue.quota.gpu) figures.push(`quota ${number(Number(queue.quota.gpu), 3)}`);
  if (queue.limit.gpu) figures.push(`limit ${number(Number(queue.limit.gpu), 3)}`);
  const bar = block("bar", make("span", {style: {width: percent(used / scale), background: colourOf(queue.name)}}));
  if (queue.quota.gpu) bar.append(make("span", {className: "quota", style: {left: percent(queue.quota.gpu / scale)}}));
  const name = make("b", {className: "cut", style: {paddingLeft: `${queue.depth * 12}px`}}, queue.name);
  return make("button", {className: "queue", onclick: () => setFilter(`=${queue.name}`)},
              block("split", name, text("faint", figures.join(" · "))), bar, block("faint", queue.message ?? ""));
}

function drawQueues() {
  const scale = 1.04 * Math.max(1, ...state.queues.flatMap((queue) => [queue.used.gpu, queue.quota.gpu ?? 0]));
  byId("queues").replaceChildren(...state.queues.map((queue) => queueRow(queue, scale)));
  if (state.queues.length === 0) byId("queues").append(text("faint", "There are no queues."));
}

function drawWaiting(matches) {
  const pods = state.waiting.filter((pod) => matches([...shareFields(pod), pod.cause]));
  byId("waiting").replaceChildren(...pods.slice(0, LISTED).map((pod) =>
    make("button", {className: "pod", onclick: () => explain(pod.pod)},
         block("split", make("b", {className: "cut"}, pod.pod), text("cause", pod.cause || "Why?")),
         block("faint", pod.answer))));
  if (pods.length > LISTED) byId("waiting").append(text("faint", `${number(pods.length - LISTED)} more; use the filter.`));
  if (pods.length === 0) byId("waiting").append(text("faint", state.waiting.length ? "None matches." : "No pod is waiting."));
}

function drawTotals() {
  const gpus = state.gpus;
  const usable = gpus.filter((gpu) => gpu.health === "ok");
  byId("totals").replaceChildren(...[
    [number(gpus.length), "GPUs"],
    [percent(sum(gpus, (gpu) => Math.min(gpu.share, 1)) / gpus.length || 0), "booked"],
    [memory(sum(usable, (gpu) => gpu.memoryMiB - gpu.bookedMiB)), "free GPU memory"],
    [number(usable.filter((gpu) => gpu.share === 0).length), "idle GPUs"],
    [number(new Set(gpus.flatMap((gpu) => gpu.shares.map((share) => share.pod))).size), "pods on GPUs"],
    [number(state.waiting.length), "pods waiting"],
  ].map(([figure, label]) => block("card", make("b", {}, figure), text("faint", label))));
}

function drawAlerts(trouble) {
  const findings = state?.findings ?? [];
  const alerts = findings.slice(0, 3).map((finding) => block(finding.breaksPromise ? "bad" : "warn", finding.message));
  if (findings.length > 3) alerts.push(block("warn", `${findings.length - 3} more findings: run allot check.`));
  if (trouble) alerts.unshift(block("bad", `This may be out of date: ${trouble}`));
  byId("alerts").replaceChildren(...alerts);
  byId("source").className = state?.live && !trouble ? "live" : "";
}

function draw() {
  const matches = matcher();
  byId("source").textContent = state.source;
  drawTotals();
  drawQueues();
  drawWaiting(matches);
  drawNodes(matches);
}

async function explain(pod) {
  const list = (title, items) =>
    items.length ? [make("h3", {}, title), make("ul", {}, ...items.map((item) => make("li", {}, item)))] : [];
  const refusal = (nodes) => `${number(nodes.nodes.length)} × ${nodes.reason}${nodes.closest ? `: ${nodes.closest}` : ""}`;
  let parts;
  try {
    const why = JSON.parse(await load(`api/why/${pod.split("/").map(encodeURIComponent).join("/")}`));
    parts = [make("p", {}, why.answer), block("faint", `It asks for ${why.request}.`),
             ...list("Nodes", why.refusals.map(refusal)), ...list("Notes", why.notes),
             ...list("Any one of these would help", why.remedies)];
  } catch (error) {
    parts = [make("p", {className: "bad"}, error.message)];
  }
  byId("explanation").replaceChildren(make("h2", {}, pod), ...parts);
  if (!byId("why").open) byId("why").showModal();
}

async function load(path) {
  const reply = await fetch(path, {cache: "no-store"});
  if (!reply.ok) throw new Error(await reply.text());
  return reply.text();
}

function adopt(overview) {
  state = overview;
  lineages = new Map();
  for (const {name, parent} of state.queues) lineages.set(name, [name, ...lineages.get(parent) ?? []]);
  // Parents hold no GPUs of their own, so the distinct colours go to the leaves.
  const parents = new Set(state.queues.map((queue) => queue.parent));
  const leaves = state.queues.map((queue) => queue.name).filter((name) => !parents.has(name));
  if (leaves.join() !== [...queueColours.keys()].join()) drawnNodes = new Map();
  queueColours = new Map(leaves.map((name, i) => [name, COLOURS[i % COLOURS.length]]));
  draw();
}

async function poll(last) {
  try {
    const body = state && document.hidden ? last : await load("api/overview");
    if (body !== last) adopt(JSON.parse(last = body));
    drawAlerts(state.trouble);
  } catch (error) {
    drawAlerts(`allot dashboard does not answer (${error.message}).`);
  }
  if (state?.live !== false) setTimeout(poll, POLL_MS, last);
}

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  setFilter(link.get("q") ?? "");
  if (link.has("why")) explain(link.get("why"));
}

byId("filter").addEventListener("input", (event) => setFilter(event.target.value));
addEventListener("hashchange", followLink);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter").select();
});
followLink();
poll();
