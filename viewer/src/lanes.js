// The lanes of a sequence diagram: their colours, and their widths when not all of them fit.

import { textWidth } from "./layout.js";

const NARROWEST_OPEN = 84;
const WIDEST_OPEN = 190;
const WIDEST_FOLDED = 18;
/** All the folded lanes take at most this part of the room. */
const FOLDED_SHARE = 0.25;

/**
 * The style that gives each attempt a colour of its own. Red and amber are kept for clashes and faults.
 * @param {Trace} trace @param {string} actor
 */
export function hueOf(trace, actor) {
  const index = trace.lanes
    .filter((lane) => lane.kind === "attempt")
    .findIndex((lane) => lane.name === actor);
  if (index < 0) return "--hue: var(--muted)";
  // Steps of the golden ratio keep any number of hues apart, and the first ones furthest.
  const hue = (125 + 230 * ((0.6 + index * 0.382) % 1)).toFixed(1);
  const [light, dark] = Math.floor(index / 5) % 2 ? ["0.4 0.11", "0.87 0.09"] : ["0.52 0.16", "0.77 0.14"];
  return `--hue: light-dark(oklch(${light} ${hue}), oklch(${dark} ${hue}))`;
}

/** A lane's name, and what stands below it. @param {Lane} lane */
export function laneTitles({ name, kind }) {
  const [, operation = name, attempt = ""] = /^(.*) (attempt \d+)$/.exec(name) ?? [];
  return kind === "attempt" ? [operation, attempt] : [name, ""];
}

/** The lanes that a step touches, its actor's first. @param {Trace} trace @param {number} index */
export function lanesOfStep({ lanes, frames }, index) {
  const frame = frames[index];
  const names = frame ? [frame.actor, ...frame.arrows.flatMap(({ from, to }) => [from, to])] : [];
  return [...new Set(names)]
    .map((name) => lanes.findIndex((lane) => lane.name === name))
    .filter((at) => at >= 0);
}

/** Shares a width among the lanes. If it is too small, those far from the current step are folded. */
export class LaneWidths {
  /** @type {Set<number>} */
  open = new Set();
  room = 0;

  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    const wanted = (/** @type {Lane} */ lane) => textWidth(laneTitles(lane)[0], "600 11.5px") + 16;
    this.wanted = trace.lanes.map((lane) => Math.min(WIDEST_OPEN, Math.max(NARROWEST_OPEN, wanted(lane))));
  }

  get thin() {
    return Math.min(WIDEST_FOLDED, (this.room * FOLDED_SHARE) / this.wanted.length);
  }

  /** @param {Set<number>} open */
  needed(open) {
    return this.wanted.reduce((sum, width, lane) => sum + (open.has(lane) ? width : this.thin), 0);
  }

  /** @param {number[]} required @param {number} index Of the current step. */
  refold(required, index) {
    const steps = [...this.trace.frames.keys()].sort(
      (a, b) => Math.abs(a - index - 0.4) - Math.abs(b - index - 0.4),
    );
    this.open = new Set(required);
    for (const lane of [...steps.flatMap((step) => lanesOfStep(this.trace, step)), ...this.wanted.keys()]) {
      if (this.needed(new Set([...this.open, lane])) > this.room) break;
      this.open.add(lane);
    }
  }

  /** Nothing moves while the required lanes are open. @param {number} room @param {number[]} required @param {number} index */
  share(room, required, index) {
    if (room !== this.room || !required.every((lane) => this.open.has(lane))) {
      this.room = room;
      this.refold(required, index);
    }
    const folded = (this.wanted.length - this.open.size) * this.thin;
    const stretch = (room - folded) / (this.needed(this.open) - folded);
    return this.wanted.map((width, lane) => (this.open.has(lane) ? width * stretch : this.thin));
  }
}
