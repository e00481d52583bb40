// The explorer, against a server that each test starts for itself.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";

import { BINARY, DOUBLE_CHARGE, FLASH_SALE, PHONE, SHOP } from "./support.js";
import { brokenWords, button, disproof, goTo, outOfView, read, scratch, visit } from "./support.js";

async function serve(t, ...args) {
  const options = { cwd: scratch(""), stdio: ["ignore", "pipe", "inherit"] };
  const server = spawn(BINARY, ["explore", ...args, "--port", "0", "--time-limit", "2m"], options);
  t.after(() => server.kill());
  const [url] = /http:\/\/127\.0\.0\.1:\d+\//.exec(await once(server.stdout, "data"));
  return {
    server,
    url,
    open: (options) => visit(t, url, (to) => to.startsWith(url) || to === "data:,", options),
  };
}

async function take(page, hasText) {
  const before = await page.locator(".position").textContent();
  await page.locator(".way").filter({ hasText }).first().click();
  await page.locator(".position").filter({ hasNotText: before }).waitFor();
}

test("a walk leads to the double charge, which is marked before it is taken", async (t) => {
  const page = await (await serve(t, FLASH_SALE, "--only", DOUBLE_CHARGE, "--requests", "1")).open();
  for (const step of [/starts/, /stock/, /commits|stock|listing|queue_payment/]) await take(page, step);
  while ((await page.locator(".way", { hasText: "charge_card" }).count()) === 0)
    await take(page, /place_order/);
  await take(page, /charge_card attempt 1/);
  await take(page, /calls payment provider/);
  await take(page, /charge_card attempt 1.*crashes/);
  await take(page, /charge_card attempt 2/);
  assert.match(await page.locator(".verdict").innerText(), /^Watching/);
  assert.match(await page.locator(".way").first().innerText(), /✕ violates calls payment provider/);
  await take(page, /violates/);
  assert.match(await page.locator(".verdict").innerText(), /violated[^]*payment provider .*twice/);
  assert.equal(await page.locator(".way").count(), 0);

  await page.reload();
  await page.locator(".step.clash").first().waitFor();
  await page.goBack();
  await page.getByText("Watching").waitFor();
});

test("any step of a saved trace is a start, and a search goes on from there", async (t) => {
  disproof(1, "check", SHOP, "--traces", "traces");
  const file = "traces/oblig.never_oversold.json";
  const { steps } = JSON.parse(read(file));
  const page = await (await serve(t, SHOP, "--trace", file)).open();
  await page.getByRole("link", { name: file }).click();
  await page.getByText(`Step ${steps.length} of ${steps.length}`).waitFor();

  const update = steps.findIndex(({ description }) => description.includes("update stock"));
  await button(page, `Step ${update + 1}`)
    .first()
    .click();
  await page.getByText(`Step ${update + 1} of`).waitFor();
  const other = steps[update].actor.endsWith("1") ? 2 : 1;
  while ((await page.locator(".step", { hasText: "waits for" }).count()) === 0) {
    await take(page, new RegExp(`^checkout attempt ${other} (starts|runs)`));
  }
  const lock = page.locator(".locks tr", { hasText: `attempt ${other}` });
  assert.match(await lock.locator("td").nth(1).innerText(), new RegExp(steps[update].actor));
  assert.match(await lock.locator("td").nth(2).innerText(), new RegExp(`attempt ${other}`));

  await button(page, "Find a violation from here").click();
  await page.getByText("Found a violation").waitFor();
  assert.match(await page.locator(".assertion").innerText(), /available=-1/);
  assert.equal(await page.locator(".step", { hasText: "waits for" }).count(), 1);

  await button(page, `Step ${update + 1}`)
    .first()
    .click();
  await page.getByText(`Step ${update + 1} of`).waitFor();
  await take(page, new RegExp(`${steps[update].actor}.*crashes`));
  await button(page, "Find a violation from here").click();
  await page.getByText("No violation can follow from here").waitFor();
});

test("a bad link, and a server that has stopped, get a message", async (t) => {
  const { server, open } = await serve(t, SHOP);
  const page = await open(PHONE);
  await take(page, /scenario last_copy/);
  assert.deepEqual(await outOfView(page, ".way, .ways button", { sidewaysOnly: true }), []);
  assert.deepEqual(await brokenWords(page), []);
  for (const [route, message] of [
    [{ explore: "gone" }, "no obligation or hazard “gone”"],
    [{ explore: "all", path: "rubbish" }, "leads nowhere"],
    [{ explore: "all", step: 7 }, "no step “7”"],
    [{ explore: "all", model: "0" }, "another version of the model"],
  ]) {
    await goTo(page, route);
    await page.locator(".notices", { hasText: message }).waitFor();
  }
  server.kill();
  await once(server, "exit");
  await page.locator(".way").first().click();
  await page.locator(".notices", { hasText: "The server does not answer" }).waitFor();
});

test("the server answers only to its own name, and only its own page's questions", async (t) => {
  const { url } = await serve(t, SHOP);
  const { port } = new URL(url);
  const status = async (path, headers, body) => {
    const [response] = await once(
      request(url + path, { method: body ? "POST" : "GET", headers }).end(body),
      "response",
    );
    return response.resume().statusCode;
  };
  assert.equal(await status("", {}), 200);
  assert.equal(await status("", { Host: `localhost:${port}` }), 200);
  for (const Host of [`shop.example:${port}`, `localhost.example:${port}`, "127.0.0.1"]) {
    assert.equal(await status("", { Host }), 403);
  }
  assert.equal(await status("shop.py", {}), 404);
  assert.equal(await status("search", { "Content-Type": "text/plain" }, "{}"), 415);
  assert.equal(await status("walk", { "Content-Type": "application/json" }, "{"), 400);
});
