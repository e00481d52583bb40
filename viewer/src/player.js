// The trace player: the diagram, controls, and the source and state at the current step.

import { evidenceItem, failedAssertion, waiverText } from "./card.js";
import { cycleSection } from "./cycle.js";
import { classes, code, fill, html, listing, plural, prose, steadyButton } from "./dom.js";
import { rename, stepHref } from "./route.js";
import { Sequence } from "./sequence.js";
import { SourcePane, premiseItem } from "./source.js";
import { StatePane } from "./state.js";
import { boundsText, chip, propertyName } from "./status.js";

/** How a trace goes wrong. @param {Trace} trace */
export function violation(trace, conclusion = trace.conclusion) {
  return [
    html("h2", {}, prose(conclusion)),
    failedAssertion(trace),
    trace.remarks.map((remark) => html("p", { class: "muted" }, prose(remark))),
    listing("Assumes", trace.assumed.map(premiseItem)),
  ];
}

/** @param {Card} card @param {Trace} trace */
function verdictHeader(card, trace) {
  const size = [
    trace.scenario && `scenario ${trace.scenario}`,
    plural(trace.frames.length, "step"),
    trace.bounds && boundsText(trace.bounds),
    trace.maybe_longer && "possibly not the smallest trace",
  ];
  return [
    html(
      "div",
      { class: "claim" },
      chip(card.status),
      html("b", {}, propertyName(card)),
      code(card.subject),
      html("span", { class: "muted" }, size.filter(Boolean).join(", ")),
    ),
    violation(trace, trace.conclusion || `This fails: ${card.summary}`),
    listing("Waiver", card.waivers.map(waiverText)),
  ];
}

/** @param {Page} page @param {Card} card @param {Trace} trace */
export function cardPlayer(page, card, trace) {
  const player = new Player(page, trace, {
    first: 0,
    href: (index) => stepHref(card, index),
    // Steps replace each other in the history, so that Back leaves the trace.
    go: (index) => {
      rename(Object.fromEntries(new URLSearchParams(stepHref(card, index).slice(1))));
      player.show(index);
    },
    header: verdictHeader(card, trace),
    notes: trace.bare && listing("Evidence", card.evidence.map(evidenceItem)),
  });
  return player;
}

export class Player {
  index = 0;
  position = html("span", { class: "position", role: "status" });
  back = steadyButton("← Back", () => this.go(this.index - 1));
  next = steadyButton("Next →", () => this.go(this.index + 1));

  /** @param {Page} page @param {Trace} trace @param {Stepping} stepping */
  constructor(page, trace, stepping) {
    this.trace = trace;
    this.stepping = stepping;
    this.last = trace.frames.length - 1;
    const grounds = [
      trace.cycle && cycleSection(stepping, trace, trace.cycle),
      trace.conclusion && listing("Why the model allows this trace", trace.declared.map(premiseItem)),
    ];
    this.sequence = new Sequence(trace, (index) => this.go(index), grounds);
    this.ticks = trace.frames.map((frame, index) => this.tick(frame, index));
    this.strip = html("div", { class: "ticks", tabindex: -1 }, this.ticks);
    this.controls = html("div", { class: "toolbar" }, this.back, this.next, this.position, this.strip);
    const header = html("header", { class: "verdict scrolls" }, stepping.header);
    const attributes = { class: "player", tabindex: -1 };
    this.element = html("main", attributes, header, this.controls, this.sequence.element, stepping.below);
    this.source = new SourcePane(page);
    this.state = new StatePane(page, trace, stepping.notes);
    const panes = [!trace.bare && this.source.element, this.state.elements];
    this.side = html("aside", { class: `side ${page.language}`, "aria-label": "At this step" }, panes);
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
  go(index) {
    // On a narrow screen, the verdict makes way for the steps and the state.
    scrollBy(0, Math.max(0, this.controls.getBoundingClientRect().top));
    this.stepping.go(Math.min(this.last, Math.max(this.stepping.first, index)));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const within = (/** @type {string} */ selector) =>
      event.target instanceof Element && event.target.closest(selector);
    const [back, next] = [this.index - 1, this.index + 1];
    /** @type {Record<string, number | undefined>} */
    const targets = { ArrowLeft: back, ArrowRight: next };
    // Other panes keep the keys that scroll them.
    if (!within(".side, .verdict, .ways")) {
      Object.assign(targets, { ArrowUp: back, ArrowDown: next, Home: -1, End: this.last });
    }
    const target = targets[event.key];
    if (target === undefined || within("select, .table") || event.altKey || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    this.go(target);
  }

  /** @param {number} index */
  show(index) {
    const focused = document.activeElement;
    const follows = focused?.matches(".tick, .step a");
    this.index = index;
    this.ticks.forEach((tick, at) => {
      tick.ariaCurrent = at === index ? "step" : "false";
      tick.tabIndex = at === index ? 0 : -1;
    });
    const tick = this.ticks[index];
    if (tick) this.strip.scrollLeft = tick.offsetLeft - this.strip.clientWidth / 2;
    this.back.ariaDisabled = String(index === this.stepping.first);
    this.next.ariaDisabled = String(index === this.last);
    fill(this.position, index < 0 ? "The start" : `Step ${index + 1} of ${this.last + 1}`);
    this.sequence.show(index);
    this.state.show(index);
    const failed = index === this.last ? this.trace.assertion?.location : undefined;
    if (!this.trace.bare) this.source.show(this.trace.frames[index]?.location ?? null, failed);
    if (follows || !focused?.isConnected) (tick ?? this.next).focus({ preventScroll: true });
  }
}
