// Draws the nodes and edges of the system view, and its legend.

import { classes, html, svg } from "./dom.js";
import { ROW_HEIGHT, smoothPath } from "./layout.js";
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

/** A node's worst status, also as a mark and in words. @param {Page} page @param {GraphNode} node @returns {Verdict} */
export function verdictOf(page, node) {
  const counted = cardsAbout(page, node).filter((card) => matters(card) && card.status !== "unchecked");
  const [worst] = tally(counted);
  if (!worst) return { status: "", mark: "", caption: KIND_NAMES[node.kind] };
  const { mark } = STATUSES[worst.status];
  const share = worst.count < counted.length ? ` of ${counted.length}` : "";
  return { status: worst.status, mark, caption: `${mark} ${tallyText(worst)}${share}` };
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

/** @param {GraphNode} node @param {Box} box @param {Verdict} verdict */
function nodeLabels({ kind, id }, { width, height }, { mark, caption }) {
  const left = 9 - width / 2;
  if (kind === "service") return svg("text", { class: "name", x: left, y: 16 - height / 2 }, `${mark} ${id}`);
  if (height === ROW_HEIGHT) {
    return [
      svg("text", { class: "name", x: left, y: 4.5 }, id),
      svg("text", { class: "caption", x: -left - 3, y: 4.5 }, mark),
    ];
  }
  return [svg("text", { class: "name", y: -1 }, id), svg("text", { class: "caption", y: 13 }, caption)];
}

/** @param {GraphNode} node @param {Box} box @param {Verdict} verdict */
export function drawNode(node, box, verdict) {
  const isRow = box.height === ROW_HEIGHT;
  const label = `${KIND_NAMES[node.kind]} ${node.id}${verdict.status && `, ${verdict.caption}`}`;
  const attributes = {
    class: classes("node", node.kind, verdict.status, isRow && "row"),
    transform: `translate(${box.x} ${box.y})`,
    tabindex: 0,
    role: "button",
    "aria-label": label,
  };
  const entry = node.entry && entryMark(-box.width / 2, 0);
  const shape = outline(node.kind, box.width, box.height);
  return svg("g", attributes, svg("title", {}, label), shape, nodeLabels(node, box, verdict), entry);
}

/** @param {number} x @param {number} y */
function entryMark(x, y) {
  return svg("path", { class: "entry", d: `M${x - 6} ${y - 6}v12l10-6z` });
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
    entry(entryMark(8, 0), "from outside"),
    tally(page.cards.filter(matters)).map(({ status }) => chip(status)),
  );
}
