// Finds an id among the boxes, the cards and the model's text.

import { code, html, listing, plural } from "./dom.js";
import { nodeKey } from "./layout.js";
import { href } from "./route.js";
import { linesOf, sourceLink } from "./source.js";

const MOST_LINES_LISTED = 12;

/** @param {Line} line @returns {string[]} */
function namesInLine({ subject, detail, facts, statements, arms }) {
  const inner = [...statements, ...arms.flatMap((arm) => arm.steps)];
  return [subject, detail, ...facts, ...inner.flatMap(namesInLine)];
}

/** Whatever a box holds, carries or runs. @param {Page} page @param {GraphNode} node */
function namesInNode(page, node) {
  const isOwn = (/** @type {string | null} */ id) => node.kind === "operation" && id === node.id;
  const program = page.programs.find(({ operation }) => isOwn(operation));
  const links = page.graph.edges.filter(({ from, to }) => [from, to].map(nodeKey).includes(nodeKey(node)));
  const cards = page.cards.filter((card) => isOwn(card.operation) || card.subject === node.id);
  return [
    [node.id, ...node.holds, ...node.columns, ...node.watchers, ...node.details],
    links.flatMap((link) => link.labels),
    program ? [...program.inputs, ...program.steps].flatMap(namesInLine) : [],
    cards.map((card) => card.id),
  ].flat();
}

export class Index {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.names = new Map(page.graph.nodes.map((node) => [node, namesInNode(page, node).join("\n")]));
  }

  /** @param {string} query */
  find(query) {
    const has = (/** @type {string} */ text) => text.toLowerCase().includes(query.toLowerCase());
    const rank = (/** @type {GraphNode} */ { id, holds }) =>
      id === query ? 0 : has(id) ? 1 : holds.some(has) ? 2 : 3;
    const nodes = [...this.names].filter(([, names]) => has(names)).map(([node]) => node);
    const cards = this.page.cards.filter((card) => has(card.id));
    const lines = this.page.sources.flatMap(({ name: file }) =>
      (linesOf(this.page, file) ?? []).flatMap((text, at) =>
        has(text) ? [{ file, line: at + 1, column: 1, text }] : [],
      ),
    );
    const counts = [
      plural(nodes.length, "box", "boxes"),
      plural(cards.length, "card"),
      plural(lines.length, "line"),
    ];
    const summary = counts.filter((count) => !count.startsWith("0")).join(", ") || "Nothing found";
    nodes.sort((a, b) => rank(a) - rank(b));
    return { nodes, cards, summary, details: resultLists(nodes, lines) };
  }
}

/** @param {GraphNode[]} nodes @param {(Place & {text: string})[]} lines */
function resultLists(nodes, lines) {
  const rest = lines.length - MOST_LINES_LISTED;
  const boxes = nodes.map((node) => html("a", { href: href({ box: nodeKey(node) }) }, code(node.id)));
  const listed = lines
    .slice(0, MOST_LINES_LISTED)
    .map((line) => [sourceLink(line), " ", code(line.text.trim())]);
  return html(
    "div",
    { class: "details" },
    listing("Boxes", boxes),
    listing("Lines", rest > 0 ? [...listed, `and ${rest} more`] : listed),
  );
}
