// Links, the history, and the keyboard. Firefox runs these too.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  DOUBLE_CHARGE,
  FLASH_SALE,
  MARKETPLACE,
  button,
  cardOf,
  disproof,
  goTo,
  open,
  outOfView,
} from "./support.js";

disproof(1, "check", FLASH_SALE, "--html", "sale.html");
disproof(0, "viz", MARKETPLACE, "--out", "market.html");
const scrollTop = (page, selector) => page.locator(selector).evaluate((pane) => Math.round(pane.scrollTop));
const focused = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
const fragment = (page) => page.evaluate(() => location.hash);

test("the address leads to the card that is open, and to the box that is selected", async (t) => {
  const page = await open(t, "sale.html");
  await button(page, "operation charge_card").click();
  await cardOf(page, DOUBLE_CHARGE).locator(".card-title").click();
  await page.reload();
  assert.deepEqual(await page.locator(".card[open]").evaluateAll((all) => all.map((it) => it.dataset.id)), [
    DOUBLE_CHARGE,
  ]);
  assert.equal(await page.locator(".selected .name").textContent(), "charge_card");
  await cardOf(page, DOUBLE_CHARGE).locator(".card-title").click();
  assert.doesNotMatch(await fragment(page), /obligation/);
});

test("a link to what does not exist says so, and shows what does", async (t) => {
  const page = await open(t, "sale.html");
  const proven = "oblig.restock.idempotency.0";
  for (const [route, message, view] of [
    [{ obligation: "gone", step: 3 }, /no obligation or hazard “gone”/, ".graph"],
    [{ operation: "gone" }, /no operation “gone”/, ".graph"],
    [{ box: "gone" }, /no box “gone”/, ".graph"],
    [{ nonsense: "" }, /no view called “nonsense”/, ".graph"],
    [{ file: "gone.yaml", line: 1 }, /no file “gone.yaml”/, ".graph"],
    [{ file: "flash_sale.yaml", line: 9999 }, /no line “9999”/, ".source"],
    [{ file: "flash_sale.yaml", line: "x" }, /no line “x”/, ".source"],
    [{ obligation: DOUBLE_CHARGE, step: 999 }, /no step “999”/, ".player"],
    [{ obligation: DOUBLE_CHARGE, trace: 9, step: 1 }, /no trace “9”/, ".card[open]"],
    [{ obligation: proven, step: 1 }, /has no trace/, `.card[open][data-id="${proven}"]`],
    [{ operation: "restock" }, /^$/, ".program"],
  ]) {
    await goTo(page, route);
    assert.match(await page.locator(".notices").innerText(), message);
    assert.ok(await page.locator(view).isVisible(), view);
  }
});

test("a selection shows its details, and Back returns to the old place", async (t) => {
  const page = await open(t, "market.html");
  await page.locator(".panel").evaluate((panel) => (panel.scrollTop = 900));
  await button(page, "operation op.accrue_sale").click();
  assert.deepEqual(await outOfView(page, ".scope h2, .details nav"), []);

  const short = await open(t, "sale.html", {}, { viewport: { width: 1200, height: 420 } });
  for (const [route, pane] of [
    [{ operation: "place_order" }, ".program"],
    [{ obligation: DOUBLE_CHARGE }, ".panel"],
    [{ obligation: DOUBLE_CHARGE, step: 11 }, ".sequence"],
  ]) {
    await goTo(short, route);
    const link = short.locator(`${pane} .source-link:visible`).last();
    await link.focus();
    const [before, text] = [await scrollTop(short, pane), await link.textContent()];
    assert.ok(before > 0, pane);
    await short.keyboard.press("Enter");
    await short.locator(".top button", { hasText: "Back" }).click();
    await short.locator(pane).waitFor();
    assert.deepEqual([await scrollTop(short, pane), await focused(short)], [before, text]);
  }
});

test("one Tab leads from a search result to its program, and arrows move among boxes in view", async (t) => {
  const page = await open(t, "market.html");
  await page.getByRole("searchbox").fill("op.accrue_sale");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  assert.equal(await focused(page), "Open the program");
  await page.keyboard.press("Shift+Tab");
  const visited = new Set([await focused(page)]);
  await button(page, "Zoom in").evaluate((zoom) => [1, 2, 3].forEach(() => zoom.click()));
  for (const key of ["ArrowUp", "ArrowUp", "ArrowLeft", "ArrowLeft", "ArrowRight", "ArrowDown"]) {
    await page.keyboard.press(key);
    visited.add(await focused(page));
    assert.deepEqual(await outOfView(page, ".node:not(.service):focus .shape"), []);
  }
  assert.ok(visited.size >= 4, [...visited].join());
});

test("focus survives a button that is disabled or goes, and the model's text takes keys", async (t) => {
  const page = await open(t, "sale.html", { obligation: DOUBLE_CHARGE, step: 9 });
  await button(page, "Next").focus();
  await page.keyboard.press("Enter");
  assert.ok(await button(page, "Next").isDisabled());
  assert.equal(await focused(page), "Next →");
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowLeft");
  assert.equal(await focused(page), "Step 9");

  await goTo(page, { box: "operation:restock" });
  await button(page, "Show all").press("Enter");
  assert.equal(await focused(page), "Obligations");

  await goTo(page, { file: "flash_sale.yaml", line: 1 });
  await page.keyboard.press("PageDown");
  await page.waitForFunction(() => document.querySelector(".source").scrollTop > 0);
});

test("the theme follows the system, until it is switched, and a reload keeps it", async (t) => {
  const page = await open(t, "sale.html", {}, { colorScheme: "dark" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const backgrounds = ["rgb(255, 255, 255)", "rgb(20, 23, 28)"];
  const isDark = Number(await page.evaluate(() => matchMedia("(prefers-color-scheme: dark)").matches));
  assert.equal(await background(), backgrounds[isDark]);
  await button(page, "Switch between light and dark").click();
  await page.reload();
  assert.equal(await background(), backgrounds[1 - isDark]);
});
