// A sketch's tables as tables, and who holds and awaits each lock.

import { classes, code, html, whole, words } from "./dom.js";
import { changedValue, itemsAt, newsOf } from "./items.js";
import { hueOf } from "./lanes.js";

const ROW_MARKS = { new: "+", gone: "−", changed: "~" };

/** Items with one name are told apart by a number. @param {string} item */
function unnumbered(item) {
  return item.replace(/ #\d+$/, "");
}

/**
 * A row is named `table(key)`, or `table` if that has no key. An uncommitted one adds ` in ATTEMPT`.
 * @param {GraphNode[]} tables @param {Trace} trace @param {Change} change
 */
function locateRow(tables, trace, change) {
  const name = unnumbered(change.item);
  const writer = trace.lanes.find(
    (lane) => change.kind === "uncommitted" && name.endsWith(` in ${lane.name}`),
  )?.name;
  const row = writer ? name.slice(0, -` in ${writer}`.length) : name;
  const table = tables.find(({ id }) => row === id || row.startsWith(`${id}(`));
  return { change, row, writer, table, isKeyed: row !== table?.id };
}

/** @param {string[]} columns @param {Fields} fields @param {Fields} before */
function cells(columns, fields, before) {
  const [now, old] = [fields, before].map((it) => new Map(Object.entries(it)));
  return columns.map((column) => html("td", {}, changedValue(now.get(column), old.get(column))));
}

/** @param {string[]} columns @param {Change} change */
function committedRow(columns, change) {
  const [news, fields] = [newsOf(change), change.after ?? change.before ?? {}];
  const mark = html("td", { class: "news", title: news }, news && ROW_MARKS[news]);
  return html("tr", { class: news || "same" }, mark, cells(columns, fields, change.before ?? fields));
}

/** What one open transaction has made of a row. @param {string[]} columns @param {Change} change @param {Fields | null | undefined} committed @param {string} writer @param {Trace} trace */
function uncommittedRow(columns, change, committed, writer, trace) {
  const fields = change.after ?? {};
  const deletes = Object.keys(fields).length === 0;
  const caption = [html("b", {}, words(writer)), deletes ? " deletes a row" : "", ", uncommitted"];
  const attributes = { class: classes("uncommitted", newsOf(change) || "same"), style: hueOf(trace, writer) };
  const shown = deletes ? committed : fields;
  return [
    html("tr", attributes, html("td"), html("td", { class: "writer", colspan: columns.length }, caption)),
    shown &&
      html(
        "tr",
        attributes,
        html("td", {}, deletes ? "−" : committed ? "~" : "+"),
        cells(columns, shown, committed ?? shown),
      ),
  ];
}

/** @param {Page} page @param {Trace} trace @param {number} index */
export function tableSection(page, trace, index) {
  const tables = page.graph.nodes
    .filter((node) => node.kind === "table")
    .sort((a, b) => b.id.length - a.id.length);
  const [rows, pending] = /** @type {const} */ (["row", "uncommitted"]).map((kind) =>
    itemsAt(trace, index, kind).map((change) => locateRow(tables, trace, change)),
  );
  /** @type {string[]} */
  const empty = [];
  const drawn = page.graph.nodes.map((table) => {
    const { columns, id, kind } = table;
    const own = rows
      .filter((it) => it.table === table)
      .sort((a, b) => a.row.localeCompare(b.row, "en", { numeric: true }));
    const open = pending.filter((it) => it.table === table && it.change.after);
    if (kind !== "table") return null;
    if (own.length + open.length === 0) return void empty.push(id);
    const over = (/** @type {(typeof own)[0] | undefined} */ base) =>
      open
        .filter((it) => own.find(({ row }) => it.isKeyed && row === it.row) === base)
        .map(({ change, writer = "" }) => uncommittedRow(columns, change, base?.change.after, writer, trace));
    const head = html(
      "tr",
      {},
      html("td"),
      columns.map((column) => html("th", { scope: "col" }, column)),
    );
    const body = [own.map((row) => [committedRow(columns, row.change), over(row)]), over(undefined)];
    const element = html(
      "table",
      {},
      html("caption", {}, code(id)),
      html("thead", {}, head),
      html("tbody", {}, body),
    );
    return html("div", { class: "table" }, element);
  });
  const none = empty.length > 0 && html("p", { class: "muted same" }, "Empty: ", code(empty.join(", ")));
  return (
    tables.length > 0 && html("section", { "aria-label": "Tables" }, html("h3", {}, "Tables"), drawn, none)
  );
}

/** A held lock's name also says its mode. @param {string} item */
function lockAndMode(item) {
  const name = unnumbered(item);
  const [, lock = name, mode = ""] = /^(.*), (for [a-z ]+)$/s.exec(name) ?? [];
  return lock.startsWith("the shared ") ? [lock.replace("shared ", ""), "shared"] : [lock, mode];
}

/** The attempts in one role at a lock, with those that come or go marked. @param {Trace} trace @param {Change[]} items @param {string} role */
function attemptsAt(trace, items, role) {
  const [before, after] = /** @type {const} */ (["before", "after"]).map(
    (when) =>
      new Map(items.flatMap((it) => (it[when]?.[role] ? [[it[when][role], lockAndMode(it.item)[1]]] : []))),
  );
  return [...new Map([...before, ...after])].map(([name, mode]) => {
    const tag = !after.has(name) ? "del" : before.get(name) === mode ? "span" : "ins";
    return html(
      tag,
      { class: "attempt", style: hueOf(trace, name) },
      whole(name),
      mode && html("small", {}, mode),
    );
  });
}

/** A row for each lock. @param {Trace} trace @param {Change[]} items */
export function lockTable(trace, items) {
  const rows = [...Map.groupBy(items, ({ item }) => lockAndMode(item)[0])].map(([lock, own]) => {
    const [held, blocking, waiters] = ["held by", "blocked by", "awaited by"].map((role) =>
      attemptsAt(trace, own, role),
    );
    // A key that is inserted but not committed is no lock, yet others wait for it.
    const holders = held.length > 0 ? held : blocking;
    const changes = [...holders, ...waiters].some((name) => name.localName !== "span");
    const columns = [words(lock), holders, waiters].map((content) => html("td", {}, content));
    return html("tr", { class: changes ? "changed" : "same" }, columns);
  });
  const head = html(
    "tr",
    {},
    ["Lock", "Held by", "Awaited by"].map((title) => html("th", { scope: "col" }, title)),
  );
  return html(
    "div",
    { class: "table locks" },
    html("table", {}, html("thead", {}, head), html("tbody", {}, rows)),
  );
}
