// The explorer: the player, on an execution that the reader makes a step at a time. `disproof explore` answers it.

import { classes, code, fill, html, plural, prose, steadyButton, words } from "./dom.js";
import { hueOf } from "./lanes.js";
import { Player, violation } from "./player.js";
import { href, rename } from "./route.js";
import { faultBadge, stepWords } from "./sequence.js";
import { boundsText, chip } from "./status.js";

/** Rejects with a message for the reader. @param {"walk" | "search"} what @param {object} question */
async function ask(what, question) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(question),
  };
  const stopped = () => {
    throw new Error("The server does not answer. Start `disproof explore` again, and then reload this page.");
  };
  const response = await fetch(what, request).catch(stopped);
  const answer = await response.json().catch(stopped);
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @param {Explorer} explorer @param {string} claim */
function walkHref(explorer, claim, path = "") {
  return href({ explore: claim, model: explorer.digest, ...(path && { path }) });
}

/** What there is to explore. @param {Page} page @param {Explorer} explorer */
export function explorerStart(page, explorer) {
  const entry = (/** @type {Child} */ name, /** @type {string} */ target, /** @type {string} */ text) =>
    html("li", {}, html("a", { href: target }, name), html("p", { class: "muted" }, prose(text)));
  const saved = explorer.saved.map(({ name, claim, path, note }) =>
    entry(code(name), walkHref(explorer, claim, path), note ?? `It violates ${claim}.`),
  );
  const all =
    explorer.joint && entry("Everything", walkHref(explorer, "all"), "Watches all of these at once.");
  const summary = (/** @type {string} */ id) => page.cards.find((card) => card.id === id)?.summary ?? "";
  const claims = explorer.claims.map((id) => entry(code(id), walkHref(explorer, id), summary(id)));
  return html(
    "main",
    { class: "program starts scrolls", tabindex: -1 },
    html("h2", {}, "Explore"),
    saved.length > 0 && [html("h3", {}, "Start from any step of a saved trace"), html("ul", {}, saved)],
    html("h3", {}, "Choose what to watch"),
    html("ul", {}, all, claims),
  );
}

export class Walker {
  /** Counts questions, so that a late answer is dropped. */
  asked = 0;
  /** @type {Player | null} */
  player = null;
  claim = "";
  path = "";
  /** Where the last key or click asked to be, which the page may not show yet. */
  step = 0;
  /** What the search that found this path said. */
  found = { path: "", message: "" };
  result = html("p", { role: "status" });
  list = html("div", { class: "scrolls" });
  title = html("h2", { tabindex: -1 });
  seek = steadyButton("Find a violation from here", () => this.search());
  ways = html(
    "section",
    { class: "ways", "aria-label": "Next steps" },
    html("header", {}, this.title, this.seek),
    this.result,
    this.list,
  );

  /**
   * @param {Page} page @param {Explorer} explorer
   * @param {(views: HTMLElement[], claim: string) => void} show @param {(message: string) => void} complain
   */
  constructor(page, explorer, show, complain) {
    this.page = page;
    this.explorer = explorer;
    this.show = show;
    this.complain = complain;
  }

  /** Answers that are still on their way no longer count. */
  leave() {
    this.asked++;
  }

  /** Gives whether the route leads anywhere. @param {Route} route */
  async open({ explore: claim = "", model = this.explorer.digest, path = "", step }) {
    const asked = ++this.asked;
    try {
      /** @type {Walk} */
      const walk = await ask("walk", { claim, model, path, step });
      if (asked === this.asked) this.arrive(claim, path, walk);
    } catch (error) {
      if (asked !== this.asked) return true;
      this.complain(/** @type {Error} */ (error).message);
      if (this.player) this.player.index = this.step - 1;
      return false;
    }
    return true;
  }

