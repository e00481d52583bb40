// The operation view: requirements with their verdicts, inputs, and the program.

import { classes, html } from "./dom.js";
import { playLink } from "./panel.js";
import { href, stepHref } from "./route.js";
import { sourceLink } from "./source.js";
import { STATUSES, chip, matters, propertyName } from "./status.js";

/** @param {Card} card @param {string} operation */
function requirement(card, operation) {
  const name = html("a", { href: href({ operation, obligation: card.id }) }, propertyName(card));
  const about = [card.subject !== operation && `of ${card.subject}`, card.key && `by ${card.key}`];
  const text = html("span", { class: "muted" }, about.filter(Boolean).join(" "));
  return html("li", {}, chip(card.status), html("span", {}, name, " ", text), playLink(card));
}

/** @param {Frame} frame @param {Line} line */
function clashesAt({ clash, location }, { location: { file, line, column } }) {
  return clash && location?.file === file && location.line === line && location.column === column;
}

/** A mark for each violation that this line is the cause of. @param {Line} line @param {Card[]} cards */
function faultMarks(line, cards, operation = "") {
  const told = cards.flatMap((card) => [card, ...card.others]);
  return told.flatMap((card) => {
    const frames = card.trace?.frames ?? [];
    const step = frames.findLastIndex((frame) => clashesAt(frame, line));
    if (step < 0 && !card.culprits.includes(line.subject)) return [];
    const target = frames.length > 0 ? stepHref(card, step < 0 ? frames.length - 1 : step) : null;
    const whose = card.operation === operation ? "" : ` of ${card.subject}`;
    const text = `${STATUSES[card.status].mark} at fault: ${propertyName(card)}${whose}`;
    return [html("a", { class: `chip ${card.status}`, href: target }, text)];
  });
}

/** @param {Line[]} lines @param {Card[]} cards @param {string} operation @returns {HTMLElement} */
function lineList(lines, cards, operation) {
  const item = (/** @type {Line} */ line) => {
    const marks = faultMarks(line, cards, operation);
    const text = html(
      "div",
      {},
      html("b", {}, line.keyword.replaceAll("_", " ")),
      line.subject && [" ", html("code", {}, line.subject)],
      [" ", html("span", { class: "muted" }, line.detail)],
      line.facts.map((fact) => [" ", html("span", { class: "tag" }, fact)]),
      marks.length > 0 && html("div", { class: "marks" }, marks),
    );
    const label = line.label && html("span", { class: "label" }, line.label);
    const arms = line.arms.map(({ name, steps }) => {
      const body =
        steps.length > 0 ? lineList(steps, cards, operation) : html("p", { class: "muted" }, "goes on");
      return html("div", { class: "arm" }, html("h4", {}, name), body);
    });
    const head = html("div", { class: "line" }, label, text, sourceLink(line.location));
    const statements = line.statements.length > 0 && lineList(line.statements, cards, operation);
    return html(
      "li",
      {},
      html("div", { class: classes("box", marks.length > 0 && "at-fault") }, head, statements),
      arms,
    );
  };
  return html("ol", { class: "lines" }, lines.map(item));
}

/** @param {Page} page @param {Program} program */
export function operationView(page, { operation, inputs, steps }) {
  const node = page.graph.nodes.find(({ kind, id }) => kind === "operation" && id === operation);
  const own = page.cards.filter((card) => card.operation === operation && matters(card));
  const requirements = own.map((card) => requirement(card, operation));
  return html(
    "main",
    { class: "program", tabindex: -1 },
    html("h2", {}, operation, " ", html("small", { class: "muted" }, `in ${node?.service}`)),
    node?.details.map((detail) => html("p", {}, detail)),
    html("h3", {}, "Requirements"),
    own.length > 0
      ? html("ul", { class: "requirements" }, requirements)
      : html("p", { class: "muted" }, "None."),
    html("h3", {}, "Inputs"),
    lineList(inputs, page.cards, operation),
    html("h3", {}, "Program"),
    lineList(steps, page.cards, operation),
  );
}
