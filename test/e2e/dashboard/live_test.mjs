// The page beside a real control plane, with as many simulated nodes as DASHBOARD_NODES says.
import assert from "node:assert/strict";
import {mkdtempSync, readFileSync, rmSync} from "node:fs";
import {tmpdir} from "node:os";
import {test} from "node:test";
import {asList, BUILD, cellsOf, isInView, launchBrowser, ROOT, run, serve, textsOf, totalsOf, visit} from "./harness.mjs";
import {pod, queue, times} from "./objects.mjs";

const NODES = Number(process.env.DASHBOARD_NODES ?? 60);
const DAY_MS = 86_400_000;

/** The month of yesterday, as Allot would have stored it: see operator/codec/usage_codec.h. */
function usageOfYesterday(hoursByQueue) {
  const day = new Date((Math.floor(Date.now() / DAY_MS) - 1) * DAY_MS);
  const rows = Object.entries(hoursByQueue).map(([queue, hours]) => ({namespace: "default", queue, model: "l4", ms: [hours * 3_600_000]}));
  return {
    apiVersion: "v1", kind: "ConfigMap",
    metadata: {namespace: "allot-system", name: `allot-usage-${((day.getUTCFullYear() - 1970) * 12 + day.getUTCMonth()) % 14}`},
    data: {"usage.json": JSON.stringify({format: 1, throughMs: 0, days: [day.toISOString()], rows})},
  };
}

test(`the dashboard of a live cluster of ${NODES} nodes`, async (t) => {
  const dir = mkdtempSync(`${tmpdir()}/allot-dashboard-`);
  const cluster = (...args) => run(`${ROOT}/hack/cluster`, [...args, "--dir", dir]);
  const access = ["--kubeconfig", `${dir}/kubeconfig`];
  const kubectl = (args, input) => run(`${ROOT}/.tools/bin/kubectl`, [...access, "--cache-dir", `${dir}/cache`, ...args], input);
  process.env.ALLOT_BUILD_DIR = BUILD;
  t.after(() => {
    cluster("down");
    rmSync(dir, {recursive: true});
  });
  cluster("up", "--nodes", `${NODES}`, "--gpus", "8", "--instant-reservations");
  const half = (name, queue) => pod(name, {queue, annotations: {"gpu-fraction": "0.5"}});
  kubectl(["create", "--validate=false", "-f-"], asList([
    queue("vision", {limit: {gpu: "0.5"}}), queue("speech", {}), usageOfYesterday({vision: 300, speech: 100}),
    half("first", "vision"), ...times(4, (i) => half(`speech-${i}`, "speech")),
  ]));
  kubectl(["wait", "--for=condition=Ready", "pod", "--all", "--timeout=2m"]);
  kubectl(["create", "--validate=false", "-f-"], asList([half("second", "vision")]));

  const {server, url} = await serve(t, access);
  const browser = await launchBrowser();
  const began = Date.now();
  const page = await visit(t, browser, url);
  t.after(() => browser.close());
  t.diagnostic(`first drawn after ${Date.now() - began} ms`);

  await t.test("shows every node and pod, and that it is live", async () => {
    const totals = await totalsOf(page);
    assert.deepEqual([totals.GPUs, totals["pods on GPUs"], totals["pods waiting"]], [(8 * NODES).toLocaleString("en"), "5", "1"]);
    assert.equal(await page.locator(".node").count(), NODES);
    assert.deepEqual(await cellsOf(page, "#waiting .split"), [["default/second", "QueueLimit"]]);
    await page.waitForSelector("#source.live");
  });

  await t.test("plots what `allot usage` says", async () => {
    await page.selectOption("#period", "7");
    await page.waitForFunction(() => document.querySelectorAll(".day").length === 7);
    const {usage} = JSON.parse(run(`${BUILD}/allot`, ["usage", "-ojson", ...access]));
    assert.deepEqual(await textsOf(page, "#usage .caption"), usage.map(({name, gpuSeconds}) => `${name} ${Math.round(gpuSeconds / 3600)}`));
    const parts = page.locator(".day[title*='vision: 300 GPU-hours'] i");
    const [vision, speech] = await parts.evaluateAll((all) => all.map((part) => part.getBoundingClientRect().height));
    assert.equal(Math.round(vision / speech), 3);
    assert.equal((await fetch(`${url}api/usage/0`)).status, 400);
  });

  await t.test("keeps focus and selection while what is around them changes", async () => {
    const tile = page.locator(".tile[data-key=node-7]");
    await tile.focus();
    await page.evaluate(() => getSelection().selectAllChildren(document.querySelector("#waiting .name")));
    kubectl(["cordon", "node-7"]);
    await tile.getByText("cordoned").waitFor();
    assert.deepEqual(await page.evaluate(() => [document.activeElement.dataset.key, `${getSelection()}`]), ["node-7", "default/second"]);
  });

  await t.test("follows the pod whose dialog is open", async () => {
    await page.click("#waiting .name");
    await page.waitForSelector("#why >> text=limit of 0.5");
    const first = JSON.parse(kubectl(["get", "pod/first", "-ojson"]));
    kubectl(["annotate", `node/${first.spec.nodeName}`, `allot.gpu/drain=${first.metadata.annotations["allot.gpu/devices"]}`]);
    await page.waitForSelector("#why >> text=It is running on node", {timeout: 60_000});
    await page.keyboard.press("Escape");
  });

  await t.test("warns, wherever the page is scrolled to, while the server is suspended", async () => {
    await page.setViewportSize({width: 760, height: 400});
    await page.locator(".node").last().scrollIntoViewIfNeeded();
    server.kill("SIGSTOP");
    await page.waitForSelector("header .stale >> text=/this is \\d+ s old.*allot dashboard does not answer/");
    assert.ok(await page.evaluate(() => scrollY > 0) && await isInView(page, "header .stale"));
    assert.equal(await page.locator("#source.live").count(), 0);
    server.kill("SIGCONT");
    await page.waitForSelector("#source.live");
    assert.ok(await page.isHidden("header .stale"));
  });

  await t.test("warns when the API server has gone, with the age of the data and not of the reply", async () => {
    process.kill(parseInt(readFileSync(`${dir}/kube-apiserver.pid`, "utf8")), "SIGKILL");
    await page.waitForSelector("header .stale >> text=/this is [5-9] s old/");
    assert.doesNotMatch(await page.innerText("header .stale"), /allot dashboard/);
    assert.ok(await isInView(page, "header .stale"));
  });
});
