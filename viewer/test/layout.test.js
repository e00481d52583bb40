// What matters is in view and readable, in a wide window and a narrow one. Firefox runs these too.

import assert from "node:assert/strict";
import { test } from "node:test";

import { DOUBLE_CHARGE, FLASH_SALE, IN_FIREFOX, LOST_UPDATE, MARKETPLACE, PHONE, SHOP } from "./support.js";
import { brokenWords, button, disproof, goTo, open, outOfView, read, write } from "./support.js";

const ACCRUAL = "oblig.op.accrue_sale.recoverability.0";
const CURRENT = '.step[aria-current="step"]';
const READABLE = ":is(a, button:not(.tick), input, code, .id, .chip, h1, h2, p):not(.table *)";

disproof(1, "check", MARKETPLACE, "--only", ACCRUAL, "--html", "market.html");
disproof(1, "check", FLASH_SALE, "--html", "sale.html");
disproof(1, "check", SHOP, "--html", "shop.html");

for (const [size, options] of [
  ["wide", {}],
  ["narrow", PHONE],
]) {
  test(`each step of a long trace brings its lane, its arrows and its changes into a ${size} window`, async (t) => {
    const page = await open(t, "market.html", { obligation: ACCRUAL, step: 1 }, options);
    const steps = await page.locator(".step").count();
    assert.ok(steps > 30);
    // A narrow window has room for the first change only.
    const news = size === "wide" ? ".news" : ".news >> nth=0";
    for (let step = 2; step <= steps; step++) {
      await page.keyboard.press("ArrowRight");
      assert.deepEqual(
        await outOfView(page, `${CURRENT} :is(.sentence, .arrow, .arrow > span)`),
        [],
        `step ${step}`,
      );
      assert.deepEqual(await outOfView(page, news), [], `step ${step}`);
      const { isNamed, isCovered } = await page.locator(CURRENT).evaluate((row) => {
        const head = document.querySelector(`.lane-head[title="${row.querySelector(".who b").textContent}"]`);
        const [box, sentence] = [head, row.firstElementChild].map((it) => it.getBoundingClientRect());
        const isCovered = box.bottom > sentence.top + 1 || (innerWidth > 900 && box.left < sentence.right);
        return { isNamed: head.firstElementChild.checkVisibility() && box.right <= innerWidth, isCovered };
      });
      assert.deepEqual({ step, isNamed, isCovered }, { step, isNamed: true, isCovered: false });
    }
    const colours = await page
      .locator(".lane-head.attempt")
      .evaluateAll((all) => all.map((head) => getComputedStyle(head).borderTopColor));
    assert.ok(colours.length > 5);
    assert.equal(new Set(colours).size, colours.length);
  });
}

test("at 390 px no view is cut off, and no word is broken", async (t) => {
  for (const [file, routes] of [
    [
      "sale.html",
      [
        { obligation: DOUBLE_CHARGE },
        { operation: "place_order" },
        { obligation: LOST_UPDATE, step: 10 },
        { file: "flash_sale.yaml", line: 58 },
      ],
    ],
    [
      "market.html",
      [
        { box: "operation:op.accrue_sale" },
        { operation: "op.accrue_sale" },
        { obligation: ACCRUAL, step: 30 },
      ],
    ],
    [
      "shop.html",
      [
        { obligation: "oblig.never_oversold" },
        { operation: "checkout" },
        { obligation: "oblig.never_oversold", step: 9 },
      ],
    ],
  ]) {
    const page = await open(t, file, {}, PHONE);
    for (const route of routes) {
      await goTo(page, route);
      const cut = await outOfView(page, READABLE, { sidewaysOnly: true });
      assert.deepEqual({ route, cut, broken: await brokenWords(page) }, { route, cut: [], broken: [] });
    }
  }
});

test("at 390 px a selected box shows its details, and a trace several steps", async (t) => {
  const page = await open(t, "sale.html", {}, PHONE);
  await button(page, "operation restock").click();
  assert.deepEqual(await outOfView(page, ".scope h2, .details nav"), []);
  await goTo(page, { obligation: LOST_UPDATE, step: 3 });
  await button(page, "Next").click();
  assert.ok((await page.locator(".step").count()) - (await outOfView(page, ".step")).length >= 3);
});

test(
  "a pinch zooms the graph",
  { skip: IN_FIREFOX && "only Chromium can be sent two touches" },
  async (t) => {
    const page = await open(t, "sale.html", {}, { ...PHONE, hasTouch: true, isMobile: true });
    const scale = () => page.locator(".graph > g").evaluate((drawing) => drawing.getCTM().a);
    const [before, session] = [await scale(), await page.context().newCDPSession(page)];
    const touch = (type, ...xs) =>
      session.send("Input.dispatchTouchEvent", { type, touchPoints: xs.map((x, id) => ({ x, y: 300, id })) });
    await touch("touchStart", 160, 220);
    await touch("touchMove", 130, 250);
    await touch("touchEnd");
    assert.ok(Math.abs((await scale()) / before - 2) < 0.05);
    await button(page, "Fit").tap();
    await button(page, "operation restock").tap();
    assert.equal(await page.locator(".scope h2").innerText(), "restock");
  },
);

test("long names stay within their boxes, and ids stay whole where they fit", async (t) => {
  const long = (name) => `${name}_${"with_a_very_long_name".repeat(6)}`;
  const text = read(FLASH_SALE).replace(/\b(charge_card|billing|unpaid_orders)\b/g, long);
  write("long.yaml", text);
  disproof(1, "check", "long.yaml", "--only", "idempotency", "--html", "long.html");
  const page = await open(t, "long.html");
  const spilt = (nodes) =>
    nodes
      .filter(
        (node) => node.querySelector(".name").getBBox().width > node.querySelector(".shape").getBBox().width,
      )
      .map((node) => node.ariaLabel);
  assert.deepEqual(await page.locator(".graph .node").evaluateAll(spilt), []);
  const id = `oblig.${long("charge_card")}.idempotency.0`;
  for (const route of [
    { obligation: id },
    { operation: long("charge_card") },
    { obligation: id, step: 11 },
  ]) {
    await goTo(page, route);
    assert.deepEqual(await outOfView(page, READABLE, { sidewaysOnly: true }), []);
  }

  const market = await open(t, "market.html", { obligation: ACCRUAL, step: 30 });
  const wrapped = (ids) =>
    ids
      .filter((it) => it.offsetHeight > 1.5 * parseFloat(getComputedStyle(it).lineHeight))
      .map((it) => it.textContent);
  assert.deepEqual(await market.locator(".lane-head .id, .who .id").evaluateAll(wrapped), []);
  assert.deepEqual(await brokenWords(market), []);
});
