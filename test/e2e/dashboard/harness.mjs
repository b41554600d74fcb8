// `allot dashboard`, and a browser to look at it with.
import assert from "node:assert/strict";
import {execFileSync, spawn} from "node:child_process";
import {once} from "node:events";
import {createRequire} from "node:module";
import path from "node:path";
import {createInterface} from "node:readline";
import {fileURLToPath} from "node:url";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const BUILD = path.resolve(process.env.ALLOT_BUILD_DIR ?? path.join(ROOT, "build"));
const {chromium} = createRequire(path.join(ROOT, ".tools/lint/"))("playwright-core");

export const run = (program, args, input) => execFileSync(program, args, {input, encoding: "utf8", maxBuffer: 1 << 28});
export const asList = (items) => JSON.stringify({apiVersion: "v1", kind: "List", items});

export const launchBrowser = () => chromium.launch({
  executablePath: run("sh", ["-c", "command -v chromium"]).trim(),
  args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});

/** Serves until the test ends. */
export async function serve(t, args, input = "") {
  const server = spawn(path.join(BUILD, "allot"), ["dashboard", "--port=0", ...args], {stdio: ["pipe", "pipe", "inherit"]});
  t.after(() => server.kill("SIGKILL"));
  server.stdin.end(input);
  const [line] = await Promise.race([once(createInterface(server.stdout), "line"), once(server, "exit")]);
  assert.match(String(line), /http:/, "allot dashboard did not start");
  return {server, url: line.match(/http:\S+/)[0]};
}

/** The page, once it is drawn. An error in its scripts, or anything that its policy forbids, fails the test. */
export async function visit(t, browser, url, viewport = {width: 1280, height: 800}) {
  const page = await browser.newPage({viewport});
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => message.text().includes("Content Security Policy") && errors.push(message.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  await page.locator("#totals b").first().waitFor();
  return page;
}

export const textsOf = (page, selector) => page.locator(selector).allInnerTexts();
/** The cells of each row. */
export const cellsOf = (page, selector) =>
  page.locator(selector).evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
export const totalsOf = async (page) => Object.fromEntries((await cellsOf(page, "#totals > *")).map((cells) => cells.reverse()));

export async function isInView(page, selector) {
  const box = await page.locator(selector).first().boundingBox();
  return box !== null && box.y >= 0 && box.y + box.height <= page.viewportSize().height;
}
