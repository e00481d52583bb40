// A sketch on the page.

import assert from "node:assert/strict";
import { test } from "node:test";

import { SHOP, button, disproof, goTo, lineOf, open, outOfView, read } from "./support.js";

const OVERSOLD = "oblig.never_oversold";

disproof(1, "check", SHOP, "--html", "shop.html", "--traces", "traces");
const trace = JSON.parse(read(`traces/${OVERSOLD}.json`));
const items = (page, title) =>
  page.locator(`.details section:has(> h3:text-is("${title}")) li`).allInnerTexts();
const cells = (rows) =>
  rows.evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent).join("|")));

test("the graph has handlers, tables, queues, services and the cache, with who uses what", async (t) => {
  const page = await open(t, "shop.html");
  const labels = await page.locator(".graph .node").evaluateAll((all) => all.map((node) => node.ariaLabel));
  assert.deepEqual(
    labels.map((label) => label.replace(/,.*[✕○]/, "")),
    [
      "service charge 1 disproven",
      "request checkout",
      "job pay",
      "queue pay queue",
      "table stock 1 disproven",
      "table orders 1 clean",
      "table prices",
      "cache cache",
    ],
  );
  await button(page, "request checkout").click();
  assert.deepEqual(await items(page, "Reads"), ["stock"]);
  assert.deepEqual(await items(page, "Writes"), ["orders", "prices", "stock"]);
  assert.deepEqual(await items(page, "To"), ["pay queue pay(order_id)"]);
  await button(page, "table orders").click();
  assert.deepEqual(await items(page, "Written by"), ["checkout", "pay"]);
  await page.locator(".details .source-link").click();
  assert.match(await page.locator(".marked").textContent(), /create table orders/);
});

test("each step marks its line beside the diagram, and shows the attempt's variables", async (t) => {
  const page = await open(t, "shop.html", { obligation: OVERSOLD, step: 1 });
  for (const { location, variables = {} } of trace.steps) {
    assert.equal(await page.locator(".source-pane .marked").textContent(), lineOf(SHOP, location.line));
    assert.deepEqual(await outOfView(page, ".source-pane .marked"), []);
    assert.deepEqual(await page.locator(".variables dt").allTextContents(), Object.keys(variables));
    await page.keyboard.press("ArrowRight");
  }
  assert.ok(trace.steps.some(({ variables }) => variables?.left === "1"));
  assert.ok((await page.locator(".lifeline .open").count()) > 0);
});

test("tables show what is committed, what is not yet, and what changed", async (t) => {
  const update = trace.steps.findIndex(({ description }) => description.includes("update stock"));
  const page = await open(t, "shop.html", { obligation: OVERSOLD, step: update + 1 });
  const stock = () => cells(page.locator('table:has(caption :text-is("stock")) tr'));
  const writer = `|${trace.steps[update].actor}, uncommitted`;
  assert.deepEqual(await stock(), ["|sku|available", "|'book'|1", writer, "~|'book'|1 0"]);
  await page.keyboard.press("End");
  assert.deepEqual(await stock(), ["|sku|available", "~|'book'|0 -1"]);
  const assertion = await page.locator(".verdict .assertion").textContent();
  assert.ok([trace.assertion.text, ...trace.assertion.explanation].every((line) => assertion.includes(line)));
  assert.match(assertion, /available=-1/);
  assert.doesNotMatch(await page.locator(".verdict").textContent(), /`/);
});

test("what no execution reached is dimmed, to the end of its statement", async (t) => {
  const page = await open(t, "shop.html");
  for (const route of [
    { operation: "checkout" },
    { file: "shop.py", line: 1 },
    { obligation: OVERSOLD, step: 1 },
  ]) {
    await goTo(page, route);
    const dimmed = await page.locator(".unreached").allTextContents();
    assert.deepEqual(
      dimmed.map((text) => text.trim()),
      ['sql("""', "delete from prices where sku = :sku", '""")'],
    );
  }
  await goTo(page, { operation: "checkout" });
  assert.match(await page.locator(".code").last().textContent(), /^def take_one/);
});
