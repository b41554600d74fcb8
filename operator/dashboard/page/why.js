// The dialog with what `allot why` says of the pod that the address names.
import {loadWhy, Refused} from "./api.js";
import {block, byId, make, update} from "./dom.js";
import {messageOf, number} from "./format.js";
import {closeWhy, route} from "./route.js";

/** @import {Explanation, Refusal} from "./api.js" */

const dialog = /** @type {HTMLDialogElement} */ (byId("why"));
dialog.addEventListener("close", () => dialog.open || closeWhy());

/** @param {string} title @param {string[]} items */
const list = (title, items) =>
  items.length ? [make("section", {key: title}, make("h3", {}, title), make("ul", {}, ...items.map((item) => make("li", {}, item))))] : [];
/** @param {Refusal} refusal */
const refusalText = ({nodes, reason, closest}) => `${number(nodes.length)} × ${reason}${closest ? `: ${closest}` : ""}`;

/** @param {Explanation} why */
const partsOf = (why) => [
  make("p", {}, why.answer), block("faint", `It asks for ${why.request}.`), ...list("Nodes", why.refusals.map(refusalText)),
  ...list("Notes", why.notes), ...list("Any one of these would help", why.remedies),
];

/** @param {HTMLElement[]} parts */
const show = (parts) => update(byId("explanation"), [make("h2", {}, route.why), ...parts]);

export async function refreshWhy() {
  const pod = route.why;
  if (!pod) return;
  const parts = await loadWhy(pod).then(partsOf, (error) =>
    [make("p", {className: "bad"}, error instanceof Refused ? error.message : `allot dashboard does not answer (${messageOf(error)}).`)]);
  if (pod === route.why) show(parts);
}

export function openOrCloseWhy() {
  if (!route.why) return dialog.close();
  show([make("p", {className: "faint"}, "Loading…")]);
  if (!dialog.open) dialog.showModal();
  refreshWhy();
}
