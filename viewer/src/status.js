// Statuses, each with a mark and a word as well as a colour.

import { html, plural } from "./dom.js";

/** From worst to best. @type {Record<Status, {mark: string, meaning: string}>} */
export const STATUSES = {
  disproven: { mark: "✕", meaning: "A trace violates it." },
  hazard: { mark: "▲", meaning: "A trace shows a fault that no requirement covers." },
  conditional: { mark: "!", meaning: "A trace violates it, if something unspecified goes the bad way." },
  incomplete: { mark: "…", meaning: "A limit stopped the search." },
  unknown: { mark: "?", meaning: "Neither proven nor disproven." },
  vacuous: { mark: "∅", meaning: "The search never reached the situation that it is about." },
  clean: { mark: "○", meaning: "Not proven, but the search found nothing within its bounds." },
  proven: { mark: "✓", meaning: "It holds in every execution." },
  unchecked: { mark: "–", meaning: "Not checked." },
};

export const WORST_FIRST = /** @type {Status[]} */ (Object.keys(STATUSES));

/** A hazard that was looked for in vain says nothing about its subject. @param {Card} card */
export function matters(card) {
  return !card.hazard || !["clean", "vacuous"].includes(card.status);
}

/** How many of the cards have each status, worst first. @param {Card[]} cards */
export function tally(cards) {
  const count = (/** @type {Status} */ status) => cards.filter((card) => card.status === status).length;
  return WORST_FIRST.map((status) => ({ status, count: count(status) })).filter((row) => row.count > 0);
}

/** @param {{status: Status, count: number}} row */
export function tallyText({ status, count }) {
  return status === "hazard" ? plural(count, status) : `${count} ${status}`;
}

/** @param {Status} status @param {string} text */
export function chip(status, text = status) {
  const { mark, meaning } = STATUSES[status];
  return html("span", { class: `chip ${status}`, title: meaning }, `${mark} ${text}`);
}

/** @param {Card} card */
export function propertyName(card) {
  return card.property.replaceAll("_", " ");
}

/** A sketch has delays, and its requests are no bound. @param {Bounds} bounds */
export function boundsText({ requests, crashes, duplicates, delays, faults }) {
  const parts = [
    delays === undefined && requests > 0 && plural(requests, "request"),
    crashes > 0 && plural(crashes, "crash", "crashes"),
    duplicates > 0 && plural(duplicates, "duplicate"),
    !!delays && plural(delays, "delay"),
    faults !== undefined && `${plural(faults, "fault")} in all`,
  ];
  return parts.filter(Boolean).join(", ") || "no faults";
}

/**
 * The declarations that a trace blames, for one id of the model or else for its culprit.
 * @param {Card} card @param {string} subject
 */
export function blamed({ trace, culprits }, subject = culprits[0]) {
  const premises = trace ? [...trace.assumed, ...trace.declared] : [];
  const about = (/** @type {string} */ id) => premises.filter((premise) => premise.subject === id);
  return [about(subject), about(culprits[0]), premises].find((some) => some.length > 0) ?? [];
}
