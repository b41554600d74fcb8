// Polls the server, and has each part of the page drawn.
import {loadOverview} from "./api.js";
import {byId, update} from "./dom.js";
import {messageOf} from "./format.js";
import {noteAnswer, noteFailure} from "./freshness.js";
import {drawNodes} from "./nodes.js";
import {drawPods, drawWaiting} from "./pods.js";
import {drawQueues} from "./queues.js";
import {followRoute, route, typeFilter} from "./route.js";
import {drawFindings, drawTotals} from "./summary.js";
import {drawUsage, followUsage} from "./usage.js";
import {View} from "./view.js";
import {openOrCloseWhy, refreshWhy} from "./why.js";

const POLL_MS = 2000;
const filterBox = /** @type {HTMLInputElement} */ (byId("filter"));

/** @type {import("./api.js").Overview | null} */
let overview = null;

function draw() {
  if (!overview) return;
  const view = new View(overview);
  update(byId("source"), [overview.live ? overview.source : `saved in ${overview.source}`]);
  byId("usage-section").hidden = !overview.live || view.terms.length > 0;
  drawFindings(overview.findings);
  drawTotals(overview);
  drawQueues(overview.queues, view);
  drawWaiting(overview.waiting, view);
  drawUsage(view);
  drawPods(overview, view);
  drawNodes(overview.gpus, view);
}

async function refresh() {
  const askedAt = Date.now();
  const reply = await loadOverview().catch((error) => noteFailure(messageOf(error)));
  if (!reply) return;
  if (!overview && reply.live) followUsage(draw);
  overview = reply;
  draw();
  noteAnswer(reply, askedAt);
}

/** Until it is time for the next poll, or the tab is looked at again. */
function pause() {
  const over = new AbortController();
  return new Promise((resume) => {
    setTimeout(resume, POLL_MS);
    addEventListener("visibilitychange", resume, {signal: over.signal});
  }).finally(() => over.abort());
}

async function poll() {
  await refresh();
  while (overview?.live !== false) {
    await pause();
    if (!document.hidden) await Promise.all([refresh(), refreshWhy()]);
  }
}

followRoute((byLink, before) => {
  if (filterBox.value !== route.q) filterBox.value = route.q;
  draw();
  if (route.why !== before.why) openOrCloseWhy();
  if (!byLink || (route.q === before.q && route.gpu === before.gpu)) return;
  const chosen = document.querySelector(".gpu.chosen") ?? (route.q ? byId("pods-section") : document.body);
  chosen.scrollIntoView({block: route.q ? "nearest" : "start"});
});
filterBox.value = route.q;
filterBox.addEventListener("input", () => typeFilter(filterBox.value));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filterBox) return;
  event.preventDefault();
  filterBox.select();
});
openOrCloseWhy();
poll();
