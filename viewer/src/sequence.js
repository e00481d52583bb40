// A trace as a sequence diagram: a row for each step, with its sentence beside its arrows.

import { breakable, classes, html } from "./dom.js";
import { sourceLink } from "./source.js";

const HUES = 5;
const LANE_KINDS = { outside: "outside", channel: "channel", store: "store", external: "external" };

/** The class that gives an attempt its colour. @param {Trace} trace @param {string} actor */
export function hueOf(trace, actor) {
  const index = trace.lanes
    .filter((lane) => lane.kind === "attempt")
    .findIndex((lane) => lane.name === actor);
  return index < 0 ? "hue" : `hue hue-${index % HUES}`;
}

/** @param {Trace} trace @param {Lane} lane */
function laneHead(trace, { name, kind }) {
  const [, operation, attempt] = /^(.*) (attempt \d+)$/.exec(name) ?? [name, name, ""];
  const caption = kind === "attempt" ? attempt : LANE_KINDS[kind];
  const attributes = { class: `lane-head ${kind} ${hueOf(trace, name)}`, title: name };
  return html(
    "div",
    attributes,
    html("b", {}, breakable(operation)),
    caption !== name && html("small", {}, caption),
  );
}

/** Each lane's line through one row. An attempt has a bar while it runs. @param {Trace} trace @param {number} row */
function lifelines(trace, row) {
  return trace.lanes.map(({ name, kind }) => {
    const acts = trace.frames[row].actor === name;
    const own = trace.frames.slice(0, row).filter((frame) => frame.actor === name);
    const now = acts ? [...own, trace.frames[row]] : own;
    const actsLater = trace.frames.slice(row + 1).some((frame) => frame.actor === name);
    const half = (/** @type {Frame[]} */ frames, /** @type {boolean} */ active) => {
      const runs = kind === "attempt" && frames.length > 0 && !frames.some((frame) => frame.ending);
      const open = runs && frames[frames.length - 1].in_transaction;
      return html("i", {
        class: classes(runs && "runs", open && "open", runs && !open && !active && "idle"),
      });
    };
    return html(
      "div",
      { class: `lifeline ${hueOf(trace, name)}` },
      half(own, acts || actsLater),
      half(now, actsLater),
    );
  });
}

/** @param {Trace} trace @param {Arrow} arrow */
function arrowElement(trace, { from, to, label, reply }) {
  const count = trace.lanes.length;
  const [start, end] = [from, to].map((name) => trace.lanes.findIndex((lane) => lane.name === name));
  const left = ((Math.min(start, end) + 0.5) / count) * 100;
  const width = (Math.abs(end - start) / count) * 100;
  const direction = start === end ? "mark" : start < end ? "rightward" : "leftward";
  const broken = start === end && ["crashed", "aborted"].includes(label);
  const attributes = {
    class: classes("arrow", direction, reply && "reply", broken && "broken fault"),
    style: `margin-left: ${left}%; width: ${width}%`,
  };
  return html("div", attributes, label && html("span", {}, broken && "✕ ", breakable(label)));
}

/** @param {Trace} trace @param {number} index */
function stepBadges(trace, index) {
  const { fault, clash } = trace.frames[index];
  const other = trace.frames.findIndex((frame, at) => frame.clash && at !== index);
  return [
    fault && html("span", { class: "badge fault" }, `↯ ${fault}`),
    clash &&
      html("span", { class: "badge clash" }, other < 0 ? "✕ violation" : `✕ clashes with ${other + 1}`),
  ];
}

/** @param {Trace} trace @param {Frame} frame @param {number} index */
function stepRow(trace, frame, index) {
  const mark = { from: frame.actor, to: frame.actor, label: "", reply: false };
  const arrows = (frame.arrows.length > 0 ? frame.arrows : [mark]).map((arrow) => arrowElement(trace, arrow));
  const link = frame.location && sourceLink(frame.location);
  const who = html("div", { class: "who" }, link, html("b", {}, frame.actor), stepBadges(trace, index));
  return html(
    "li",
    { class: classes("step", hueOf(trace, frame.actor), frame.fault && "fault", frame.clash && "clash") },
    html(
      "div",
      { class: "sentence" },
      html("span", { class: "number" }, index + 1),
      html("div", {}, who, frame.description),
    ),
    html("div", { class: "lanes" }, html("div", { class: "lifelines" }, lifelines(trace, index)), arrows),
  );
}

/** @param {Trace} trace */
export function sequenceDiagram(trace) {
  const rows = trace.frames.map((frame, index) => stepRow(trace, frame, index));
  const heads = trace.lanes.map((lane) => laneHead(trace, lane));
  const key = [
    html("span", { class: "hue hue-0" }, html("i", { class: "runs" }), "running"),
    html("span", { class: "hue hue-0" }, html("i", { class: "runs open" }), "in a transaction"),
  ];
  const header = html(
    "header",
    {},
    html("div", { class: "key" }, !trace.bare && key),
    html("div", { class: "lanes" }, heads),
  );
  const table = html("div", { style: `--lanes: ${trace.lanes.length}` }, header, html("ol", {}, rows));
  return { element: html("div", { class: "sequence" }, table), rows };
}
