// The system view: the graph, with search, zoom and a selection.

import { arrowhead, fill, html, listing, svg } from "./dom.js";
import { KIND_NAMES, cardsAbout, drawEdge, drawNode, legend, verdictOf } from "./graph.js";
import { compactLayout, fullLayout, nodeKey } from "./layout.js";
import { href } from "./route.js";
import { sourceLink } from "./source.js";
import { Zoom } from "./zoom.js";

const ZOOM_STEP = 1.3;
/** With more, the full graph's text is too small to read on a laptop. */
const MOST_NODES_IN_FULL = 20;

export class SystemView {
  /** @type {Map<GraphNode, {element: SVGGElement, box: Box}>} */
  nodes = new Map();
  /** @type {Map<GraphEdge, SVGPathElement>} */
  edges = new Map();
  /** @type {GraphNode | null} */
  selected = null;
  drawing = svg("g");
  frame = svg("svg", { class: "graph" }, svg("defs", {}, arrowhead("head"), arrowhead("lit")), this.drawing);
  zoom = new Zoom(this.frame, this.drawing);
  search = html("input", { type: "search", placeholder: "Search ids", "aria-label": "Search" });
  found = html("span", { class: "muted", role: "status" });
  compact = html("input", { type: "checkbox", change: () => this.draw() });

  /** @param {Page} page @param {import("./panel.js").Panel} panel */
  constructor(page, panel) {
    this.page = page;
    this.panel = panel;
    this.compact.checked = page.graph.nodes.length > MOST_NODES_IN_FULL;
    const stage = html("div", { class: "stage" }, this.frame);
    this.element = html("main", { class: "system" }, this.toolbar(), stage, legend(page));
    this.search.addEventListener("input", () => this.find());
    this.search.addEventListener("keydown", ({ key }) => key === "Enter" && this.selectFirstMatch());
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && this.select(null));
    this.frame.addEventListener("click", ({ target }) => {
      if (target === this.frame && !this.zoom.dragged) this.select(null);
    });
  }

  toolbar() {
    return html(
      "div",
      { class: "toolbar" },
      this.search,
      this.found,
      html("span", { class: "muted hint" }, "Double-click an operation to open it."),
      html("label", {}, this.compact, " Compact"),
      html("button", { "aria-label": "Zoom out", click: () => this.zoom.by(1 / ZOOM_STEP) }, "−"),
      html("button", { "aria-label": "Zoom in", click: () => this.zoom.by(ZOOM_STEP) }, "+"),
      html("button", { click: () => this.fit([...this.nodes.keys()]) }, "Fit"),
    );
  }

  /** Call it whenever the view has been put on the page. */
  shown() {
    if (this.nodes.size === 0) this.draw();
    else this.select(this.selected);
  }

  draw() {
    const { nodes, edges } = this.page.graph;
    const layOut = this.compact.checked ? compactLayout : fullLayout;
    const layout = layOut(this.page.graph, (node) => verdictOf(this.page, node));
    this.nodes = new Map(nodes.map((node) => [node, this.interactiveNode(node, layout.box(node))]));
    this.edges = new Map(edges.map((edge) => [edge, drawEdge(edge, layout.points(edge))]));
    const layer = (/** @type {boolean} */ services) =>
      [...this.nodes].filter(([node]) => (node.kind === "service") === services).map(([, it]) => it.element);
    fill(this.drawing, layer(true), [...this.edges.values()], layer(false));
    this.select(null);
    this.fit(nodes);
  }

  /** @param {GraphNode} node @param {Box} box */
  interactiveNode(node, box) {
    const element = drawNode(node, box, verdictOf(this.page, node));
    const open = () => {
      if (node.kind === "operation") location.hash = href({ operation: node.id });
      else this.select(node);
    };
    element.addEventListener("click", () => this.zoom.dragged || this.select(node));
    element.addEventListener("dblclick", open);
    element.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") open();
      if (key === " ") this.select(node);
    });
    return { element, box };
  }

  /** @param {GraphNode[]} nodes */
  fit(nodes) {
    this.zoom.fit(nodes.flatMap((node) => this.nodes.get(node)?.box ?? []));
  }

  matches() {
    const query = this.search.value.trim().toLowerCase();
    const named = (/** @type {GraphNode} */ node) =>
      [node.id, ...node.holds].some((id) => id.toLowerCase().includes(query));
    return query ? [...this.nodes.keys()].filter(named) : null;
  }

  find() {
    const matches = this.matches();
    this.select(null);
    this.fit(matches ?? [...this.nodes.keys()]);
  }

  selectFirstMatch() {
    const [first] = this.matches() ?? [];
    if (!first) return;
    this.select(first);
    this.nodes.get(first)?.element.focus();
  }

  /** @param {GraphNode | null} node */
  select(node) {
    this.selected = node;
    const matches = this.matches();
    const members = [...this.nodes.keys()].filter((it) => node?.kind === "service" && it.service === node.id);
    const own = new Set((node ? [node, ...members] : []).map(nodeKey));
    const edges = [...this.edges.keys()].filter(
      ({ from, to }) => own.has(nodeKey(from)) || own.has(nodeKey(to)),
    );
    const lit = node ? [node, ...members, ...edges.flatMap(({ from, to }) => [from, to])] : matches;
    this.highlight(lit, edges);
    fill(this.found, matches && `${matches.length} found`);
    const details = node && nodeDetails(node, node.kind === "service" ? [] : edges);
    const clear = () => this.select(null);
    this.panel.update({
      scope: node && { name: node.id, cards: cardsAbout(this.page, node), details, clear },
    });
  }

  /** Dims all but these, or nothing. @param {NodeName[] | null} nodes @param {GraphEdge[]} edges */
  highlight(nodes, edges) {
    const keys = new Set(nodes?.map(nodeKey));
    this.frame.classList.toggle("focused", nodes !== null);
    for (const [node, { element }] of this.nodes) {
      element.classList.toggle("lit", keys.has(nodeKey(node)));
      element.classList.toggle("selected", node === this.selected);
    }
    for (const [edge, element] of this.edges) element.classList.toggle("lit", edges.includes(edge));
  }
}

/** @param {GraphNode} node @param {GraphEdge[]} edges */
function nodeDetails(node, edges) {
  const linked = (/** @type {"from" | "to"} */ end) =>
    edges
      .filter((edge) => nodeKey(edge[end]) !== nodeKey(node))
      .map((edge) => [html("code", {}, edge[end].id), " ", edge.labels.join(", ")]);
  return html(
    "div",
    { class: "details" },
    html("h3", {}, KIND_NAMES[node.kind]),
    node.details.map((detail) => html("p", {}, detail)),
    listing("From", linked("from")),
    listing("To", linked("to")),
    html(
      "footer",
      {},
      node.kind === "operation" && html("a", { href: href({ operation: node.id }) }, "Open the program"),
      sourceLink(node.location),
    ),
  );
}
