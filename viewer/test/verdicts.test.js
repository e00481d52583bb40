// The page says no more and no less than the run found.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  DOUBLE_CHARGE,
  FLASH_SALE,
  button,
  cardOf,
  disproof,
  goTo,
  lineOf,
  open,
  routeOf,
  write,
} from "./support.js";

disproof(1, "check", FLASH_SALE, "--html", "sale.html");
const marked = (page) => page.locator(".source .marked").textContent();
const items = (page, title) =>
  page.locator(`.details section:has(> h3:text-is("${title}")) li`).allInnerTexts();

test("what is only partly checked is not green, and has no tick", async (t) => {
  disproof(0, "check", FLASH_SALE, "--only", "result_replay", "--html", "partly.html");
  const page = await open(t, "partly.html");
  const captions = await page.locator(".graph .operation .caption").allTextContents();
  assert.deepEqual(captions, ["2 unchecked", "1 proven of 3", "1 proven of 3"]);
  for (const isCompact of [false, true]) {
    await page.getByLabel("Compact").setChecked(isCompact);
    assert.equal(await page.locator(".graph :is(.proven, .clean)").count(), 0);
    assert.doesNotMatch(await page.locator(".graph").textContent(), /✓/);
  }
});

test("each count is that of the cards which it would show", async (t) => {
  const page = await open(t, "sale.html");
  const check = async (group) => {
    for (const label of await page.locator(`[aria-label="${group}"] label:visible`).all()) {
      const [count] = /\d+(?=\)| [a-z]+$)/.exec((await label.innerText()).trim()) ?? [];
      if (count === undefined) continue;
      await label.locator("input").check();
      assert.equal(await page.locator(".cards > .card").count(), Number(count), await label.innerText());
    }
    await page.locator(`input[name="${group}"][value="any"]`).check();
  };
  await check("Layer");
  await page.getByLabel("L1 runtime").check();
  assert.doesNotMatch(await page.locator(".filters").innerText(), /4 disproven/);
  await check("Status");
  await page.locator('input[name="Layer"][value="any"]').check();
  await button(page, "operation charge_card").click();
  assert.match(await page.locator(".filters").innerText(), /1 disproven\s+✓ 1 proven/);
  await check("Status");
  await check("Layer");
});

test("the line link of a card, and of a step at fault, leads to the declaration to blame", async (t) => {
  const printed = disproof(1, "check", FLASH_SALE, "--only", DOUBLE_CHARGE);
  const blamed = lineOf(FLASH_SALE, /charge is not deduplicated.*\n.*:(\d+)/.exec(printed)[1]);
  const page = await open(t, "sale.html", { obligation: DOUBLE_CHARGE });
  await cardOf(page, DOUBLE_CHARGE).locator("footer").getByText(/^line/).click();
  assert.equal(await marked(page), blamed);
  await goTo(page, { operation: "charge_card" });
  await page.locator(".at-fault .source-link").first().click();
  assert.equal(await marked(page), blamed);
  await goTo(page, { operation: "restock" });
  await page.locator(".at-fault .at-fault .source-link").first().click();
  assert.match(await marked(page), /isolation: read_committed/);
});

test("a box says what it gets from outside, and keeps reads apart from writes", async (t) => {
  const page = await open(t, "sale.html", { box: "operation:place_order" });
  assert.deepEqual(await items(page, "From"), ["outside Order"]);
  assert.deepEqual(await items(page, "To"), ["unpaid_orders Order"]);
  assert.deepEqual(await items(page, "Reads"), ["shop_db read stock"]);
  assert.doesNotMatch((await items(page, "Writes")).join(), /read/);
  await goTo(page, { box: "data:shop_db" });
  assert.equal((await items(page, "Read by")).length, 2);
  assert.deepEqual(await items(page, "From"), []);
});

test("hazards stand apart from requirements, and no sentence shows a backtick", async (t) => {
  const report = JSON.parse(disproof(0, "viz", FLASH_SALE, "--example-report"));
  report.obligations[0].evidence = [{ message: "Declare `deduplicated_by`." }];
  report.notes = [
    { subject: "restock", message: "hazard.lost_work.restock (disproven): `restock` drops work." },
  ];
  write("report.json", JSON.stringify(report));
  disproof(0, "viz", FLASH_SALE, "--report", "report.json", "--out", "report.html");
  const page = await open(t, "report.html", { operation: "restock" });
  assert.equal(await page.getByRole("region", { name: "Requirements" }).locator("li").count(), 3);
  assert.match(await page.getByRole("region", { name: "Hazards" }).innerText(), /lost work/);
  await button(page, "Show all").click();
  assert.doesNotMatch(await page.locator(".panel").textContent(), /`/);
  assert.equal(await page.locator('.panel code:has-text("deduplicated_by")').count(), 1);
});

test("search finds a schema, an input, an effect, an obligation and a field", async (t) => {
  const page = await open(t, "sale.html");
  const lit = async (query) => {
    await page.getByRole("searchbox").fill(query);
    return page.locator(".node.lit .name").allTextContents();
  };
  assert.deepEqual(await lit("Shipment"), ["restock"]);
  assert.ok((await lit("unpaid")).includes("charge_card"));
  assert.deepEqual(await lit("queue_payment"), ["place_order"]);
  assert.deepEqual(await lit("no such thing"), []);
  assert.equal(await page.locator(".system [role=status]").innerText(), "Nothing found");
  await lit("quantity");
  assert.match((await items(page, "Lines"))[0], /quantity/);
  assert.deepEqual(await lit(DOUBLE_CHARGE), ["charge_card"]);
  await page.keyboard.press("Enter");
  await page.locator(".card[open]").waitFor();
  assert.deepEqual(routeOf(page), { obligation: DOUBLE_CHARGE });
});
