// Runs the real binary, and opens what it writes in Chromium, or in Firefox if VIEWER_BROWSER says so.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium, firefox } from "playwright-core";

export const repo = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const BINARY = resolve(process.env.DISPROOF ?? repo("target/debug/disproof"));
export const FLASH_SALE = repo("models/flash_sale.yaml");
export const MARKETPLACE = repo("fixtures/bench/marketplace.yaml");
export const SHOP = repo("viewer/test/shop.py");
export const DOUBLE_CHARGE = "oblig.charge_card.idempotency.0";
export const LOST_UPDATE = "oblig.restock.add_stock.transaction_serializability.0";
export const PHONE = { viewport: { width: 390, height: 844 } };
export const IN_FIREFOX = process.env.VIEWER_BROWSER === "firefox";

const folder = mkdtempSync(join(tmpdir(), "disproof-viewer-"));
const program = (name) => execFileSync("which", [name], { encoding: "utf8" }).trim();
// This channel drives a stock Firefox, through WebDriver BiDi. Playwright is held at 1.63, because 1.65
// sends a command that Firefox ESR 153 lacks.
const browser = await (IN_FIREFOX
  ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX ?? program("firefox-esr") })
  : chromium.launch({
      executablePath: process.env.CHROMIUM ?? program("chromium"),
      args: ["--disable-gpu", "--disable-quic"],
    }));

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export const scratch = (name) => join(folder, name);
export const read = (name) => readFileSync(resolve(folder, name), "utf8");
export const write = (name, text) => writeFileSync(scratch(name), text);

/** Runs disproof in the scratch folder, and gives its standard output. */
export function disproof(code, ...args) {
  const run = spawnSync(BINARY, args, { cwd: folder, encoding: "utf8" });
  assert.equal(run.status, code, run.stderr || String(run.error));
  return run.stdout;
}

/** Opens a URL. The test fails on a console error, or on a request that `allowed` refuses. */
export async function visit(test, url, allowed, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => {
    // Chromium logs each refusal of the explorer's server, which the page then reports.
    const isRefusal = /^http:.*\/(walk|search)$/.test(message.location().url);
    if (message.type() === "error" && !isRefusal) problems.push(message.text());
  });
  page.on("request", (request) => allowed(request.url()) || problems.push(`request for ${request.url()}`));
  test.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return page;
}

/** Opens a file of the scratch folder, offline. */
export function open(test, name, route = {}, options = {}) {
  const url = pathToFileURL(scratch(name)).href;
  const isThePage = (requested) => requested.split("#")[0] === url || requested === "data:,";
  return visit(test, `${url}#${new URLSearchParams(route)}`, isThePage, { offline: !IN_FIREFOX, ...options });
}

export const routeOf = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));

export const button = (page, name) => page.getByRole("button", { name });
export const cardOf = (page, id) => page.locator(`.card[data-id="${id}"]`);
export const lineOf = (file, number) => read(file).split("\n")[number - 1];

/** Follows a link within the page, and waits for the page to have heard of it. */
export function goTo(page, route) {
  return page.evaluate(
    (hash) => {
      const heard = new Promise((resolve) => addEventListener("hashchange", () => resolve(), { once: true }));
      location.hash = hash;
      return heard;
    },
    String(new URLSearchParams(route)),
  );
}

/** The text of each match that the window, or a pane around it, cuts off or hides. */
export function outOfView(page, selector, { sidewaysOnly = false } = {}) {
  return page.locator(selector).evaluateAll((all, sidewaysOnly) => {
    const isCut = (element) => {
      const box = element.getBoundingClientRect();
      const frames = [new DOMRect(0, 0, innerWidth, innerHeight)];
      for (let pane = element.parentElement; pane !== document.body; pane = pane.parentElement) {
        if (getComputedStyle(pane).overflowX !== "visible") frames.push(pane.getBoundingClientRect());
      }
      const sideways = (frame) => box.left < frame.left - 1 || box.right > frame.right + 1;
      const upright = (frame) => box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
      if (!element.checkVisibility()) return !sidewaysOnly;
      return frames.some((frame) => sideways(frame) || (!sidewaysOnly && upright(frame)));
    };
    return all.filter(isCut).map((element) => element.textContent || element.outerHTML);
  }, sidewaysOnly);
}

/** The words outside source code that are split between lines. */
export function brokenWords(page) {
  return page.evaluate(() => {
    const [walker, range, broken] = [
      document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT),
      new Range(),
      [],
    ];
    while (walker.nextNode()) {
      const text = walker.currentNode;
      if (text.parentElement.closest("script, svg, .code")) continue;
      for (const { 0: word, index } of text.data.matchAll(/\w+/g)) {
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        if (new Set([...range.getClientRects()].map(({ top }) => Math.round(top))).size > 1)
          broken.push(word);
      }
    }
    return broken;
  });
}
