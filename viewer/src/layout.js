// Places the system graph with dagre.

const NODE_HEIGHT = 42;
const NODE_PADDING = 26;
const NAME_FONT = "600 13px";
const WIDEST_NAME = 280;
export const ROW_HEIGHT = 20;
const ROW_PITCH = 23;
const ROW_PADDING = 54;
const LIST_INSET = 6;
const PORT_LENGTH = 16;

const ruler = document.createElement("canvas").getContext("2d");

/** @param {string} text @param {string} font */
export function textWidth(text, font) {
  if (!ruler) return text.length * 8;
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

/** The text, with its middle left out if it is too wide. @param {string} text @param {number} width */
export function shortened(text, width = WIDEST_NAME, font = NAME_FONT) {
  const letters = [...text];
  let shown = text;
  for (
    let kept = Math.min(letters.length >> 1, width >> 3);
    kept > 0 && textWidth(shown, font) > width;
    kept--
  ) {
    shown = `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
  }
  return shown;
}

/** @param {NodeName} name */
export function nodeKey({ kind, id }) {
  return `${kind}:${id}`;
}

/**
 * The service that each node is drawn in: an operation's own, or the only one that uses the node.
 * @param {Graph} graph @param {NodeKind[]} kinds Those that may be drawn in a service, each after its users.
 */
function homes({ nodes, edges }, kinds) {
  /** @type {Map<string, string>} */
  const found = new Map();
  for (const node of nodes) {
    if (node.service) found.set(nodeKey(node), nodeKey({ kind: "service", id: node.service }));
  }
  for (const key of kinds.flatMap((kind) => nodes.filter((node) => node.kind === kind).map(nodeKey))) {
    const ends = edges.map(({ from, to }) => [nodeKey(from), nodeKey(to)]);
    const users = ends.flatMap(([from, to]) =>
      to === key ? [from] : from === key && found.has(to) ? [to] : [],
    );
    const [only, ...others] = new Set(users.map((user) => found.get(user)));
    if (only && others.length === 0) found.set(key, only);
  }
  return found;
}

/** @param {number} nodesep @param {number} ranksep */
function newGraph(nodesep, ranksep) {
  const graph = new dagre.graphlib.Graph({ compound: true, multigraph: true });
  return graph.setGraph({ nodesep, ranksep, edgesep: 12 });
}

/** @param {GraphNode} node @param {Verdict} verdict */
function nodeSize(node, { caption }) {
  const text = Math.max(textWidth(shortened(node.id), NAME_FONT), textWidth(caption, "11px"));
  return { width: text + NODE_PADDING, height: NODE_HEIGHT };
}

/**
 * Draws every link. Boxes are given by their centres.
 * @param {Graph} system @param {(node: GraphNode) => Verdict} verdict @returns {Layout}
 */
export function fullLayout(system, verdict) {
  const graph = newGraph(24, 52);
  const named = (/** @type {GraphEdge} */ { from, to, flow }) => ({
    v: nodeKey(from),
    w: nodeKey(to),
    name: flow,
  });
  for (const node of system.nodes) graph.setNode(nodeKey(node), nodeSize(node, verdict(node)));
  for (const [node, service] of homes(system, ["outbox", "data", "machine"])) graph.setParent(node, service);
  for (const edge of system.edges) graph.setEdge(named(edge), {});
  if (system.nodes.length > 0) dagre.layout(graph);
  return { box: (node) => graph.node(nodeKey(node)), points: (edge) => graph.edge(named(edge)).points };
}

/**
 * Draws each service as a list, and only the links that leave one.
 * @param {Graph} system @param {(node: GraphNode) => Verdict} verdict @returns {Layout}
 */
export function compactLayout(system, verdict) {
  const graph = newGraph(28, 36);
  const home = homes(system, ["outbox", "data", "machine", "external"]);
  const host = (/** @type {NodeName} */ name) => home.get(nodeKey(name)) ?? nodeKey(name);
  const named = (/** @type {GraphEdge} */ { from, to, flow }) => ({ v: host(from), w: host(to), name: flow });
  const rowsOf = (/** @type {string} */ key) =>
    system.nodes.filter((node) => home.get(nodeKey(node)) === key);
  for (const node of system.nodes.filter((it) => !home.has(nodeKey(it)))) {
    const rows = rowsOf(nodeKey(node));
    const width =
      Math.max(...[node, ...rows].map((row) => textWidth(shortened(row.id), NAME_FONT))) + ROW_PADDING;
    const list = { width, height: (rows.length + 1) * ROW_PITCH + LIST_INSET };
    graph.setNode(nodeKey(node), rows.length > 0 ? list : nodeSize(node, verdict(node)));
  }
  for (const edge of system.edges) if (host(edge.from) !== host(edge.to)) graph.setEdge(named(edge), {});
  if (system.nodes.length > 0) dagre.layout(graph);
  const box = (/** @type {GraphNode} */ node) => {
    const outer = /** @type {Box} */ (graph.node(host(node)));
    const row = rowsOf(host(node)).indexOf(node);
    const y = outer.y - outer.height / 2 + (row + 1.5) * ROW_PITCH;
    return row < 0 ? outer : { x: outer.x, y, width: outer.width - 2 * LIST_INSET, height: ROW_HEIGHT };
  };
  const points = (/** @type {GraphEdge} */ edge) => {
    const { v, w } = named(edge);
    if (v === w) return [];
    const bends = /** @type {Point[]} */ (graph.edge(named(edge)).points).slice(1, -1);
    return [
      ...port(graph.node(v), bends[0]),
      ...bends,
      ...port(graph.node(w), bends[bends.length - 1]).reverse(),
    ];
  };
  return { box, points };
}

/** A stub on the top or bottom of a box. On its side, an edge would seem to mean one row. @param {Box} box @param {Point} toward */
function port({ x, y, width, height }, toward) {
  const [dx, reach] = [toward.x - x, width / 2 - 16];
  const along = x + reach * Math.tanh(dx / reach / 2);
  return [0, PORT_LENGTH].map((out) => ({ x: along, y: y + Math.sign(toward.y - y) * (height / 2 + out) }));
}

/** A path along the points, with rounded corners. @param {Point[]} points */
export function smoothPath(points) {
  const parts = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0) return `M${x} ${y}`;
    if (!next) return `L${x} ${y}`;
    return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  });
  return parts.join("");
}
