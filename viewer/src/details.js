// What the panel says of the box that is selected.

import { programLink } from "./card.js";
import { code, html, listing, prose, words } from "./dom.js";
import { kindName } from "./graph.js";
import { nodeKey } from "./layout.js";
import { sourceLink } from "./source.js";

/** @param {string} id @param {string[]} labels */
function linkItem(id, labels) {
  // The heading already says that a sketch reads or writes.
  const telling = labels.filter((label) => !["reads", "writes"].includes(label));
  return [code(id), telling.length > 0 && [" ", words(telling.join(", "))]];
}

/** @param {Page} page @param {GraphNode} node */
function fromOutside(page, { kind, id, entry, role }) {
  const program = page.programs.find(({ operation }) => kind === "operation" && operation === id);
  const requests = program?.inputs.filter(({ keyword }) => keyword === "request").map(({ detail }) => detail);
  return entry ? [[role === "timer" ? "the clock " : "outside ", words(requests?.join(", ") ?? "")]] : [];
}

/** @param {Page} page @param {GraphNode} node */
export function nodeDetails(page, node) {
  /** @param {"from" | "to"} end The node's. @param {(edge: GraphEdge) => string[] | false} labels */
  const linked = (end, labels) =>
    page.graph.edges.flatMap((edge) => {
      const own = nodeKey(edge[end]) === nodeKey(node) && labels(edge);
      const other = edge[end === "from" ? "to" : "from"];
      return own && own.length > 0 ? [linkItem(other.id, own)] : [];
    });
  const sent = (/** @type {GraphEdge} */ { flow, labels }) => flow !== "storage" && labels;
  const reads = (/** @type {GraphEdge} */ edge) => edge.reads;
  const writes = (/** @type {GraphEdge} */ edge) => edge.writes;
  const uses = (/** @type {GraphEdge} */ edge) =>
    edge.flow === "storage" &&
    edge.labels.filter((it) => !edge.reads.includes(it) && !edge.writes.includes(it));
  const opens = node.kind === "operation" || node.role !== null;
  return html(
    "div",
    { class: "details" },
    html(
      "nav",
      {},
      html("h3", {}, kindName(node)),
      opens && programLink(page, node.id, page.language === "sketch" ? "Open the code" : "Open the program"),
      node.location.line > 0 && sourceLink(node.location),
    ),
    node.details.map((detail) => html("p", {}, prose(detail))),
    node.columns.length > 0 && [html("h3", {}, "Columns"), code(node.columns.join(", "))],
    listing("From", [...fromOutside(page, node), ...linked("to", sent)]),
    listing("To", linked("from", sent)),
    listing("Reads", linked("from", reads)),
    listing("Writes", linked("from", writes)),
    listing("Uses", linked("from", uses)),
    listing("Read by", linked("to", reads)),
    listing("Written by", linked("to", writes)),
    listing("Used by", linked("to", uses)),
  );
}
