// The obligations panel: what is selected, filters, and the cards.

import { basisOf, cardElement, evidenceItem } from "./card.js";
import { fill, html, listing, plural, whole } from "./dom.js";
import { currentRoute, rename } from "./route.js";
import { WORST_FIRST, chip, matters, tally, tallyText } from "./status.js";

const LAYER_NAMES = { any: "any", L0: "L0 application", L1: "L1 runtime" };

/** Radio buttons, the first of them chosen. */
class Choice {
  /** @param {string} name @param {string[]} values @param {() => void} change */
  constructor(name, values, change) {
    this.options = values.map((value, index) => {
      const input = html("input", { type: "radio", name, value, checked: index === 0, change });
      const text = html("span");
      return { input, text, label: html("label", {}, input, text) };
    });
    const labels = this.options.map(({ label }) => label);
    const attributes = { class: "choice", role: "radiogroup", "aria-label": name };
    this.element = html("div", attributes, html("h3", {}, name), html("div", {}, labels));
  }

  get value() {
    return this.options.find(({ input }) => input.checked)?.input.value ?? "any";
  }

  reset() {
    this.options[0].input.checked = true;
  }

  /** @param {(value: string, chosen: boolean) => Child} name Nothing hides the option. */
  label(name) {
    for (const { input, text, label } of this.options) {
      const content = name(input.value, input.checked);
      fill(text, content);
      label.hidden = !content;
    }
  }
}

export class Panel {
  /** @type {Scope | null} */
  scope = null;
  head = html("div");
  list = html("div", { class: "cards" });
  quiet = html("details", { class: "quiet" });

  /** @param {Page} page */
  constructor(page) {
    this.notes = page.notes;
    const rank = (/** @type {Card} */ card) => WORST_FIRST.indexOf(card.status);
    const sorted = [...page.cards].sort((a, b) => rank(a) - rank(b));
    this.cards = new Map(sorted.map((card) => [card, this.linkedCard(page, card)]));
    const statuses = tally(sorted.filter(matters)).map((row) => row.status);
    this.status = new Choice("Status", ["any", ...statuses], () => this.update());
    this.layer = new Choice("Layer", Object.keys(LAYER_NAMES), () => this.update());
    const filters = html(
      "div",
      { class: "filters" },
      this.status.element,
      sorted.some(basisOf) && this.layer.element,
    );
    const attributes = { class: "panel scrolls", "aria-label": "Obligations", tabindex: -1 };
    this.element = html("aside", attributes, this.head, filters, this.list);
    this.update();
  }

  /** The address follows the card that was opened last. @param {Page} page @param {Card} card */
  linkedCard(page, card) {
    const element = cardElement(page, card);
    element.firstElementChild?.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")) return;
      const { obligation, ...view } = currentRoute();
      if (!element.open) rename({ ...view, obligation: card.id });
      else if (obligation === card.id) rename(view);
    });
    return element;
  }

  /** @param {Card} card */
  admits(card, status = this.status.value, layer = this.layer.value) {
    return (
      (status === "any" || (card.status === status && matters(card))) &&
      (layer === "any" || basisOf(card)?.layer === layer) &&
      (this.scope?.cards.includes(card) ?? true)
    );
  }

  /** Each option counts the cards that choosing it would show. */
  updateCounts() {
    const count = (/** @type {string} */ status, /** @type {string} */ layer) =>
      [...this.cards.keys()].filter((card) => this.admits(card, status, layer)).length;
    this.status.label((value, chosen) => {
      const row = { status: /** @type {Status} */ (value), count: count(value, this.layer.value) };
      return value === "any" ? value : (row.count > 0 || chosen) && chip(row.status, tallyText(row));
    });
    this.layer.label((value) => {
      const name = LAYER_NAMES[/** @type {keyof typeof LAYER_NAMES} */ (value)];
      return value === "any" ? name : `${name} (${count(this.status.value, value)})`;
    });
  }

  update() {
    const shown = [...this.cards.keys()].filter((card) => this.admits(card));
    const elements = (/** @type {(card: Card) => boolean} */ test) =>
      shown.filter(test).map((card) => this.cards.get(card));
    const group = (/** @type {string} */ title, /** @type {Child[]} */ cards) =>
      cards.length > 0 && [html("h2", {}, `${title} (${cards.length})`), cards];
    const quiet = elements((card) => !matters(card));
    const obligations = elements((card) => !card.hazard);
    const hazards = elements((card) => card.hazard && matters(card));
    fill(
      this.quiet,
      html("summary", {}, `${plural(quiet.length, "hazard")} looked for and not found`),
      quiet,
    );
    fill(
      this.list,
      shown.length === 0 && html("p", { class: "muted" }, "No obligation matches."),
      group("Obligations", obligations),
      group("Hazards", hazards),
      quiet.length > 0 && this.quiet,
      !this.scope && listing("Notes", this.notes.map(evidenceItem)),
    );
    this.updateCounts();
  }

  /** Shows what is about one thing, from the top. @param {Scope | null} scope */
  narrow(scope) {
    const hadFocus = this.head.contains(document.activeElement);
    this.scope = scope;
    const title = scope && [
      html("h2", {}, whole(scope.name)),
      html("button", { click: scope.clear }, "Show all"),
    ];
    // The details come first for the keyboard, though they stand below the title.
    fill(this.head, scope && html("div", { class: "scope" }, scope.details, html("header", {}, title)));
    this.update();
    this.element.scrollTop = 0;
    if (hadFocus) this.element.focus({ preventScroll: true });
  }

  /** Opens a card, clearing the filters if they hide it. @param {Card} card */
  reveal(card) {
    if (!this.admits(card)) {
      this.status.reset();
      this.layer.reset();
      if (!this.admits(card)) this.scope?.clear();
      this.update();
    }
    const element = this.cards.get(card);
    this.quiet.open ||= !matters(card);
    element?.setAttribute("open", "");
    element?.querySelector("summary")?.focus({ preventScroll: true });
    element?.scrollIntoView({ block: "start" });
  }
}
