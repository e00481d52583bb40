// The dependency cycle of an anomaly, or who waits for whom in a deadlock.

import { arrowhead, html, prose, svg } from "./dom.js";
import { shortened, textWidth } from "./layout.js";
import { hueOf } from "./lanes.js";

const CYCLE_WIDTH = 340;
const CYCLE_ROW = 64;
const CYCLE_BOX = 26;

/**
 * The actors stand in a column. An edge to the next one runs straight down, and any other goes round the side.
 * @param {Trace} trace @param {Cycle} cycle
 */
function cycleDrawing(trace, cycle) {
  const actors = [...new Set(cycle.edges.flatMap((edge) => [edge.from, edge.to]))];
  const name = (/** @type {string} */ actor) => shortened(actor, CYCLE_WIDTH - 144, "600 12px");
  const width = Math.max(...actors.map((actor) => textWidth(name(actor), "600 12px"))) + 24;
  const y = (/** @type {string} */ actor) => actors.indexOf(actor) * CYCLE_ROW + CYCLE_BOX / 2 + 1;
  const boxes = actors.map((actor) =>
    svg(
      "g",
      { style: hueOf(trace, actor) },
      svg("rect", { x: 1, y: y(actor) - CYCLE_BOX / 2, width, height: CYCLE_BOX, rx: 6 }),
      svg("text", { class: "name", x: width / 2, y: y(actor) + 4 }, name(actor)),
    ),
  );
  const arrows = cycle.edges.map(({ from, to, kind }, index) => {
    const [start, end] = [y(from), y(to)];
    const straight = end - start === CYCLE_ROW;
    const down = `M40 ${start + CYCLE_BOX / 2}V${end - CYCLE_BOX / 2}`;
    const round = `M${width + 1} ${start}c36 0 36 ${end - start} 1 ${end - start}`;
    const label = `${edgeLetter(index)}. ${kind === "waits" ? "waits for" : kind}`;
    const at = { x: straight ? 48 : width + 34, y: (start + end) / 2 + 4 };
    return [svg("path", { class: "link", d: straight ? down : round }), svg("text", at, label)];
  });
  const height = (actors.length - 1) * CYCLE_ROW + CYCLE_BOX + 2;
  const viewBox = `0 0 ${CYCLE_WIDTH} ${height}`;
  const attributes = { viewBox, role: "img", "aria-label": `The cycle of the ${cycle.name}` };
  return svg("svg", attributes, svg("defs", {}, arrowhead("cycle-head")), boxes, arrows);
}

/** Edges have letters, since steps have numbers. @param {number} index */
function edgeLetter(index) {
  return String.fromCharCode("a".charCodeAt(0) + index);
}

/** @param {Stepping} stepping @param {Trace} trace @param {Cycle} cycle */
export function cycleSection(stepping, trace, cycle) {
  const reasons = cycle.edges.map(({ explanation, steps }) => {
    const links = steps.map((step, index) => [
      index > 0 ? ", " : " (",
      html("a", { href: stepping.href(step) }, `step\u00a0${step + 1}`),
    ]);
    return html("li", {}, prose(explanation.replace(/\.$/, "")), links, ").");
  });
  const title = cycle.name === "deadlock" ? "Deadlock: who waits for whom" : `${cycle.name}: the cycle`;
  return html(
    "section",
    { class: "cycle" },
    html("h2", {}, title),
    cycleDrawing(trace, cycle),
    html("ol", { type: "a" }, reasons),
  );
}
