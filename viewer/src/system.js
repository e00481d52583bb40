// The system view: the graph, with search, zoom and a selection.

import { nodeDetails } from "./details.js";
import { arrowhead, fill, html, svg } from "./dom.js";
import { cardsNear, drawEdge, drawNode, legend, verdictOf } from "./graph.js";
import { compactLayout, fullLayout, nodeKey } from "./layout.js";
import { href, rename } from "./route.js";
import { Index } from "./search.js";
import { Zoom, distance } from "./zoom.js";

const ZOOM_STEP = 1.3;
const LEGIBLE_SCALE = 0.7;
/** With more, the full graph's text is too small to read on a laptop. */
const MOST_NODES_IN_FULL = 20;
/** @type {Record<string, Point | undefined>} */
const DIRECTIONS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** As in narrow.css. */
function isNarrow() {
  return matchMedia("(width < 900px)").matches;
}

export class SystemView {
  /** @type {Map<GraphNode, {element: SVGGElement, box: Box}>} */
  nodes = new Map();
  /** @type {Map<GraphEdge, SVGPathElement>} */
  edges = new Map();
  /** @type {GraphNode | null} */
  selected = null;
  /** @type {ReturnType<Index["find"]> | null} */
  results = null;
  /** The one box that Tab stops at. @type {SVGGElement | undefined} */
  stop;
  /** The width that the drawing was fitted to. */
  width = 0;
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
    this.index = new Index(page);
    this.hasServices = page.graph.nodes.some((node) => node.kind === "service");
    this.compact.checked = this.hasServices && (isNarrow() || page.graph.nodes.length > MOST_NODES_IN_FULL);
    const stage = html("div", { class: "stage" }, this.frame);
    this.element = html("main", { class: "system", tabindex: -1 }, this.toolbar(), stage, legend(page));
    this.search.addEventListener("input", () => this.find());
    this.search.addEventListener("keydown", ({ key }) => key === "Enter" && this.goToFirstResult());
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && this.choose(null));
    this.frame.addEventListener("click", ({ target }) => {
      if (target === this.frame && !this.zoom.dragged) this.choose(null);
    });
    new ResizeObserver(() => stage.clientWidth > 0 && stage.clientWidth !== this.width && this.fit()).observe(
      stage,
    );
  }

  toolbar() {
    const opened = this.page.language === "sketch" ? "a handler" : "an operation";
    return html(
      "div",
      { class: "toolbar" },
      this.search,
      this.found,
      html("span", { class: "muted hint" }, `Double-click ${opened} to open it.`),
      this.hasServices && html("label", {}, this.compact, " Compact"),
      html("button", { "aria-label": "Zoom out", click: () => this.zoom.by(1 / ZOOM_STEP) }, "−"),
      html("button", { "aria-label": "Zoom in", click: () => this.zoom.by(ZOOM_STEP) }, "+"),
      html("button", { click: () => this.fit(undefined, 0) }, "Fit"),
    );
  }

  /** Call it whenever the view has been put on the page. @param {GraphNode | null} node */
  shown(node) {
    if (this.nodes.size === 0) this.draw();
    if (node !== this.selected || this.panel.scope !== this.scope) this.select(node);
    if (node) this.nodes.get(node)?.element.focus({ preventScroll: true });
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
    this.stopAt(layer(false)[0]);
    this.select(this.selected);
    this.fit();
  }

  /** @param {SVGGElement | undefined} element */
  stopAt(element) {
    this.stop?.setAttribute("tabindex", "-1");
    this.stop = element;
    this.stop?.setAttribute("tabindex", "0");
  }

  /** @param {GraphNode} node @param {Box} box */
  interactiveNode(node, box) {
    const element = drawNode(node, box, verdictOf(this.page, node));
    const open = () => {
      if (node.kind === "operation") location.hash = href({ operation: node.id });
      else this.choose(node);
    };
    element.addEventListener("click", () => this.zoom.dragged || this.choose(node));
    element.addEventListener("dblclick", open);
    // A focus listener on an SVG element makes it a stop for Tab, unless its tabindex is negative.
    element.addEventListener("focus", () => {
      this.stopAt(element);
      if (this.zoom.pointers.size === 0) this.zoom.bring(box);
    });
    element.addEventListener("keydown", (event) => {
      const direction = event.altKey ? undefined : DIRECTIONS[event.key];
      if (event.key === "Enter") open();
      else if (event.key === " ") this.choose(node);
      else if (direction) this.neighbour(box, direction)?.focus({ preventScroll: true });
      else return;
      event.preventDefault();
    });
    return { element, box };
  }

  /** The nearest box that way, with a preference for straight ahead. @param {Box} from @param {Point} direction */
  neighbour(from, { x, y }) {
    const ahead = (/** @type {Box} */ box) => (box.x - from.x) * x + (box.y - from.y) * y;
    const cost = (/** @type {Box} */ box) => 2 * distance(from, box) - ahead(box);
    const candidates = [...this.nodes.values()].filter(({ box }) => ahead(box) > 0.5);
    return candidates.sort((a, b) => cost(a.box) - cost(b.box))[0]?.element;
  }

  /** On a narrow screen, legible text matters more than seeing all. */
  fit(nodes = this.page.graph.nodes, leastScale = isNarrow() ? LEGIBLE_SCALE : 0) {
    this.width = this.frame.clientWidth;
    this.zoom.fit(
      nodes.flatMap((node) => this.nodes.get(node)?.box ?? []),
      leastScale,
    );
  }

  find() {
    const query = this.search.value.trim();
    this.results = query ? this.index.find(query) : null;
    fill(this.found, this.results?.summary);
    this.choose(null);
    this.fit(this.results?.nodes.length ? this.results.nodes : undefined);
  }

  goToFirstResult() {
    const { nodes: [node] = [], cards: [card] = [] } = this.results ?? {};
    if (card?.id === this.search.value.trim()) {
      location.hash = href({ obligation: card.id });
    } else if (node) {
      this.choose(node);
      this.nodes.get(node)?.element.focus({ preventScroll: true });
    } else {
      this.panel.element.querySelector("a")?.focus();
    }
  }

  /** Selects it for the reader, and says so in the address. @param {GraphNode | null} node */
  choose(node) {
    this.select(node);
    rename(node ? { box: nodeKey(node) } : {});
    // On a narrow screen the panel is below the graph.
    if (node) this.panel.head.querySelector("header")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {GraphNode | null} node */
  select(node) {
    this.selected = node;
    const members = [...this.nodes.keys()].filter((it) => node?.kind === "service" && it.service === node.id);
    const own = new Set((node ? [node, ...members] : []).map(nodeKey));
    const edges = [...this.edges.keys()].filter(
      ({ from, to }) => own.has(nodeKey(from)) || own.has(nodeKey(to)),
    );
    const lit = node && [node, ...members, ...edges.flatMap(({ from, to }) => [from, to])];
    this.highlight(lit ?? this.results?.nodes ?? null, edges);
    const clear = () => {
      this.search.value = "";
      this.find();
    };
    /** @type {Scope | null} */
    this.scope = node
      ? { name: node.id, cards: cardsNear(this.page, node), details: nodeDetails(this.page, node), clear }
      : this.results && { name: "Found", cards: this.results.cards, details: this.results.details, clear };
    this.panel.narrow(this.scope);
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
