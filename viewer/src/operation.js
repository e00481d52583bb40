// The operation view: requirements with their verdicts, and the program or a sketch's code.

import { exploreLink, playLink } from "./card.js";
import { classes, code, html, prose, whole, words } from "./dom.js";
import { href, stepHref } from "./route.js";
import { codeBlock, rowAt, sourceLink, unreachedNote } from "./source.js";
import { STATUSES, blamed, chip, matters, propertyName } from "./status.js";

/** @param {Page} page @param {Card} card @param {string} operation */
function requirement(page, card, operation) {
  const name = html("a", { href: href({ operation, obligation: card.id }) }, propertyName(card));
  const key = page.language === "conseqa" && card.key;
  const about = [card.subject !== operation && `of ${card.subject}`, key && `by ${key}`];
  const text = html("span", { class: "muted" }, words(about.filter(Boolean).join(" ")));
  return html(
    "li",
    {},
    chip(card.status),
    html("span", {}, name, " ", text),
    playLink(card),
    exploreLink(page, card),
  );
}

/** @param {Frame} frame @param {Line} line */
function clashesAt({ clash, location }, { location: { file, line, column } }) {
  return clash && location?.file === file && location.line === line && location.column === column;
}

/** @param {Card} card @param {number} step Or -1 for the last. @param {string} operation */
function faultMark(card, step, operation) {
  const length = card.trace?.frames.length ?? 0;
  const target = length > 0 ? stepHref(card, step < 0 ? length - 1 : step) : null;
  const whose = card.operation === operation ? "" : ` of ${card.subject}`;
  const what = card.trace?.assertion ? `${card.subject} fails` : `at fault: ${propertyName(card)}${whose}`;
  const text = `${STATUSES[card.status].mark} ${what}`;
  return html("a", { class: `chip ${card.status}`, href: target }, words(text));
}

/** The violations that this line is the cause of. @param {Line} line @param {Card[]} cards */
function faultsAt(line, cards) {
  return cards.flatMap((card) => {
    const step = card.trace?.frames.findLastIndex((frame) => clashesAt(frame, line)) ?? -1;
    return step >= 0 || card.culprits.includes(line.subject) ? [{ card, step }] : [];
  });
}

/**
 * @param {Line[]} lines @param {Card[]} cards @param {string} operation
 * @param {string} [holder] The transaction that they are the statements of.
 * @returns {HTMLElement}
 */
function lineList(lines, cards, operation, holder) {
  const item = (/** @type {Line} */ line) => {
    const faults = faultsAt(line, cards);
    const premises = faults.flatMap(({ card }) => blamed(card, holder ?? line.subject));
    const reasons = [...new Map(premises.map((premise) => [premise.text, premise])).values()];
    const marks = faults.map(({ card, step }) => faultMark(card, step, operation));
    const text = html(
      "div",
      {},
      html("b", {}, line.keyword.replaceAll("_", " ")),
      line.subject && [" ", code(line.subject)],
      [" ", html("span", { class: "muted" }, words(line.detail))],
      line.facts.map((fact) => [" ", html("span", { class: "tag" }, words(fact))]),
      marks.length > 0 && html("div", { class: "marks" }, marks),
      reasons.map(({ text, location }, at) =>
        html("p", {}, prose(text), " ", at > 0 && sourceLink(location)),
      ),
    );
    const label = line.label && html("span", { class: "label" }, line.label);
    const arms = line.arms.map(({ name, steps }) => {
      const body =
        steps.length > 0 ? lineList(steps, cards, operation) : html("p", { class: "muted" }, "goes on");
      return html("div", { class: "arm" }, html("h4", {}, name), body);
    });
    const head = html("div", { class: "line" }, label, text, sourceLink((reasons[0] ?? line).location));
    const statements =
      line.statements.length > 0 && lineList(line.statements, cards, operation, line.subject);
    return html(
      "li",
      {},
      html("div", { class: classes("box", marks.length > 0 && "at-fault") }, head, statements),
      arms,
    );
  };
  return html("ol", { class: "lines" }, lines.map(item));
}

/** A sketch's function, with a mark under each line where a trace goes wrong. @param {Page} page @param {Span} span @param {Card[]} cards @param {string} operation */
function functionBlock(page, { location: { file, line }, last_line }, cards, operation) {
  const block = codeBlock(page, file, line, last_line);
  for (const card of cards) {
    const clash = card.trace?.frames.findLast((frame) => frame.clash)?.location;
    const places = [card.trace?.assertion?.location, clash].filter((place) => place?.file === file);
    for (const row of new Set(places.map((place) => place && rowAt(block, place.line)))) {
      row?.classList.add("failed");
      row?.after(html("p", { class: "marks" }, faultMark(card, -1, operation)));
    }
  }
  return block;
}

/** @param {Page} page @param {Program} program */
export function operationView(page, { operation, facts, inputs, steps, code: spans }) {
  const node = page.graph.nodes.find(
    ({ kind, id, role }) => (kind === "operation" || role) && id === operation,
  );
  const own = page.cards.filter((card) => card.operation === operation && matters(card));
  const told = page.cards.flatMap((card) => [card, ...card.others]);
  const [requirements, hazards] = [false, true].map((hazard) => {
    const items = own
      .filter((card) => card.hazard === hazard)
      .map((card) => requirement(page, card, operation));
    return items.length > 0 && html("ul", { class: "requirements" }, items);
  });
  const section = (/** @type {string} */ title, /** @type {Child} */ body) =>
    body && html("section", { "aria-label": title }, html("h3", {}, title), body);
  const blocks = spans.map((span) => functionBlock(page, span, told, operation));
  const home = node?.service && html("small", { class: "muted" }, words(`in ${node.service}`));
  return html(
    "main",
    { class: "program scrolls", tabindex: -1 },
    html(
      "h2",
      {},
      whole(operation),
      " ",
      home,
      facts.map((fact) => [" ", html("span", { class: "tag" }, fact)]),
    ),
    page.language === "conseqa" && node?.details.map((detail) => html("p", {}, detail)),
    section(
      "Requirements",
      requirements || (page.language === "conseqa" && html("p", { class: "muted" }, "None.")),
    ),
    section("Hazards", hazards),
    section("Inputs", inputs.length > 0 && lineList(inputs, told, operation)),
    section("Program", steps.length > 0 && lineList(steps, told, operation)),
    section("Code", blocks.length > 0 && [blocks, unreachedNote(blocks)]),
  );
}
