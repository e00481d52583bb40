// The state after a step, with what that step changed in view.

import { code, fill, html, listing, words } from "./dom.js";
import { fieldTable, itemElement, itemsAt } from "./items.js";
import { hueOf } from "./lanes.js";
import { scrollPane } from "./scroll.js";
import { lockTable, tableSection } from "./tables.js";

/** @type {[ItemKind, string][]} */
const ITEM_TITLES = [
  ["row", "Rows"],
  ["uncommitted", "Uncommitted writes"],
  ["lock", "Locks"],
  ["cached", "Cache"],
  ["in_flight", "In flight"],
  ["commit", "Keyed commits"],
  ["call", "Calls"],
];

/** @param {Page} page @param {Trace} trace @param {number} index */
function stateAfter(page, trace, index) {
  const isSketch = page.language === "sketch";
  const used = new Set(trace.frames.flatMap((frame) => frame.changes.map((change) => change.kind)));
  const sections = ITEM_TITLES.filter(([kind]) => used.has(kind)).map(([kind, name]) => {
    if (isSketch && ["row", "uncommitted"].includes(kind)) return null;
    const items = itemsAt(trace, index, kind);
    const isQueue = isSketch && kind === "in_flight";
    const title = isQueue ? "Waiting to start" : name;
    // The name of queued work holds its arguments.
    const shown = items.map((item) =>
      isQueue ? { ...item, before: item.before && {}, after: item.after && {} } : item,
    );
    const body =
      isSketch && kind === "lock" ? items.length > 0 && lockTable(trace, items) : shown.map(itemElement);
    return html(
      "section",
      { "aria-label": title },
      html("h3", {}, title, items.length === 0 && ": none"),
      body,
    );
  });
  const all = [isSketch && tableSection(page, trace, index), ...sections];
  return all.some(Boolean) ? all : html("p", { class: "muted" }, "Nothing is stored or in flight.");
}

/** Those of the attempt that takes the step. @param {Trace} trace @param {number} index */
function variablesAfter(trace, index) {
  const frame = trace.frames[index];
  if (!frame || Object.keys(frame.variables).length === 0) return null;
  // Those of a caller come back when a plain function returns.
  const earlier = trace.frames.slice(0, index).filter(({ actor }) => actor === frame.actor);
  const before = Object.fromEntries(earlier.flatMap(({ variables }) => Object.entries(variables)));
  const kept = Object.fromEntries(
    Object.entries(before).filter(([name]) => Object.hasOwn(frame.variables, name)),
  );
  return html(
    "section",
    { class: "variables", "aria-label": "Variables", style: hueOf(trace, frame.actor), tabindex: -1 },
    html("b", {}, words(frame.actor)),
    fieldTable(frame.variables, kept),
  );
}

/** What a step of a Conseqa model handles and chooses. @param {Frame} frame @param {number} number */
function handled({ values, choices }, number) {
  const answers = choices.map(({ question, answer }) => [
    words(question),
    ": ",
    html("b", {}, words(answer)),
  ]);
  return (
    values.length + answers.length > 0 && [
      html("h2", {}, `In step ${number}`),
      values.map(({ title, fields }) => html("div", { class: "item" }, code(title), fieldTable(fields))),
      listing("Choices", answers),
    ]
  );
}

export class StatePane {
  variables = html("div");
  head = html("div", { class: "pane-head" });
  items = html("div", { class: "items" });
  step = html("div", { class: "handled" });
  all = html("button", { click: () => this.showAll() }, "Show the unchanged too");

  /** @param {Page} page @param {Trace} trace @param {Child} notes What follows the state. */
  constructor(page, trace, notes) {
    this.page = page;
    this.trace = trace;
    const attributes = { class: "state scrolls", tabindex: 0, role: "group", "aria-label": "State" };
    this.pane = html("div", attributes, this.items, this.step, notes);
    this.elements = [this.variables, this.head, this.pane];
  }

  /** @param {number} index */
  show(index) {
    const { page, trace } = this;
    if (trace.bare) {
      const advice = [
        "A report holds no state. Run ",
        code("disproof check --html"),
        " to see rows, locks and messages.",
      ];
      return fill(this.items, html("p", { class: "muted" }, advice));
    }
    fill(this.variables, variablesAfter(trace, index));
    fill(
      this.head,
      html("h2", {}, index < 0 ? "State at the start" : `State after step ${index + 1}`),
      this.all,
    );
    fill(this.items, stateAfter(page, trace, index));
    fill(this.step, page.language === "conseqa" && index >= 0 && handled(trace.frames[index], index + 1));
    this.showChanges();
  }

  /** If they are too far apart to be seen together, what is unchanged gives way. */
  showChanges() {
    const changed = [...this.items.querySelectorAll(".new, .gone, .changed")];
    const [first, last] = [changed[0], changed[changed.length - 1]];
    this.items.classList.remove("tight");
    const span = first ? last.getBoundingClientRect().bottom - first.getBoundingClientRect().top : 0;
    const isTight = span > this.pane.clientHeight && this.items.querySelector(".same") !== null;
    this.items.classList.toggle("tight", isTight);
    this.all.hidden = !isTight;
    if (!first) return;
    scrollPane(this.pane, first.closest("section") ?? first, last);
    scrollPane(this.pane, first, last);
    for (const value of this.items.querySelectorAll(".table :is(.new, .changed) ins")) {
      const table = value.closest(".table");
      const beyond = value.getBoundingClientRect().right - (table?.getBoundingClientRect().right ?? 0);
      if (table && table.scrollLeft === 0 && beyond > 0) table.scrollLeft = beyond + 8;
    }
  }

  showAll() {
    this.pane.focus({ preventScroll: true });
    this.items.classList.remove("tight");
    this.all.hidden = true;
  }
}
