// The model's own text: links to it, excerpts, and a whole file.

import { classes, html } from "./dom.js";
import { href } from "./route.js";

const EXCERPT_LINES = 5;

/** @param {Place} place @param {string} text */
export function sourceLink(place, text = `line ${place.line}`) {
  const target = href({ file: place.file, line: String(place.line) });
  return html("a", { class: "source-link", href: target, title: `${place.file}:${place.line}` }, text);
}

/** @param {Page} page @param {string} file */
export function linesOf(page, file) {
  return page.sources.find((source) => source.name === file)?.text.split(/\r?\n/);
}

/** @param {string[]} lines @param {number} first @param {number} marked */
function numbered(lines, first, marked) {
  const row = (/** @type {string} */ text, /** @type {number} */ index) =>
    html("div", { class: classes(first + index === marked && "marked"), "data-line": first + index }, text);
  return html("div", { class: "code" }, lines.map(row));
}

/** @param {Page} page @param {Place} place */
export function excerpt(page, place) {
  const lines = (linesOf(page, place.file) ?? []).slice(place.line - 1, place.line - 1 + EXCERPT_LINES);
  const indent = Math.min(...lines.map((line) => line.search(/\S/)).filter((column) => column >= 0));
  const dedented = lines.map((line) => line.slice(indent));
  return numbered(dedented, place.line, place.line);
}

/** @param {string[]} lines @param {number} marked */
export function sourceView(lines, marked) {
  return html("main", { class: "source", tabindex: 0 }, numbered(lines, 1, marked));
}
