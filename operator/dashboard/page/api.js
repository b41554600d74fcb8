// The server's replies, as operator/inspect/json_reports.cc writes them.

/**
 * @typedef {{pod: string, share: number, memoryMiB: number, queue?: string, binding?: boolean,
 *            enforced: boolean, usedMiB?: number, utilization?: number}} Share
 * @typedef {{node: string, id: string, model: string, backend: string, health: string, usable: boolean,
 *            nodeState?: string, share: number, memoryMiB: number, bookedMiB: number, shares: Share[]}} Gpu
 * @typedef {Record<string, string | undefined>} Amounts
 * @typedef {{name: string, parent: string, depth: number, used: Amounts, quota: Amounts, limit: Amounts,
 *            borrowed: Amounts, fairShare: Amounts, pending: number, message?: string}} Queue
 * @typedef {{pod: string, queue: string, cause: string, answer: string}} Answer
 * @typedef {{reason: string, nodes: string[], closest: string}} Refusal
 * @typedef {Answer & {request: string, refusals: Refusal[], notes: string[], remedies: string[]}} Explanation
 * @typedef {{reason: string, message: string, node: string, gpu: string, breaksPromise: boolean}} Finding
 * @typedef {{source: string, live: boolean, trouble: string, ageMs: number, gpus: Gpu[], queues: Queue[],
 *            waiting: Answer[], withoutGpus: {pod: string, queue: string, node: string}[],
 *            findings: Finding[]}} Overview
 * @typedef {{from: string, until: string, usage: {name: string, gpuSeconds: number}[]}} Day
 */

const PATIENCE_MS = 60_000;

/** The server has answered, and with an error. */
export class Refused extends Error {}

/** @param {string} path */
async function load(path) {
  const reply = await fetch(`api/${path}`, {cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS)});
  if (!reply.ok) throw new Refused((await reply.text()).trim());
  return reply.json();
}

/** @returns {Promise<Overview>} */
export const loadOverview = () => load("overview");
/** @type {(pod: string) => Promise<Explanation>} The pod is NAMESPACE/NAME. */
export const loadWhy = (pod) => load(`why/${pod.split("/").map(encodeURIComponent).join("/")}`);
/** @type {(days: string) => Promise<{days: Day[]}>} */
export const loadUsage = (days) => load(`usage/${days}`);
