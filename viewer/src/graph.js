// Draws the nodes and edges of the system view, and its legend.

import { classes, html, svg } from "./dom.js";
import { ROW_HEIGHT, nodeKey, shortened, smoothPath } from "./layout.js";
import { STATUSES, chip, matters, tally, tallyText } from "./status.js";

/** @type {Record<NodeKind, string>} */
const KIND_NAMES = {
  service: "service",
  operation: "operation",
  topic: "topic",
  outbox: "outbox",
  data: "data model",
  machine: "state machine",
  external: "external system",
  table: "table",
  queue: "queue",
  cache: "cache",
};

/** @param {GraphNode} node */
export function kindName({ kind, role }) {
  return role ?? KIND_NAMES[kind];
}

/** The cards about a node or about something in it. @param {Page} page @param {GraphNode} node */
function cardsAbout(page, node) {
  const members = node.kind === "service" ? page.graph.nodes.filter((it) => it.service === node.id) : [];
  const own = page.language === "conseqa" || node.kind === "operation" ? [node, ...members] : [];
  const ids = new Set([...own.flatMap((it) => [it.id, ...it.holds]), ...node.watchers]);
  if (node.kind === "external" && page.language === "conseqa") {
    const blames = (/** @type {Card} */ card) => card.culprits.some((id) => node.holds.includes(id));
    return page.cards.filter((card) => [card, ...card.others].some(blames));
  }
  return page.cards.filter((card) => ids.has(card.subject) || ids.has(card.operation ?? ""));
}

/** Those, and for a sketch's handler the properties that read what it changes. @param {Page} page @param {GraphNode} node */
export function cardsNear(page, node) {
  const changes = (/** @type {GraphEdge} */ { from, flow, writes }) =>
    nodeKey(from) === nodeKey(node) && (writes.length > 0 || flow === "request");
  const targets = page.graph.edges.filter(changes).map(({ to }) => nodeKey(to));
  const watchers = page.graph.nodes.flatMap((it) => (targets.includes(nodeKey(it)) ? it.watchers : []));
  return [...cardsAbout(page, node), ...page.cards.filter((card) => watchers.includes(card.subject))];
}

/** A node's worst status, also as a mark and in words. @param {Page} page @param {GraphNode} node @returns {Verdict} */
export function verdictOf(page, node) {
  const counted = cardsAbout(page, node).filter(matters);
  const [worst] = tally(counted);
  if (!worst || page.cards.every((card) => card.status === "unchecked")) {
    return { status: "", mark: "", caption: kindName(node) };
  }
  // What is good so far says nothing of what was not checked.
  const isOpen =
    ["proven", "clean"].includes(worst.status) && counted.some((card) => card.status === "unchecked");
  const status = isOpen ? "unchecked" : worst.status;
  const { mark } = STATUSES[status];
  const share = worst.count < counted.length ? ` of ${counted.length}` : "";
  const role = node.role ? `${node.role} · ` : "";
  return {
    status,
    mark,
    caption: `${role}${status === "unchecked" ? "" : `${mark} `}${tallyText(worst)}${share}`,
  };
}

/** An outline centred on the origin. @param {NodeKind} kind @param {number} width @param {number} height */
function outline(kind, width, height) {
  const [x, y] = [width / 2, height / 2];
  const cut = height / (["data", "table"].includes(kind) ? 6 : 5);
  const rect = (/** @type {number} */ rx) => svg("rect", { class: "shape", x: -x, y: -y, width, height, rx });
  const path = (/** @type {string} */ d) => svg("path", { class: "shape", d });
  const arc = (/** @type {number} */ sweep, /** @type {number} */ to) =>
    `a${x} ${cut / 2} 0 0 ${sweep} ${to} 0`;
  switch (kind) {
    case "topic":
    case "queue":
      return rect(y);
    case "outbox":
      return path(`M${-x} ${-y}H${x - cut}L${x} 0L${x - cut} ${y}H${-x}L${cut - x} 0z`);
    case "data":
    case "table":
      return path(
        `M${-x} ${cut / 2 - y}V${y - cut / 2}${arc(0, width)}V${cut / 2 - y}${arc(0, -width)}${arc(0, width)}`,
      );
    case "machine":
    case "cache":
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
  if (kind === "service") {
    return svg(
      "text",
      { class: "name", x: left, y: 16 - height / 2 },
      shortened(`${mark} ${id}`, width - 14),
    );
  }
  if (height === ROW_HEIGHT) {
    return [
      svg("text", { class: "name", x: left, y: 4.5 }, shortened(id)),
      svg("text", { class: "caption", x: -left - 3, y: 4.5 }, mark),
    ];
  }
  return [
    svg("text", { class: "name", y: -1 }, shortened(id)),
    svg("text", { class: "caption", y: 13 }, caption),
  ];
}

/** @param {GraphNode} node @param {Box} box @param {Verdict} verdict */
export function drawNode(node, box, verdict) {
  const isRow = box.height === ROW_HEIGHT;
  const label = `${kindName(node)} ${node.id}${verdict.status && `, ${verdict.caption}`}`;
  const attributes = {
    class: classes("node", node.kind, verdict.status, isRow && "row"),
    transform: `translate(${box.x} ${box.y})`,
    tabindex: -1,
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
  const ways = classes(edge.reads.length > 0 && "reads", edge.writes.length > 0 && "writes");
  const attributes = { class: `edge ${edge.flow} ${ways}`, d: smoothPath(points) };
  return svg("path", attributes, svg("title", {}, edge.labels.join("\n")));
}

/** @param {Page} page */
export function legend(page) {
  const entry = (/** @type {Element} */ icon, /** @type {string} */ name) =>
    html("span", {}, svg("svg", { viewBox: "-15 -9 30 18", width: 30, height: 18 }, icon), name);
  const { nodes, edges } = page.graph;
  const kinds = [...new Set(nodes.map((node) => node.kind))];
  const flows = [...new Set(edges.map((edge) => edge.flow))];
  /** @type {Record<string, string | undefined>} */
  const names =
    page.language === "sketch"
      ? { operation: "handler", external: "service", message: "send", request: "call" }
      : {};
  const shape = (/** @type {NodeKind} */ kind) => svg("g", { class: `node ${kind}` }, outline(kind, 26, 13));
  const line = (/** @type {string} */ flow) => svg("path", { class: `edge ${flow} writes`, d: "M-14 0H14" });
  const marked = page.cards.some((card) => card.status !== "unchecked");
  return html(
    "footer",
    { class: "legend", "aria-label": "Legend" },
    kinds.map((kind) => entry(shape(kind), names[kind] ?? KIND_NAMES[kind])),
    flows.map((flow) =>
      entry(line(flow), flow === "storage" ? "data read or written" : (names[flow] ?? flow)),
    ),
    entry(entryMark(8, 0), "from outside"),
    marked && tally(page.cards.filter(matters)).map(({ status }) => chip(status)),
  );
}
