// One obligation or hazard, as the panel shows it.

import { code, html, listing, plural, prose, words } from "./dom.js";
import { href, stepHref } from "./route.js";
import { premiseItem, sourceLink } from "./source.js";
import { blamed, chip, propertyName } from "./status.js";

const BASES = {
  l0_only: { layer: "L0", text: "The proof rests on the application alone." },
  runtime_dependent: { layer: "L1", text: "The proof rests on runtime facts." },
  application: { layer: "L0", text: "The remedy lies in the application." },
  runtime: { layer: "L1", text: "Declaring runtime facts would remove every obstacle." },
};

/** @param {Card} card */
export function basisOf(card) {
  const word = card.status === "proven" ? card.scope : card.remedy;
  return word && BASES[word];
}

/** @param {Evidence} evidence */
export function evidenceItem({ subject, message }) {
  return [subject && !message.includes(subject) && [code(subject), " "], prose(message)];
}

/** @param {Waiver} waiver */
export function waiverText({ actor, reason, expires, lapse }) {
  return `${lapse ? `No longer applies (${lapse}). ` : ""}By ${actor}, until ${expires}: ${reason}`;
}

/** The `assert` that fails, with its values. @param {Trace} trace */
export function failedAssertion({ assertion }) {
  if (!assertion) return null;
  const { text, explanation, location } = assertion;
  return html(
    "div",
    { class: "assertion", role: "group", "aria-label": "The assertion that fails" },
    sourceLink(location),
    html("b", {}, words(text)),
    explanation.map((line) => html("div", {}, words(line))),
  );
}

/** @param {Card} card @param {Trace} trace */
function traceSection(card, trace) {
  const steps = trace.frames.map((frame, index) => {
    const who = html("b", {}, words(frame.actor));
    const link = html("a", { href: stepHref(card, index), tabindex: -1 }, who, " ", words(frame.description));
    return html("li", { class: frame.clash && "clash" }, link);
  });
  return [
    card.nth > 0 && [
      html("h3", {}, "Another culprit"),
      html("p", {}, code(card.culprits[0]), " ", playLink(card)),
    ],
    failedAssertion(trace),
    listing("It rests on unspecified facts", trace.assumed.map(premiseItem)),
    listing("The model allows it because", trace.declared.map(premiseItem)),
    html("section", {}, html("h3", {}, "Trace"), html("ol", {}, steps)),
  ];
}

/** @param {Card} card */
export function playLink(card) {
  const steps = card.trace?.frames.length ?? 0;
  const attributes = { class: "play", href: stepHref(card, 0) };
  return steps > 0 && html("a", attributes, `▶ Play trace, ${plural(steps, "step")}`);
}

/** @param {Page} page @param {Card} card */
export function exploreLink({ explorer }, { id }) {
  return (
    explorer?.claims.includes(id) && html("a", { class: "play", href: href({ explore: id }) }, "▶ Explore")
  );
}

/** @param {Page} page @param {string | null} operation @param {Child} text */
export function programLink(page, operation, text = page.language === "sketch" ? "code" : "program") {
  const exists = operation && page.programs.some((program) => program.operation === operation);
  return exists && html("a", { href: href({ operation }) }, text);
}

/** @param {Page} page @param {Card} card */
export function cardElement(page, card) {
  const basis = basisOf(card);
  const waived = card.waivers.some((waiver) => !waiver.lapse);
  const isNamed = page.language === "sketch" && !card.hazard;
  const [title, subject] = isNamed ? [card.subject, propertyName(card)] : [propertyName(card), card.subject];
  const head = html(
    "summary",
    {},
    html(
      "div",
      { class: "card-title" },
      html("b", {}, words(title)),
      basis && html("span", { class: "tag", title: basis.text }, basis.layer),
      card.waivers.length > 0 && html("span", { class: "tag" }, waived ? "waived" : "waiver lapsed"),
      chip(card.status),
    ),
    html("div", { class: "card-subject" }, code(subject), playLink(card), exploreLink(page, card)),
  );
  const culprit = card.trace?.assertion?.location ?? blamed(card)[0]?.location;
  const declared =
    card.location && page.language === "conseqa" && !card.hazard ? "requirement" : "declaration";
  // A trace's premises are listed with it, each with its line.
  const traces = [card, ...card.others].flatMap(({ trace }) => trace ?? []);
  const premises = traces.flatMap(({ declared, assumed }) => [...declared, ...assumed]);
  const evidence = card.evidence.filter(({ message }) => !premises.some(({ text }) => text === message));
  const body = html(
    "div",
    { class: "card-body" },
    html("p", {}, prose(card.summary), " ", basis?.text),
    listing("Waiver", card.waivers.map(waiverText)),
    listing("Assumptions", card.assumptions.map(prose)),
    listing("Evidence", evidence.map(evidenceItem)),
    [card, ...card.others].map((told) => told.trace && traceSection(told, told.trace)),
    html(
      "footer",
      {},
      code(card.id),
      programLink(page, card.operation),
      culprit && sourceLink(culprit),
      card.location && sourceLink(card.location, culprit ? declared : undefined),
    ),
  );
  return html("details", { class: `card ${card.status}`, "data-id": card.id }, head, body);
}
