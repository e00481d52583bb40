// The obligations panel: filters, and a card for each obligation and hazard.

import { breakable, fill, html, listing, plural } from "./dom.js";
import { href, stepHref } from "./route.js";
import { sourceLink } from "./source.js";
import { WORST_FIRST, chip, matters, propertyName, tally, tallyText } from "./status.js";

const BASES = {
  l0_only: { layer: "L0", text: "The proof rests on the application alone." },
  runtime_dependent: { layer: "L1", text: "The proof rests on runtime facts." },
  application: { layer: "L0", text: "The remedy lies in the application." },
  runtime: { layer: "L1", text: "Declaring runtime facts would remove every obstacle." },
};

/** @param {Card} card */
function basisOf(card) {
  const word = card.status === "proven" ? card.scope : card.remedy;
  return word && BASES[word];
}

/** @param {Evidence} evidence */
function evidenceItem({ subject, message }) {
  return [subject && !message.includes(subject) && [html("code", {}, subject), " "], message];
}

/** @param {Waiver} waiver */
export function waiverText({ actor, reason, expires, lapse }) {
  return `${lapse ? `No longer applies (${lapse}). ` : ""}By ${actor}, until ${expires}: ${reason}`;
}

/** @param {Card} card @param {Trace} trace */
function traceSection(card, trace) {
  const steps = trace.frames.map((frame, index) => {
    const link = html("a", { href: stepHref(card, index) }, html("b", {}, frame.actor), " ");
    link.append(frame.description);
    return html("li", { class: frame.clash && "clash" }, link);
  });
  const title = card.nth > 0 ? `Another culprit: ${card.culprits[0]}` : "Trace";
  return html("section", {}, html("h3", {}, title), html("ol", {}, steps));
}

/** @param {Card} card */
export function playLink(card) {
  const steps = card.trace?.frames.length ?? 0;
  const attributes = { class: "play", href: stepHref(card, 0) };
  return steps > 0 && html("a", attributes, `▶ Play trace, ${plural(steps, "step")}`);
}

/** @param {Card} card */
function cardElement(card) {
  const basis = basisOf(card);
  const waived = card.waivers.some((waiver) => !waiver.lapse);
  const head = html(
    "summary",
    {},
    html(
      "div",
      { class: "card-title" },
      html("b", {}, propertyName(card)),
      basis && html("span", { class: "tag", title: basis.text }, basis.layer),
      card.waivers.length > 0 && html("span", { class: "tag" }, waived ? "waived" : "waiver lapsed"),
      chip(card.status),
    ),
    html("div", { class: "card-subject" }, html("code", {}, breakable(card.subject)), playLink(card)),
  );
  const body = html(
    "div",
    { class: "card-body" },
    html("p", {}, card.summary, " ", basis?.text),
    listing("Waiver", card.waivers.map(waiverText)),
    listing("Assumptions", card.assumptions),
    listing("Evidence", card.evidence.map(evidenceItem)),
    [card, ...card.others].map((told) => told.trace && traceSection(told, told.trace)),
    html(
      "footer",
      {},
      html("code", {}, breakable(card.id)),
      card.operation && html("a", { href: href({ operation: card.operation }) }, "program"),
      card.location && sourceLink(card.location),
    ),
  );
  return html("details", { class: `card ${card.status}`, "data-id": card.id }, head, body);
}

/**
 * Radio buttons, the first of them chosen.
 * @param {string} name @param {[string, Child][]} options @param {(value: string) => void} choose
 */
function choice(name, options, choose) {
  const buttons = options.map(([value, label], index) => {
    const input = html("input", { type: "radio", name, value, checked: index === 0 });
    input.addEventListener("change", () => choose(value));
    return html("label", {}, input, html("span", {}, label));
  });
  const attributes = { class: "choice", role: "radiogroup", "aria-label": name };
  return html("div", attributes, html("h3", {}, name), html("div", {}, buttons));
}

export class Panel {
  status = "any";
  layer = "any";
  /** @type {Scope | null} */
  scope = null;
  list = html("div", { class: "cards" });

  /** @param {Page} page */
  constructor(page) {
    this.notes = page.notes;
    const rank = (/** @type {Card} */ card) => WORST_FIRST.indexOf(card.status);
    const sorted = [...page.cards].sort((a, b) => rank(a) - rank(b));
    this.cards = new Map(sorted.map((card) => [card, cardElement(card)]));
    this.element = html("aside", { class: "panel", "aria-label": "Obligations" }, this.filters(), this.list);
    this.update();
  }

  filters() {
    /** @type {[string, Child][]} */
    const statuses = tally([...this.cards.keys()].filter(matters)).map((row) => [
      row.status,
      chip(row.status, tallyText(row)),
    ]);
    /** @type {[string, Child][]} */
    const layers = [
      ["any", "any"],
      ["L0", "L0 application"],
      ["L1", "L1 runtime"],
    ];
    return html(
      "div",
      { class: "filters" },
      choice("Status", [["any", "any"], ...statuses], (status) => this.update({ status })),
      choice("Layer", layers, (layer) => this.update({ layer })),
    );
  }

  /** @param {Card} card */
  admits(card) {
    return (
      (this.status === "any" || (card.status === this.status && matters(card))) &&
      (this.layer === "any" || basisOf(card)?.layer === this.layer) &&
      (this.scope?.cards.includes(card) ?? true)
    );
  }

  /** @param {Partial<Pick<Panel, "status" | "layer" | "scope">>} filters */
  update(filters = {}) {
    Object.assign(this, filters);
    const shown = [...this.cards.keys()].filter((card) => this.admits(card));
    const elements = (/** @type {(card: Card) => boolean} */ test) =>
      shown.filter(test).map((card) => this.cards.get(card));
    const group = (/** @type {string} */ title, /** @type {Child[]} */ cards) =>
      cards.length > 0 && [html("h2", {}, `${title} (${cards.length})`), cards];
    const quiet = elements((card) => !matters(card));
    const obligations = elements((card) => !card.hazard);
    const hazards = elements((card) => card.hazard && matters(card));
    const quietTitle = html("summary", {}, `${plural(quiet.length, "hazard")} looked for and not found`);
    fill(
      this.list,
      this.scope && this.scopeHeader(this.scope),
      shown.length === 0 && html("p", { class: "muted" }, "No obligation matches."),
      group("Obligations", obligations),
      group("Hazards", hazards),
      quiet.length > 0 && html("details", { class: "quiet" }, quietTitle, quiet),
      !this.scope && listing("Notes", this.notes.map(evidenceItem)),
    );
  }

  /** @param {Scope} scope */
  scopeHeader({ name, details, clear = () => this.update({ scope: null }) }) {
    const title = html("h2", {}, breakable(name));
    return [html("div", { class: "scope" }, title, html("button", { click: clear }, "Show all")), details];
  }

  /** Opens a card, clearing the filters if they hide it. @param {Card} card */
  reveal(card) {
    if (!this.admits(card)) {
      for (const group of this.element.querySelectorAll(".choice")) group.querySelector("input")?.click();
      this.update({ scope: null });
    }
    const element = this.cards.get(card);
    element?.closest(".quiet")?.setAttribute("open", "");
    element?.setAttribute("open", "");
    element?.scrollIntoView({ block: "nearest" });
  }
}
