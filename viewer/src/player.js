// The trace player: the diagram, controls, and the state after the current step.

import { cycleSection } from "./cycle.js";
import { classes, fill, html, listing, plural } from "./dom.js";
import { waiverText } from "./panel.js";
import { stepHref } from "./route.js";
import { sequenceDiagram } from "./sequence.js";
import { excerpt, sourceLink } from "./source.js";
import { fieldTable, stateAfter } from "./state.js";
import { boundsText, chip, propertyName } from "./status.js";

/** @param {Premise} premise */
function premiseItem({ text, location }) {
  return [text, " ", sourceLink(location)];
}

/** @param {Card} card @param {Trace} trace */
function verdictHeader(card, trace) {
  const size = [
    plural(trace.frames.length, "step"),
    trace.bounds && boundsText(trace.bounds),
    trace.maybe_longer && "possibly not the smallest trace",
  ];
  return html(
    "header",
    { class: `verdict ${card.status}` },
    html(
      "div",
      {},
      chip(card.status),
      html("b", {}, propertyName(card)),
      html("code", {}, card.subject),
      html("span", { class: "muted" }, size.filter(Boolean).join(", ")),
    ),
    html("h2", {}, trace.conclusion || `This fails: ${card.summary}`),
    listing("Assumes", trace.assumed.map(premiseItem)),
    listing("Waiver", card.waivers.map(waiverText)),
  );
}

export class Player {
  index = 0;
  position = html("span", { class: "position", role: "status" });
  back = html("button", { click: () => this.go(this.index - 1) }, "← Back");
  next = html("button", { click: () => this.go(this.index + 1) }, "Next →");
  now = html("div", { class: "now" });

  /** @param {Page} page @param {Card} card @param {Trace} trace */
  constructor(page, card, trace) {
    this.page = page;
    this.card = card;
    this.trace = trace;
    const diagram = sequenceDiagram(trace);
    this.rows = diagram.rows;
    this.rows.forEach((row, index) =>
      row.addEventListener("click", ({ target }) => target instanceof HTMLAnchorElement || this.go(index)),
    );
    this.ticks = trace.frames.map((frame, index) => this.tick(frame, index));
    const ticks = html("div", { class: "ticks" }, this.ticks);
    const controls = html("div", { class: "toolbar" }, this.back, this.next, this.position, ticks);
    this.element = html("main", { class: "player" }, verdictHeader(card, trace), controls, diagram.element);
    this.side = html(
      "aside",
      { class: "side", "aria-label": "State" },
      trace.cycle && cycleSection(card, trace, trace.cycle),
      this.now,
      listing("Why the model allows this trace", trace.declared.map(premiseItem)),
      trace.bare &&
        listing(
          "Evidence",
          card.evidence.map(({ message }) => message),
        ),
    );
  }

  /** @param {Frame} frame @param {number} index */
  tick({ fault, clash }, index) {
    const attributes = {
      class: classes("tick", fault && "fault", clash && "clash"),
      "aria-label": `Step ${index + 1}`,
      click: () => this.go(index),
    };
    return html("button", attributes, clash ? "✕" : fault && "↯", index + 1);
  }

  /** @param {number} index */
  clamp(index) {
    return Math.min(this.rows.length - 1, Math.max(0, index));
  }

  /** Steps replace each other in the history, so that Back leaves the trace. @param {number} index */
  go(index) {
    location.replace(stepHref(this.card, this.clamp(index)));
    this.show(index);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [back, next] = [this.index - 1, this.index + 1];
    /** @type {Record<string, number | undefined>} */
    const targets = {
      ArrowLeft: back,
      ArrowUp: back,
      ArrowRight: next,
      ArrowDown: next,
      Home: 0,
      End: Infinity,
    };
    const target = targets[event.key];
    if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.go(target);
  }

  /** @param {number} index */
  show(index) {
    this.index = this.clamp(index);
    for (const elements of [this.rows, this.ticks]) {
      elements.forEach((element, at) =>
        element.setAttribute("aria-current", at === this.index ? "step" : "false"),
      );
    }
    this.back.disabled = this.index === 0;
    this.next.disabled = this.index === this.rows.length - 1;
    fill(this.position, `Step ${this.index + 1} of ${this.rows.length}`);
    fill(this.now, this.stepDetails(this.trace.frames[this.index]));
    this.rows[this.index].firstElementChild?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @param {Frame} frame */
  stepDetails({ choices, values, location }) {
    if (this.trace.bare) {
      return html(
        "p",
        { class: "muted" },
        "A report holds no state. Run disproof check --html to see rows, locks and messages.",
      );
    }
    const number = this.index + 1;
    const answers = choices.map(({ question, answer }) => [question, ": ", html("b", {}, answer)]);
    return [
      html("h2", {}, `State after step ${number}`),
      stateAfter(this.trace, this.index),
      html("h2", {}, `In step ${number}`),
      values.map(({ title, fields }) =>
        html("div", { class: "item" }, html("code", {}, title), fieldTable(fields)),
      ),
      listing("Choices", answers),
      location && [sourceLink(location, `${location.file}:${location.line}`), excerpt(this.page, location)],
    ];
  }
}
