// Runs the real binary, and opens what it writes in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

export const repo = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const BINARY = resolve(process.env.DISPROOF ?? repo("target/debug/disproof"));
export const FLASH_SALE = repo("models/flash_sale.yaml");

const folder = mkdtempSync(join(tmpdir(), "disproof-viewer-"));
const executablePath =
  process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });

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
    // Chromium asks any server for an icon, and stateright's Explorer has none.
    const isIcon = message.location().url.endsWith("/favicon.ico");
    if (message.type() === "error" && !isIcon) problems.push(message.text());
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
  const isThePage = (requested) => requested.split("#")[0] === url;
  return visit(test, `${url}#${new URLSearchParams(route)}`, isThePage, { offline: true, ...options });
}

export const routeOf = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));
