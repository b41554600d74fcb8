// Building the page, and changing only what differs.

/** @typedef {Node | string} Child Strings become text nodes. */
/** @typedef {(className: string, ...children: Child[]) => HTMLElement} Wrapper */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Handlers would not outlast `update`, so what can be clicked is a link.
 * @param {string} tag
 * @param {{key?: string, className?: string, title?: string, href?: string, ariaLabel?: string,
 *          style?: Partial<CSSStyleDeclaration>}} options The key says which of its siblings the element is.
 * @param {Child[]} children
 */
export function make(tag, {key, style, ...properties}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  if (key !== undefined) element.dataset.key = key;
  Object.assign(element.style, style);
  element.append(...children.filter((child) => child !== ""));
  return element;
}
/** @type {Wrapper} */
export const text = (className, ...children) => make("span", {className}, ...children);
/** @type {Wrapper} */
export const block = (className, ...children) => make("div", {className}, ...children);

/** @param {Child[]} headings @param {HTMLElement[]} rows */
export function table(headings, rows) {
  return make("table", {}, make("thead", {}, make("tr", {}, ...headings.map((heading) => make("th", {}, heading)))),
              make("tbody", {}, ...rows));
}
/** @type {(key: string, cells: Child[]) => HTMLElement} */
export const row = (key, cells) => make("tr", {key}, ...cells.map((cell) => make("td", {}, cell)));

/**
 * By key or, failing that, by their place among those of their kind.
 * @param {Node[]} nodes
 */
function identify(nodes) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  return new Map(nodes.map((node) => {
    const kind = `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [`${counts.get(kind)} ${kind}`, node];
  }));
}

/** @param {Node} node @param {Node} model */
function conform(node, model) {
  if (node.isEqualNode(model)) return;
  if (!(node instanceof HTMLElement && model instanceof HTMLElement)) {
    node.nodeValue = model.nodeValue;
    return;
  }
  for (const {name} of [...node.attributes]) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const {name, value} of [...model.attributes]) {
    if (name === "style") node.style.cssText = value;  // The page's policy forbids the attribute.
    else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  update(node, [...model.childNodes]);
}

/**
 * Like replaceChildren, but nodes that are there already stay, and with them focus, selection and scrolling.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, children) {
  const present = identify([...parent.childNodes]);
  const wanted = identify(children.map((child) => typeof child === "string" ? new Text(child) : child));
  for (const [id, node] of present) if (!wanted.has(id)) parent.removeChild(node);
  let next = parent.firstChild;
  for (const [id, model] of wanted) {
    const node = present.get(id) ?? model;
    if (node !== model) conform(node, model);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
