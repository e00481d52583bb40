// Places the system graph with dagre.

const NODE_HEIGHT = 42;
const NODE_PADDING = 26;

const ruler = document.createElement("canvas").getContext("2d");

/** @param {string} text @param {string} font */
export function textWidth(text, font) {
  if (!ruler) return text.length * 8;
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

/** @param {NodeName} name */
export function nodeKey({ kind, id }) {
  return `${kind}:${id}`;
}

/**
 * Boxes are given by their centres.
 * @param {GraphNode[]} nodes @param {GraphEdge[]} edges
 * @param {(node: GraphNode) => string} caption The line under a node's id.
 */
export function layOut(nodes, edges, caption) {
  const graph = new dagre.graphlib.Graph({ compound: true, multigraph: true });
  graph.setGraph({ rankdir: "TB", nodesep: 14, edgesep: 8, ranksep: 34, marginx: 16, marginy: 16 });
  for (const node of nodes) {
    const text = Math.max(textWidth(node.id, "600 13px"), textWidth(caption(node), "11px"));
    graph.setNode(nodeKey(node), { width: text + NODE_PADDING, height: NODE_HEIGHT });
  }
  for (const node of nodes) {
    if (node.service) graph.setParent(nodeKey(node), nodeKey({ kind: "service", id: node.service }));
  }
  const named = (/** @type {GraphEdge} */ edge) => ({
    v: nodeKey(edge.from),
    w: nodeKey(edge.to),
    name: edge.flow,
  });
  for (const edge of edges) graph.setEdge(named(edge), { weight: edge.flow === "storage" ? 1 : 2 });
  if (nodes.length > 0) dagre.layout(graph);
  const { width = 1, height = 1 } = graph.graph();
  return {
    size: { width, height },
    box: (/** @type {GraphNode} */ node) => /** @type {Box} */ (graph.node(nodeKey(node))),
    points: (/** @type {GraphEdge} */ edge) => /** @type {Point[]} */ (graph.edge(named(edge)).points),
  };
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
