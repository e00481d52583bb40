// The model's own text: links to it, parts of it, and a pane that follows a trace.

import { classes, fill, html, prose } from "./dom.js";
import { href } from "./route.js";
import { scrollPane } from "./scroll.js";

/** @param {Place} place @param {string} text */
export function sourceLink(place, text = `line ${place.line}`) {
  const target = href({ file: place.file, line: String(place.line) });
  return html("a", { class: "source-link", href: target, title: `${place.file}:${place.line}` }, text);
}

/** @param {Premise} premise */
export function premiseItem({ text, location }) {
  return [prose(text), " ", sourceLink(location)];
}

/** @param {Page} page @param {string} file */
export function linesOf(page, file) {
  const text = page.sources.find((source) => source.name === file)?.text;
  return text?.replace(/\r?\n$/, "").split(/\r?\n/);
}

/** The last line of the statement that starts here. @param {Page} page @param {Place} place */
function lastLine(page, { file, line, column }) {
  const startsHere = (/** @type {Span} */ { location: at }) =>
    at.file === file && at.line === line && at.column === column;
  return page.spans.find(startsHere)?.last_line ?? line;
}

/** For each line with something that no execution reached, where that starts, from 0. @param {Page} page @param {string} file */
function unreachedIn(page, file) {
  /** @type {Map<number, number>} */
  const from = new Map();
  for (const place of page.unreached.filter((it) => it.file === file)) {
    from.set(place.line, Math.min(place.column - 1, from.get(place.line) ?? Infinity));
    for (let line = lastLine(page, place); line > place.line; line--) from.set(line, 0);
  }
  return from;
}

/** Numbered lines. @param {Page} page @param {string} file */
export function codeBlock(page, file, first = 1, last = Infinity) {
  const unreached = unreachedIn(page, file);
  const rows = (linesOf(page, file) ?? []).slice(first - 1, last).map((text, index) => {
    const [letters, from] = [[...text], unreached.get(first + index) ?? Infinity];
    const dimmed = letters.slice(from).join("");
    return html(
      "div",
      { "data-line": first + index, style: `--indent: ${Math.max(0, text.search(/\S/))}` },
      letters.slice(0, from).join(""),
      dimmed && html("span", { class: "unreached", title: "No execution reached this." }, dimmed),
    );
  });
  return html("div", { class: "code" }, rows);
}

/** @param {Element} block @param {number} line */
export function rowAt(block, line) {
  return block.querySelector(`[data-line="${line}"]`);
}

/** Says what dimmed lines are, if there are any. @param {Element[]} blocks */
export function unreachedNote(blocks) {
  const some = blocks.some((block) => block.querySelector(".unreached"));
  return some && html("span", { class: "muted" }, "Dimmed: no execution reached it.");
}

/** @param {Page} page @param {string} file @param {number} marked */
export function sourceView(page, file, marked) {
  const block = codeBlock(page, file);
  rowAt(block, marked)?.classList.add("marked");
  const note = unreachedNote([block]);
  return html(
    "main",
    { class: "source scrolls", tabindex: 0, "aria-label": file },
    note && html("p", {}, note),
    block,
  );
}

/** A whole file beside a trace, with the line of the current step marked. */
export class SourcePane {
  file = "";
  head = html("div", { class: "pane-head" });
  pane = html("div", { class: "scrolls", tabindex: 0, role: "group", "aria-label": "Lines" });
  element = html("section", { class: "source-pane", "aria-label": "Source" }, this.head, this.pane);

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {Place | null} place Of the step. @param {Place | undefined} failed An assertion that fails. */
  show(place, failed) {
    const shown = place ?? failed;
    const file = shown?.file ?? (this.file || this.page.sources[0].name);
    if (file !== this.file) fill(this.pane, codeBlock(this.page, file));
    this.file = file;
    fill(this.head, shown ? sourceLink(shown, `${file}:${shown.line}`) : file, unreachedNote([this.pane]));
    for (const row of this.pane.querySelectorAll(".marked, .failed")) row.removeAttribute("class");
    const [current, broken] = [place, failed].map((at) => at?.file === file && rowAt(this.pane, at.line));
    for (const row of [current, broken]) {
      if (row) row.className = classes(row === current && "marked", row === broken && "failed");
    }
    const row = current || broken;
    if (row) scrollPane(this.pane, row, row, 0, this.pane.clientHeight / 3);
  }
}
