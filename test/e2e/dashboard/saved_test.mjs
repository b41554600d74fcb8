// What the page shows of saved clusters, and how it is found.
import assert from "node:assert/strict";
import {readFileSync} from "node:fs";
import {after, before, describe, it} from "node:test";
import {asList, BUILD, cellsOf, isInView, launchBrowser, ROOT, run, serve, textsOf, totalsOf, visit} from "./harness.mjs";
import {node, pod, queue, reservation, share, times} from "./objects.mjs";

const MIXED = readFileSync(`${ROOT}/test/e2e/inspect/snapshots/mixed.yaml`, "utf8");

describe("the dashboard of a saved cluster", () => {
  let browser;
  before(async () => browser = await launchBrowser());
  after(() => browser.close());

  async function open(t, cluster, {hash = "", viewport} = {}) {
    const {url} = await serve(t, ["-f", "-"], Array.isArray(cluster) ? asList(cluster) : cluster);
    return visit(t, browser, url + hash, viewport);
  }
  const cutShort = (page, selector) =>
    page.locator(selector).evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.textContent));

  it("lists every pod that waits for a GPU or for Allot, with the cause that `why` gives", async (t) => {
    const cluster = [
      node("n1", 1), reservation("n1", "a"), share("runs", 0.5, {on: ["n1", "a"]}),
      pod("plain", {limits: {"nvidia.com/gpu": "1"}}), share("gated", 0.1, {spec: {schedulingGates: [{name: "<hr>"}]}}),
      pod("no-gpu"), pod("failed", {limits: {"nvidia.com/gpu": "1"}, status: {phase: "Failed"}}),
      ...times(120, (i) => share(`z-${i}`, 0.6)),
    ];
    const page = await open(t, cluster);
    const causeOf = (name) => JSON.parse(run(`${BUILD}/allot`, ["why", name, "-f", "-", "-ojson"], asList(cluster))).cause;
    assert.deepEqual((await cellsOf(page, "#waiting .split")).slice(0, 2), [["default/gated", "Gated"], ["default/plain", causeOf("plain")]]);
    assert.match(await page.innerText("#waiting .pod"), /gates: <hr>/);
    assert.equal((await totalsOf(page))["pods waiting"], "122");
    await page.click("text=Show 22 more");
    assert.equal(await page.locator("#waiting .pod").count(), 122);
  });

  it("marks nodes that cannot be used, and counts nothing on them as free", async (t) => {
    const page = await open(t, [node("<hr>", 1), node("n2", 2, {spec: {unschedulable: true}}), node("n3", 4, {ready: "Unknown"})]);
    assert.deepEqual(await textsOf(page, ".node .split > :first-child"), ["<hr>", "n2 cordoned", "n3 not-ready"]);
    const totals = await totalsOf(page);
    assert.deepEqual([totals["idle GPUs"], totals["free GPU memory"], totals["unusable GPUs"]], ["1", "10 GiB", "6"]);
    await page.click("text=unusable GPUs");
    assert.deepEqual(await textsOf(page, ".node .name"), ["n2", "n3"]);
  });

  it("has the rows of `allot queues`", async (t) => {
    const cluster = [
      node("l4", 2), node("a100", 4, {model: "A100"}), reservation("l4", "a"), share("p", 0.9, {queue: "team", on: ["l4", "a"]}),
      queue("team", {quota: {"gpu/l4": "0.5", "gpu/a100": "4"}, limit: {"gpu/l4": "1", "memory": "4Gi"}}),
    ];
    const rows = await cellsOf(await open(t, cluster), ".queue tbody tr");
    const printed = run(`${BUILD}/allot`, ["queues", "-f", "-"], asList(cluster)).trimEnd().split("\n").slice(1);
    assert.deepEqual(rows, printed.map((line) => line.split(/ +/).slice(1, 7)));
    assert.deepEqual(rows[2].slice(0, 5), ["gpu/l4", "0.9", "0.5", "1", "0.4"]);
  });

  it("lists a queue's pods, its children's too, with or without a GPU", async (t) => {
    const helper = pod("ml/loader", {queue: "vision", spec: {schedulerName: "allot", nodeName: "a100-0"}});
    const page = await open(t, `${MIXED}---\n${JSON.stringify(helper)}`);
    await page.click("#queues >> text=research");
    assert.deepEqual((await cellsOf(page, "#pods tbody tr")).map((cells) => cells.slice(0, 5).join(" ")), [
      "ml/notebook vision Bound a100-0 0.6", "ml/labeller vision Bound hami-0 0.25", "ml/probe vision Bound a100-0 0.004",
      "ml/loader vision Bound a100-0 -", "ml/trainer vision Fragmentation - -",
    ]);
  });

  it("puts the worst finding first, and leads to its GPU", async (t) => {
    const page = await open(t, [
      ...times(4, (i) => [node(`a${i}`, 1), reservation(`a${i}`, `idle${i}`)]).flat(),
      node("z", 2), reservation("z", "full"), ...times(2, (i) => share(`p${i}`, 0.6, {on: ["z", "full"]})),
    ]);
    await page.click("text=Show 2 more");
    const findings = await textsOf(page, "#findings a");
    assert.equal(findings.length, 5);
    assert.match(findings[0], /GPU-full on node z is overfull/);
    await page.click("#findings a");
    assert.deepEqual(await textsOf(page, ".node .name"), ["z"]);
    assert.match(await page.innerText(".gpu.chosen"), /overfull/);
    assert.ok(await isInView(page, ".gpu.chosen"));
  });

  it("tells long names and small shares apart", async (t) => {
    const queues = ["ml-platform-inference-with-a-name-that-is-longer-still", "ml-platform-inference", "ml-platform-training"];
    const pods = ["a/notebook", "b/notebook", "embedder-5d8f7c9b6-x2k4p", "embedder-5d8f7c9b6-z9q1w"];
    const name = "gke-prod-gpu-pool-l4-8f3a2c1d-with-more-words-than-fit-0737";
    const page = await open(t, [
      node(name, 1), reservation(name, "a"), ...queues.map((one) => queue(one, {})),
      ...pods.map((key, i) => share(key, [0.004, 0.1, 0.14, 0.4][i], {queue: queues[0], on: [name, "a"]})),
    ]);
    assert.deepEqual(await textsOf(page, ".gpu .caption"), pods.map((key, i) => `${key} ${[0.4, 10, 14, 40][i]}%`));
    assert.deepEqual((await textsOf(page, ".queue .name")).sort(), [...queues].sort());
    assert.deepEqual(await cutShort(page, ".card, .split > *, .captions"), []);
  });

  it("finds whole names, and goes back one choice at a time", async (t) => {
    const page = await open(t, MIXED);
    const gpus = () => page.locator(".gpu").count();
    assert.equal(await gpus(), 8);
    assert.equal(await page.locator("#source.live, #usage:visible").count(), 0);
    for (const [filter, count] of [["=notebook", 1], ["=ml/notebook", 1], ["=note", 0], ["research a100", 1], ["=A100-0", 3], ["", 8]]) {
      await page.fill("#filter", filter);
      assert.equal(await gpus(), count, filter);
    }
    await page.click(".node >> text=a100-0");
    await page.click(".share >> text=notebook");
    await page.waitForSelector("#why >> text=It is running on node a100-0");
    await page.keyboard.press("Escape");
    await page.waitForFunction(() => !location.hash.includes("why"));
    assert.equal(await gpus(), 3);
    await page.goBack();
    assert.deepEqual([await gpus(), await page.inputValue("#filter")], [8, ""]);
  });

  it("opens a pod's dialog from a link, and closing that stays on the page", async (t) => {
    const page = await open(t, MIXED, {hash: "#why=ml/trainer"});
    await page.waitForSelector("#why li >> text=ask for 0.396 of a GPU");
    await page.click("#why button");
    await page.waitForFunction(() => location.hash === "");
    assert.equal(await page.locator(".gpu").count(), 8);
  });

  it("draws a thousand nodes as tiles that differ, with the queues in view on a narrow screen", async (t) => {
    const nodes = times(1000, (i) => node(`gke-prod-gpu-pool-${i % 2 ? "l4" : "a100"}-8f3a2c1d-${`${i >> 1}`.padStart(4, "0")}`, 2));
    const page = await open(t, [...nodes, queue("team", {})], {viewport: {width: 760, height: 800}});
    assert.equal(new Set(await textsOf(page, ".tile")).size, 1000);
    assert.deepEqual(await cutShort(page, ".tile, html"), []);
    assert.ok(await isInView(page, ".queue"));
    await page.click(".tile:last-child");
    assert.equal(await page.locator(".gpu").count(), 2);
    assert.ok(await isInView(page, ".gpu"));
    await page.goBack();
    await page.waitForFunction(() => document.querySelector(".tile:last-child")?.getBoundingClientRect().bottom < innerHeight);
  });
});
