// The items of the state around one step, and how each is shown.

import { classes, code, html, words } from "./dom.js";

/** Each item of one kind, before and after the step. @param {Trace} trace @param {number} index @param {ItemKind} kind */
export function itemsAt(trace, index, kind) {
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

/** @param {Change} item @returns {"new" | "gone" | "changed" | false} */
export function newsOf({ before, after }) {
  return !before ? "new" : !after ? "gone" : JSON.stringify(before) !== JSON.stringify(after) && "changed";
}

/** @param {string | undefined} value @param {string | undefined} was */
export function changedValue(value, was) {
  if (value === was) return words(value ?? "");
  return [was && [html("del", {}, words(was)), " "], value && html("ins", {}, words(value))];
}

/** @param {Fields} fields @param {Fields} before */
export function fieldTable(fields, before = fields) {
  const [now, old] = [fields, before].map((it) => new Map(Object.entries(it)));
  const rows = [...new Set([...now.keys(), ...old.keys()])].map((name) =>
    html("div", {}, html("dt", {}, words(name)), html("dd", {}, changedValue(now.get(name), old.get(name)))),
  );
  return html("dl", {}, rows);
}

/** @param {Change} change */
export function itemElement(change) {
  const [{ item, before, after }, news] = [change, newsOf(change)];
  const title = html("div", {}, code(item), news && html("span", { class: "news" }, news));
  return html(
    "div",
    { class: classes("item", news || "same") },
    title,
    after && fieldTable(after, before ?? after),
  );
}
