// Says when what is on show may no longer be true. It goes by its own clock, since a server that has been
// stopped gives no error.
import {byId, update} from "./dom.js";
import {span} from "./format.js";

/** @import {Overview} from "./api.js" */

const STALE_MS = 8000;  // Twice what the page's and the server's polls add up to.

let live = false;
let trueAt = Date.now();  // When the data was last known to be so.
let trouble = "";
let oldWhenSent = false;

function draw() {
  const age = Date.now() - trueAt;
  const overdue = live && age > STALE_MS;
  const cause = trouble || (!overdue ? "" : `${oldWhenSent ? "the API server" : "allot dashboard"} does not answer in time`);
  const warning = live ? `Not live: this is ${span(age / 1000)} old. ` : "";
  for (const banner of document.querySelectorAll(".stale")) update(banner, cause ? [warning, `Cause: ${cause}`] : []);
  document.body.classList.toggle("outdated", cause !== "");
  byId("source").classList.toggle("live", live && !cause);
}

/** @param {Overview} overview @param {number} askedAt */
export function noteAnswer(overview, askedAt) {
  ({live, trouble} = overview);
  trueAt = askedAt - overview.ageMs;
  oldWhenSent = overview.ageMs > STALE_MS / 2;
  draw();
}

/** @param {string} message */
export function noteFailure(message) {
  trouble = `allot dashboard does not answer (${message})`;
  draw();
}

setInterval(draw, 1000);
addEventListener("visibilitychange", draw);
