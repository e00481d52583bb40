// Draws the nodes and edges of the system view, and its legend.

import { html, svg } from "./dom.js";
import { smoothPath } from "./layout.js";
import { STATUSES, chip, matters, tally, tallyText } from "./status.js";

/** @type {Record<NodeKind, string>} */
export const KIND_NAMES = {
  service: "service",
  operation: "operation",
  topic: "topic",
  outbox: "outbox",
  data: "data model",
  machine: "state machine",
  external: "external system",
};

/** The cards about a node or about something in it. @param {Page} page @param {GraphNode} node */
export function cardsAbout(page, node) {
  const members = node.kind === "service" ? page.graph.nodes.filter((it) => it.service === node.id) : [];
  const ids = new Set([node, ...members].flatMap((it) => [it.id, ...it.holds]));
  if (node.kind === "external") {
    return page.cards.filter((card) => card.culprits.some((id) => node.holds.includes(id)));
  }
  return page.cards.filter((card) => ids.has(card.subject) || ids.has(card.operation ?? ""));
}

/** A node's worst status, and the line that says it in words. @param {Page} page @param {GraphNode} node */
export function verdictOf(page, node) {
  const counted = cardsAbout(page, node).filter(matters);
  const [worst] = tally(counted);
  if (!worst) return { status: "", caption: KIND_NAMES[node.kind] };
  const text = `${STATUSES[worst.status].mark} ${tallyText(worst)}`;
  return {
    status: worst.status,
    caption: worst.count < counted.length ? `${text} of ${counted.length}` : text,
  };
}

/** An outline centred on the origin. @param {NodeKind} kind @param {number} width @param {number} height */
function outline(kind, width, height) {
  const [x, y] = [width / 2, height / 2];
  const cut = height / 5;
  const rect = (/** @type {number} */ rx) => svg("rect", { class: "shape", x: -x, y: -y, width, height, rx });
  const path = (/** @type {string} */ d) => svg("path", { class: "shape", d });
  const arc = (/** @type {number} */ sweep, /** @type {number} */ to) =>
    `a${x} ${cut / 2} 0 0 ${sweep} ${to} 0`;
  switch (kind) {
    case "topic":
      return rect(y);
    case "outbox":
      return path(`M${-x} ${-y}H${x - cut}L${x} 0L${x - cut} ${y}H${-x}L${cut - x} 0z`);
    case "data":
      return path(`M${-x} ${-y}V${y - cut / 2}${arc(0, width)}V${-y}${arc(0, -width)}${arc(0, width)}`);
    case "machine":
      return path(`M${-x} 0L${cut - x} ${-y}H${x - cut}L${x} 0L${x - cut} ${y}H${cut - x}z`);
    case "external":
      return rect(0);
    default:
      return rect(Math.min(8, cut));
  }
}

/** @param {GraphNode} node @param {Box} box @param {{status: string, caption: string}} verdict */
export function drawNode(node, box, { status, caption }) {
  const top = -box.height / 2;
  const corner = { x: 9 - box.width / 2, y: top + 14 };
  const mark = status && caption.split(" ")[0];
  const labels =
    node.kind === "service"
      ? svg("text", { class: "name", ...corner }, `${mark} ${node.id}`)
      : [svg("text", { class: "name", y: -1 }, node.id), svg("text", { class: "caption", y: 13 }, caption)];
  const attributes = {
    class: `node ${node.kind} ${status}`,
    transform: `translate(${box.x} ${box.y})`,
    tabindex: 0,
    role: "button",
    "aria-label": `${KIND_NAMES[node.kind]} ${node.id}${status && `, ${caption}`}`,
  };
  const entry = node.entry && entryMark(box.width / 2 - 20, top);
  return svg("g", attributes, outline(node.kind, box.width, box.height), labels, entry);
}

/** @param {number} x @param {number} y */
function entryMark(x, y) {
  return svg("path", { class: "entry", d: `M${x - 5} ${y - 6}h10l-5 9z` });
}

/** @param {GraphEdge} edge @param {Point[]} points */
export function drawEdge(edge, points) {
  const attributes = { class: `edge ${edge.flow}`, d: smoothPath(points) };
  return svg("path", attributes, svg("title", {}, edge.labels.join("\n")));
}

/** @param {Page} page */
export function legend(page) {
  const entry = (/** @type {Element} */ icon, /** @type {string} */ name) =>
    html("span", {}, svg("svg", { viewBox: "-15 -9 30 18", width: 30, height: 18 }, icon), name);
  const kinds = [...new Set(page.graph.nodes.map((node) => node.kind))];
  const flows = [...new Set(page.graph.edges.map((edge) => edge.flow))];
  return html(
    "footer",
    { class: "legend", "aria-label": "Legend" },
    kinds.map((kind) => entry(svg("g", { class: `node ${kind}` }, outline(kind, 26, 13)), KIND_NAMES[kind])),
    flows.map((flow) => entry(svg("path", { class: `edge ${flow}`, d: "M-14 0H14" }), flow)),
    entry(entryMark(6, 2), "from outside"),
    tally(page.cards.filter(matters)).map(({ status }) => chip(status)),
  );
}
