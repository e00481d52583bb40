// A trace as a sequence diagram: a row for each step, with its sentence beside its arrows.

import { classes, html, whole, words } from "./dom.js";
import { LaneWidths, hueOf, laneTitles, lanesOfStep } from "./lanes.js";
import { scrollPane } from "./scroll.js";
import { sourceLink } from "./source.js";

/** @param {Trace} trace @param {Lane} lane */
function laneHead(trace, lane) {
  const [title, caption] = laneTitles(lane);
  const attributes = { class: `lane-head ${lane.kind}`, style: hueOf(trace, lane.name), title: lane.name };
  return html("div", attributes, html("b", {}, whole(title)), caption && html("small", {}, caption));
}

/** A lane's line through each row. An attempt has a bar while it runs. @param {Trace} trace @param {Lane} lane */
function lifeline(trace, { name, kind }) {
  const [last, style] = [trace.frames.findLastIndex((frame) => frame.actor === name), hueOf(trace, name)];
  let [runs, open, ended] = [false, false, false];
  const half = (/** @type {boolean} */ active) =>
    html("i", { class: classes(runs && "runs", open && "open", runs && !open && !active && "idle") });
  return trace.frames.map((frame, row) => {
    const above = half(row <= last);
    if (frame.actor === name) {
      ended ||= frame.ending !== null;
      runs = kind === "attempt" && !ended;
      open = runs && frame.in_transaction;
    }
    return html("div", { class: "lifeline", style }, above, half(row < last));
  });
}

/** @param {Trace} trace @param {Arrow} arrow */
function arrowElement(trace, { from, to, label, reply }) {
  const ends = [from, to].map((name) => trace.lanes.findIndex((lane) => lane.name === name));
  const [start, end] = ends;
  const [left, right] = [Math.min(...ends), Math.max(...ends)].map((lane) => `var(--x${lane})`);
  const direction = start === end ? "mark" : start < end ? "rightward" : "leftward";
  const broken = start === end && ["crashed", "aborted"].includes(label);
  const attributes = {
    class: classes("arrow", direction, reply && "reply", broken && "broken fault"),
    style: `--left: ${left}; --right: ${right}; --lane: var(--w${start})`,
    title: label,
  };
  return { ends, element: html("div", attributes, label && html("span", {}, broken && "✕ ", words(label))) };
}

/** @param {Frame} frame */
export function faultBadge({ fault }) {
  return fault && html("span", { class: "badge fault" }, `↯ ${fault}`);
}

/** What a step does, and what came of it. @param {Frame} frame */
export function stepWords({ description, details }) {
  return [words(description), details.map((detail) => html("small", { class: "detail" }, words(detail)))];
}

/** @param {Trace} trace @param {Frame} frame @param {number} index */
function sentence(trace, frame, index) {
  const other = trace.frames.findIndex(({ clash }, at) => clash && at !== index);
  const who = html(
    "div",
    { class: "who" },
    html("b", {}, words(frame.actor)),
    faultBadge(frame),
    frame.clash &&
      html("span", { class: "badge clash" }, other < 0 ? "✕ violation" : `✕ clashes with ${other + 1}`),
    frame.location && sourceLink(frame.location),
  );
  const number = html("span", { class: "number" }, index + 1);
  return html("div", { class: "sentence" }, number, html("div", {}, who, stepWords(frame)));
}

export class Sequence {
  index = 0;
  /** @type {ReturnType<typeof arrowElement>[]} */
  arrows = [];

  /** @param {Trace} trace @param {(index: number) => void} go @param {Child} grounds What follows the steps. */
  constructor(trace, go, grounds) {
    this.trace = trace;
    this.widths = new LaneWidths(trace);
    const lifelines = trace.lanes.map((lane) => lifeline(trace, lane));
    this.rows = trace.frames.map((frame, index) => {
      const row = this.row(
        frame,
        index,
        lifelines.map((cells) => cells[index]),
      );
      row.addEventListener("click", ({ target }) => target instanceof HTMLAnchorElement || go(index));
      return row;
    });
    this.heads = trace.lanes.map((lane) => laneHead(trace, lane));
    this.heads.forEach((head, lane) => head.addEventListener("click", () => this.share([lane])));
    const key = [
      html("span", {}, html("i", { class: "runs" }), "running"),
      html("span", {}, html("i", { class: "runs open" }), "in a transaction"),
    ];
    this.lanes = html("div", { class: "lanes" }, this.heads);
    this.header = html("header", {}, html("div", { class: "key" }, !trace.bare && key), this.lanes);
    const least = this.widths.needed(new Set(trace.lanes.keys()));
    this.footer = html("footer", {}, grounds);
    this.table = html(
      "div",
      { style: `--least: ${least}px` },
      this.header,
      html("ol", {}, this.rows),
      this.footer,
    );
    const attributes = { class: "sequence scrolls", tabindex: 0, role: "group", "aria-label": "Steps" };
    this.element = html("div", attributes, this.rows.length > 0 ? this.table : html("p", {}, "No step yet."));
    new ResizeObserver(
      () => [0, this.widths.room].includes(this.lanes.clientWidth) || this.show(this.index),
    ).observe(this.element);
  }

  /** @param {Frame} frame @param {number} index @param {HTMLElement[]} lifelines */
  row(frame, index, lifelines) {
    const mark = { from: frame.actor, to: frame.actor, label: "", reply: false };
    const arrows = (frame.arrows.length > 0 ? frame.arrows : [mark]).map((arrow) =>
      arrowElement(this.trace, arrow),
    );
    this.arrows.push(...arrows);
    const drawn = arrows.map(({ element }) => element);
    return html(
      "li",
      {
        class: classes("step", frame.fault && "fault", frame.clash && "clash"),
        style: hueOf(this.trace, frame.actor),
      },
      sentence(this.trace, frame, index),
      html("div", { class: "lanes" }, html("div", { class: "lifelines" }, lifelines), drawn),
    );
  }

  /** @param {number[]} required The lanes that must be open. */
  share(required) {
    const widths = this.widths.share(this.lanes.clientWidth, required, this.index);
    const { style } = this.table;
    style.setProperty("--columns", widths.map((width) => `${width}px`).join(" "));
    widths.reduce((left, width, lane) => {
      style.setProperty(`--x${lane}`, `${left + width / 2}px`);
      style.setProperty(`--w${lane}`, `${width}px`);
      return left + width;
    }, 0);
    const isFolded = (/** @type {number} */ lane) => !this.widths.open.has(lane);
    this.heads.forEach((head, lane) => head.classList.toggle("folded", isFolded(lane)));
    for (const { ends, element } of this.arrows) element.classList.toggle("folded", ends.some(isFolded));
  }

  /** @param {number} index From 0, or -1 before the first step. */
  show(index) {
    this.index = index;
    this.rows.forEach((row, at) => {
      row.ariaCurrent = at === index ? "step" : "false";
      row.classList.toggle("ahead", at > index);
      row.querySelector("a")?.setAttribute("tabindex", at === index ? "0" : "-1");
    });
    const row = this.rows[Math.max(0, index)];
    if (!row) return;
    this.share(lanesOfStep(this.trace, Math.max(0, index)));
    const isLast = index === this.rows.length - 1 && this.footer.hasChildNodes();
    scrollPane(this.element, row, isLast ? this.footer : row, this.header.offsetHeight);
  }
}