  /** @param {string} claim @param {string} path @param {Walk} walk */
  arrive(claim, path, walk) {
    const keepsPlace = this.ways.contains(document.activeElement);
    if (!this.player || claim !== this.claim || path !== this.path) {
      Object.assign(this, { claim, path });
      this.player = new Player(this.page, walk.trace, this.stepping(walk));
    }
    this.step = walk.step;
    const isNew = !this.player.element.isConnected;
    this.show([this.player.element, this.player.side], claim);
    const isOver = walk.violates !== null && walk.step === walk.trace.frames.length;
    this.seek.ariaDisabled = String(isOver || walk.ways.length === 0);
    fill(
      this.title,
      walk.ways.length > 0 ? `${plural(walk.ways.length, "step")} can come next` : "No step can come next",
    );
    fill(this.result, prose((isOver && this.found.path === path && this.found.message) || walk.note || ""));
    fill(
      this.list,
      walk.ways.map((way) => this.wayLink(way, walk.trace)),
    );
    this.list.scrollTop = 0;
    this.player.show(walk.step - 1);
    if (isNew || keepsPlace) this.title.focus({ preventScroll: true });
  }

  /** @param {Walk} walk @returns {Stepping} */
  stepping({ trace, violates }) {
    const route = (/** @type {number} */ index) => ({
      explore: this.claim,
      model: this.explorer.digest,
      path: this.path,
      step: String(index + 1),
    });
    const { bounds, assumes_worst } = this.explorer;
    const limits = `within ${boundsText(bounds)}${assumes_worst ? ", and with unspecified facts going either way" : ""}`;
    const watched = violates ?? (this.claim === "all" ? null : this.claim);
    const state = violates
      ? chip(
          trace.assumed.length > 0 ? "conditional" : "disproven",
          `violated at step ${trace.frames.length}`,
        )
      : html("b", {}, "Watching");
    const claim = [
      state,
      watched ? code(watched) : "every obligation and hazard",
      html("span", { class: "muted" }, limits),
    ];
    return {
      first: -1,
      href: (index) => href(route(index)),
      go: (index) => {
        rename(route(index));
        if (this.player) this.player.index = index;
        void this.open(route(index));
      },
      header: [html("div", { class: "claim" }, claim), violates && violation(trace)],
      below: this.ways,
    };
  }

  /** @param {Way} way @param {Trace} trace */
  wayLink({ path, frames, violates, assumes }, trace) {
    const marks = [
      frames.map(faultBadge),
      assumes && html("span", { class: "tag" }, "rests on an unspecified fact"),
      violates &&
        html(
          "span",
          { class: "badge clash" },
          words(this.claim === "all" ? `✕ violates ${violates}` : "✕ violates"),
        ),
    ];
    const told = frames.map((frame, at) => {
      const choices = frame.choices.map(({ question, answer }) => `${question}: ${answer}`).join("; ");
      return html(
        "div",
        { style: hueOf(trace, frame.actor) },
        html("b", { class: "who" }, words(frame.actor)),
        at === 0 && marks,
        [" ", stepWords(frame)],
        choices && html("small", { class: "detail" }, words(choices)),
      );
    });
    return html(
      "a",
      { class: classes("way", violates && "clash"), href: walkHref(this.explorer, this.claim, path) },
      told,
    );
  }

  async search() {
    const { claim, path, step } = this;
    const asked = ++this.asked;
    this.seek.ariaDisabled = "true";
    fill(this.result, "Searching…");
    /** @type {Sought} */
    const sought = await ask("search", {
      claim,
      model: this.explorer.digest,
      path,
      step: String(step),
    }).catch((/** @type {Error} */ { message }) => ({ path: null, message }));
    if (asked !== this.asked) return;
    this.seek.ariaDisabled = "false";
    fill(this.result, prose(sought.message));
    if (sought.path === null) return;
    this.found = { path: sought.path, message: sought.message };
    location.hash = walkHref(this.explorer, claim, sought.path);
  }
}
