// What all parts of the page share for one drawing: the filter, and the queues' colours.
import {make} from "./dom.js";
import {lastPart, number} from "./format.js";
import {linkWith, route} from "./route.js";

/** @import {Overview} from "./api.js" */
/** @typedef {{pod?: string, queue?: string, words?: (string | undefined)[]}} Subject */

const COLOURS = ["#3d6fe0", "#0e8f80", "#b8611a", "#8a55d6", "#c4457e", "#58881f", "#1f84b0", "#937414"];
export const GREY = "#6c7689";

export class View {
  /** @param {Overview} overview */
  constructor({queues}) {
    this.terms = route.q.toLowerCase().split(/\s+/).filter(Boolean);
    /** @type {Map<string | undefined, string[]>} Each queue's name and those of its ancestors. */
    this.lineages = new Map();
    for (const {name, parent} of queues) this.lineages.set(name, [name, ...this.lineages.get(parent) ?? []]);
    // Parents hold no GPUs of their own, so the distinct colours go to the leaves.
    const parents = new Set(queues.map((queue) => queue.parent));
    /** @type {Map<string | undefined, string>} */
    this.colours = new Map(queues.filter(({name}) => !parents.has(name)).map(({name}, i) => [name, COLOURS[i % COLOURS.length]]));
  }

  /** @param {string} [queue] */
  colourOf(queue) {
    return this.colours.get(queue) ?? GREY;
  }

  /** @param {string} [queue] */
  swatch(queue) {
    return make("i", {className: "swatch", style: {background: this.colourOf(queue)}});
  }

  /**
   * Every term must be part of a name. "=word" must be all of one, and "queue=word" all of a queue's.
   * @param {Subject} subject
   */
  matches({pod = "", queue, words = []}) {
    if (this.terms.length === 0) return true;
    const queues = (this.lineages.get(queue) ?? [queue ?? ""]).map((name) => name.toLowerCase());
    const names = [pod, lastPart(pod), ...words].map((name = "") => name.toLowerCase()).concat(queues);
    return this.terms.every((term) =>
      term.startsWith("queue=") ? queues.includes(term.slice("queue=".length))
      : term.startsWith("=") ? names.includes(term.slice(1)) : names.some((name) => name.includes(term)));
  }
}

/**
 * Draws the first so many items, and a link to the rest.
 * @template T
 * @param {string} list @param {T[]} items @param {number} most @param {(item: T) => HTMLElement} draw
 * @returns {[HTMLElement[], HTMLElement[]]} Those, and that link if there is a rest.
 */
export function firstOf(list, items, most, draw) {
  if (route.all === list || items.length <= most) return [items.map(draw), []];
  const more = make("a", {key: "more", className: "more", href: linkWith({all: list})}, `Show ${number(items.length - most)} more`);
  return [items.slice(0, most).map(draw), [more]];
}
