// Rows, locks and messages after a step, with what that step changed.

import { breakable, classes, html } from "./dom.js";

/** @type {[ItemKind, string][]} */
const ITEM_TITLES = [
  ["row", "Rows"],
  ["uncommitted", "Uncommitted writes"],
  ["lock", "Locks"],
  ["in_flight", "In flight"],
  ["commit", "Keyed commits"],
];

/** Each item of one kind, before and after the step. @param {Trace} trace @param {number} index @param {ItemKind} kind */
function itemsAt(trace, index, kind) {
  /** @type {Map<string, Change>} */
  const items = new Map();
  trace.frames.forEach((frame, at) => {
    for (const change of frame.changes.filter((it) => it.kind === kind)) {
      const known = items.get(change.item);
      if (at < index) items.set(change.item, { ...change, before: change.after });
      else if (at === index) items.set(change.item, { ...change, before: (known ?? change).before });
      else if (!known) items.set(change.item, { ...change, after: change.before });
    }
  });
  return [...items.values()].filter((item) => item.before || item.after);
}

/** @param {Fields} fields @param {Fields} before */
export function fieldTable(fields, before = fields) {
  const [now, old] = [fields, before].map((it) => new Map(Object.entries(it)));
  const rows = [...new Set([...now.keys(), ...old.keys()])].map((name) => {
    const [value, was] = [now.get(name), old.get(name)];
    const differs = value !== was;
    const shown = differs
      ? [was && html("del", {}, breakable(was)), value && html("ins", {}, breakable(value))]
      : breakable(value ?? "");
    return html("div", {}, html("dt", {}, breakable(name)), html("dd", {}, shown));
  });
  return html("dl", {}, rows);
}

/** @param {Change} item */
function itemElement({ item, before, after }) {
  const changed = JSON.stringify(before) !== JSON.stringify(after);
  const news = !before ? "new" : !after ? "gone" : changed && "changed";
  const title = html("div", {}, html("code", {}, item), news && html("span", { class: "news" }, news));
  return html("div", { class: classes("item", news) }, title, after && fieldTable(after, before ?? after));
}

/** @param {Trace} trace @param {number} index */
export function stateAfter(trace, index) {
  const used = new Set(trace.frames.flatMap((frame) => frame.changes.map((change) => change.kind)));
  return ITEM_TITLES.filter(([kind]) => used.has(kind)).map(([kind, title]) => {
    const items = itemsAt(trace, index, kind).map(itemElement);
    const heading = html("h3", {}, title, items.length === 0 && ": none");
    return html("section", { "aria-label": title }, heading, items);
  });
}
