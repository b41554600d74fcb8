// All that the user has chosen is in the address, so that links, Back and a reload work.

/**
 * @typedef {object} Route
 * @property {string} q The filter.
 * @property {string} why The pod whose dialog is open.
 * @property {string} gpu The GPU to point out.
 * @property {string} all The list that is not to be cut short.
 */

/** @returns {Route} */
function parse() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [q, why, gpu, all] = ["q", "why", "gpu", "all"].map((name) => fields.get(name) ?? "");
  return {q, why, gpu, all};
}

export let route = parse();
/** @type {(byLink: boolean, before: Route) => void} */
let listener = () => {};

/** @param {boolean} byLink */
function arrive(byLink) {
  const before = route;
  route = parse();
  listener(byLink, before);
}

/** @param {Partial<Route>} fields */
export const linkTo = (fields) => "#" + new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
/** @param {Partial<Route>} changes */
export const linkWith = (changes) => linkTo({...route, ...changes});

/**
 * All that is typed in one go is one step of the history.
 * @param {string} q
 */
export function typeFilter(q) {
  history[history.state === "typed" ? "replaceState" : "pushState"]("typed", "", linkTo({q}));
  arrive(false);
}

/** Undoes the click that opened the dialog. A link from elsewhere has no such step. */
export function closeWhy() {
  if (!route.why) return;
  if (history.state === "clicked") return history.back();
  history.replaceState(null, "", linkWith({why: ""}));
  arrive(false);
}

/** @param {typeof listener} onChange */
export function followRoute(onChange) {
  listener = onChange;
  addEventListener("popstate", () => arrive(false));
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.hash !== location.hash) history.pushState("clicked", "", link.href);
    arrive(true);
  });
}
