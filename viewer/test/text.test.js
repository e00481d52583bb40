// Users' text stays text, in the page and in Mermaid itself.

import assert from "node:assert/strict";
import { test } from "node:test";

import { FLASH_SALE, disproof, open, read, repo, write } from "./support.js";

const MARKUP = `</script><img src=x>"'&amp;`;
const SYNTAX = "end; %%{init:{}}%% #35; a->>b: `x` $$y$$ style:#f; @{";
const OPERATION = `${MARKUP}op`;

write(
  "odd.yaml",
  read(FLASH_SALE)
    .replace(
      "  charge_card:\n",
      () => `  ${JSON.stringify(OPERATION)}:\n    description: ${JSON.stringify(MARKUP + SYNTAX)}\n`,
    )
    .replace("name: payment provider", () => `name: ${JSON.stringify(SYNTAX)}`),
);
const { results } = JSON.parse(disproof(1, "check", "odd.yaml", "--traces", "traces", "--json"));
const withTraces = results.filter(({ trace }) => trace);

test("markup in a title, an id or a description is shown as it was written", async (t) => {
  disproof(0, "viz", "odd.yaml", "--verify", "--title", `</title>${MARKUP}`);
  const page = await open(t, "odd.html");
  assert.equal(await page.title(), `</title>${MARKUP}`);
  await page.getByRole("button", { name: `operation ${OPERATION}` }).dblclick();
  assert.equal(await page.locator(".program > p").first().textContent(), MARKUP + SYNTAX);
  await page.locator(".requirements .play").first().click();
  assert.equal(await page.locator(".lane-head.external b").textContent(), SYNTAX);
  assert.equal(await page.locator("img").count(), 0);
  await page.locator(".step .source-link").last().click();
  await page.locator(".source").waitFor();
  assert.equal(await page.locator("img").count(), 0);
});

test("Mermaid draws each exported diagram, with every actor and sentence intact", async (t) => {
  write("blank.html", "<!doctype html><meta charset=utf-8>");
  const page = await open(t, "blank.html");
  await page.addScriptTag({ path: repo("viewer/node_modules/mermaid/dist/mermaid.min.js") });
  const squeeze = (text) => text.replace(/\s/g, "");
  assert.ok(withTraces.length >= 4);
  for (const { trace } of withTraces) {
    const diagram = disproof(1, "replay", "odd.yaml", trace.file, "--format", "mermaid");
    const drawn = await page.evaluate(async (source) => {
      document.body.innerHTML = (await window.mermaid.render("diagram", source)).svg;
      return [...document.querySelectorAll("text")].map((text) => text.textContent).join("");
    }, diagram);
    const { actors, steps, conclusion } = JSON.parse(read(trace.file));
    for (const text of [...actors.map((it) => it.name), ...steps.map((it) => it.description), conclusion]) {
      assert.ok(squeeze(drawn).includes(squeeze(text)), `no ${text} in ${drawn}`);
    }
  }
});
