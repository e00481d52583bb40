import assert from "node:assert/strict";
import { test } from "node:test";

import {
  DOUBLE_CHARGE,
  FLASH_SALE,
  LOST_UPDATE,
  MARKETPLACE,
  button,
  disproof,
  open,
  read,
  routeOf,
  write,
} from "./support.js";

const DEADLOCK = "hazard.deadlock.shop_db";

write(
  "waivers.yaml",
  `waivers:
  - {id: ${LOST_UPDATE}, actor: stock-team, reason: One shipment a day., expires: 2999-01-01}
  - {id: ${DOUBLE_CHARGE}, actor: payments-team, reason: Keys are coming., expires: 2001-01-01}`,
);
const outputs = ["--html", "sale.html", "--traces", "traces", "--json"];
const { results } = JSON.parse(disproof(1, "check", FLASH_SALE, "--waivers", "waivers.yaml", ...outputs));
const traceOf = (id) => JSON.parse(read(`traces/${id}.json`));
const shownCards = (page) =>
  page.locator(".card:visible").evaluateAll((all) => all.map((it) => it.dataset.id).sort());
const idsWhere = (wanted) =>
  results
    .filter(wanted)
    .map(({ id }) => id)
    .sort();

test("the double charge is reached from the system view, and can be stepped through", async (t) => {
  const { steps } = traceOf(DOUBLE_CHARGE);
  const page = await open(t, "sale.html");
  await button(page, "operation charge_card, ✕ 1 disproven").dblclick();
  assert.match(await page.locator(".at-fault").first().innerText(), /call to payment provider/);
  await page.locator(".requirements .play").first().click();

  const current = page.locator('.step[aria-current="step"]');
  for (const [index, step] of steps.entries()) {
    await page.getByText(`Step ${index + 1} of ${steps.length}`).waitFor();
    assert.ok((await current.textContent()).includes(step.description));
    assert.deepEqual(routeOf(page), { obligation: DOUBLE_CHARGE, step: String(index + 1) });
    await page.keyboard.press("ArrowRight");
  }
  assert.ok(await button(page, "Next").isDisabled());
  assert.deepEqual(await page.locator(".step.clash .arrow").allInnerTexts(), ["charge", "charge"]);
  assert.ok((await page.locator(".step.fault").count()) > 0);

  await button(page, "Back").click();
  assert.equal(routeOf(page).step, String(steps.length - 1));
  await page.goBack();
  await page.locator(".program").waitFor();
});

test("a step links to its line of the model", async (t) => {
  const { steps, clash } = traceOf(DOUBLE_CHARGE);
  const page = await open(t, "sale.html", { obligation: DOUBLE_CHARGE, step: clash[0] + 1 });
  await page.locator('.step[aria-current="step"] .source-link').click();
  const line = read(FLASH_SALE).split("\n")[steps[clash[0]].location.line - 1];
  assert.equal(await page.locator(".source .marked").textContent(), line);
  assert.match(line, /execute_effect/);
});

test("stepping either way shows the locks that are held, and what changed", async (t) => {
  const { steps } = traceOf(LOST_UPDATE);
  const page = await open(t, "sale.html", { obligation: LOST_UPDATE, step: 1 });
  const locks = page.getByRole("region", { name: "Locks" });
  const held = new Set();
  const expected = steps.map(({ changes }) => {
    const own = changes.filter(({ kind }) => kind === "lock");
    for (const { item, after } of own) held[after ? "add" : "delete"](item);
    return { held: [...held].sort(), news: own.length };
  });
  assert.ok(expected.some((state) => state.held.length > 0));
  for (const index of [...steps.keys(), ...[...steps.keys()].reverse()]) {
    await page.locator(".tick").nth(index).click();
    const shown = await locks.locator(".item:not(.gone) code").allTextContents();
    assert.deepEqual({ held: shown.sort(), news: await locks.locator(".news").count() }, expected[index]);
  }
});

