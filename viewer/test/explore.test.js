import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { test } from "node:test";

import { BINARY, FLASH_SALE, scratch, visit, write } from "./support.js";

test("the Explorer leads to the double charge, in our words", { timeout: 120_000 }, async (t) => {
  mkdirSync(scratch("ui"));
  write("ui/app.js", "throw new Error('the project has its own ui folder');");
  const args = [
    "explore",
    FLASH_SALE,
    "--only",
    "oblig.charge_card.idempotency.0",
    "--requests",
    "1",
    "--port",
    "0",
  ];
  const server = spawn(BINARY, args, { cwd: scratch(""), stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => server.kill());
  const [url] = /http:\/\/127\.0\.0\.1:\d+\//.exec(await once(server.stdout, "data"));

  const page = await visit(t, url, (requested) => requested.startsWith(url));
  const choices = page.locator("h2:text('Next Action Choices') + ul a");
  const path = page.locator(".path-list a");
  const take = async (hasText) => {
    const length = await path.count();
    await choices.filter({ hasText }).first().click();
    await path.nth(length).waitFor();
  };
  await choices.first().waitFor();
  await take("Init 0");
  for (const step of [
    "starts",
    "locks",
    "reads",
    "writes stock",
    "writes listing",
    "queue_payment",
    "commits",
  ]) {
    await take(new RegExp(`place_order attempt 1.* ${step}`));
  }
  await page.locator(".main-flex-right", { hasText: "stock(sku#1)" }).waitFor();
  await take("charge_card attempt 1");
  await take("charge_card attempt 1 calls payment provider");
  await take("charge_card attempt 1 crashes");
  await take("charge_card attempt 2");
  await take("VIOLATION: charge_card attempt 2 calls payment provider");
  await page.locator(".main-flex-right", { hasText: "VIOLATION" }).waitFor();
  assert.match(await page.locator(".main-flex-right").innerText(), /payment provider .*twice/);
});