test("an anomaly shows its cycle, and a deadlock who waits for whom", async (t) => {
  for (const [obligation, title] of [
    [LOST_UPDATE, /lost update/],
    [DEADLOCK, /who waits for whom/],
  ]) {
    const page = await open(t, "sale.html", { obligation, step: 1 });
    const { edges } = traceOf(obligation).cycle;
    assert.match(await page.locator(".cycle h2").textContent(), title);
    assert.equal(await page.locator(".cycle .link").count(), edges.length);
    await page.locator(".cycle a").first().click();
    await page.getByText(`Step ${edges[0].steps[0] + 1} of`).waitFor();
  }
});

test("the panel filters by status, and shows hazards and waivers", async (t) => {
  const page = await open(t, "sale.html");
  const card = (id) => page.locator(`.card[data-id="${id}"]`);
  await card(LOST_UPDATE).getByText("waived").click();
  assert.match(await card(LOST_UPDATE).innerText(), /stock-team.*One shipment a day/);
  assert.match(await card(DOUBLE_CHARGE).innerText(), /waiver lapsed/);

  await page.locator('input[value="proven"]').check();
  assert.deepEqual(
    await shownCards(page),
    idsWhere(({ outcome }) => outcome === "proven"),
  );
  await page.locator('input[value="hazard"]').check();
  const found = idsWhere(({ id, outcome }) => id.startsWith("hazard.") && outcome === "disproven");
  assert.deepEqual(await shownCards(page), found);
  assert.ok(found.includes(DEADLOCK));
});

test("a report edited by hand is overlaid, with its layers, trace and warnings", async (t) => {
  const report = JSON.parse(disproof(0, "viz", FLASH_SALE, "--example-report"));
  const edits = [
    { status: "proven", scope: "l0_only" },
    { remedy: "application" },
    { status: "proven", scope: "runtime_dependent" },
    { remedy: "runtime" },
    { status: "disproven", counterexample: { trace: [{ description: "It rains." }] } },
  ];
  const ids = edits.map((edit, index) => Object.assign(report.obligations[index], edit).id);
  write("report.json", JSON.stringify({ ...report, model_revision: 9 }));
  disproof(0, "viz", FLASH_SALE, "--report", "report.json", "--out", "overlay.html");

  const page = await open(t, "overlay.html");
  assert.match(await page.getByRole("alert").innerText(), /revision 9/);
  await page.getByLabel("L0 application").check();
  assert.deepEqual(await shownCards(page), ids.slice(0, 2).sort());
  await page.getByLabel("L1 runtime").check();
  assert.deepEqual(await shownCards(page), ids.slice(2, 4).sort());
  await page.locator('input[name="Layer"][value="any"]').check();
  await page.getByText("Play trace").click();
  assert.match(await page.locator(".step").innerText(), /environment\s+It rains/);
});

test("search and the keyboard lead to an operation", async (t) => {
  const page = await open(t, "sale.html");
  await page.getByRole("searchbox").fill("ADD_stock");
  assert.deepEqual(await page.locator(".node.lit .name").allTextContents(), ["restock"]);
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await page.locator(".program").waitFor();
  assert.deepEqual(routeOf(page), { operation: "restock" });
});

test("marketplace fits the window legibly, and no boxes overlap in either layout", async (t) => {
  disproof(0, "viz", MARKETPLACE, "--out", "market.html");
  const page = await open(t, "market.html");
  const boxes = () =>
    page
      .locator(".graph .node:not(.service) .shape")
      .evaluateAll((all) => all.map((shape) => shape.getBoundingClientRect().toJSON()));
  const overlap = (a, b) =>
    a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const overlaps = (all) => all.filter((a) => all.some((b) => a !== b && overlap(a, b)));
  const scale = () => page.locator(".graph > g").evaluate((drawing) => drawing.getCTM().a);

  assert.equal(await page.locator(".graph .operation").count(), 23);
  const fitted = await scale();
  assert.ok(fitted > 0.65, `scale ${fitted}`);
  assert.deepEqual(overlaps(await boxes()), []);
  await button(page, "Zoom in").click();
  assert.ok((await scale()) > fitted);
  await page.getByLabel("Compact").uncheck();
  assert.deepEqual(overlaps(await boxes()), []);
});
