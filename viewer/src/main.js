// Builds the page, and shows the view that the URL names.

import { fill, html } from "./dom.js";
import { operationView } from "./operation.js";
import { Panel } from "./panel.js";
import { Player } from "./player.js";
import { currentRoute, href } from "./route.js";
import { linesOf, sourceView } from "./source.js";
import { boundsText, propertyName } from "./status.js";
import { SystemView } from "./system.js";

function toggleTheme() {
  const root = document.documentElement;
  const dark = getComputedStyle(root).colorScheme === "dark";
  root.style.colorScheme = dark ? "light" : "dark";
}

/** @param {Page} page @param {HTMLElement} crumbs */
function topBar(page, crumbs) {
  const searched = page.bounds && ` · searched up to ${boundsText(page.bounds)}`;
  const unchecked = page.cards.some((card) => card.status === "unchecked") && !page.bounds;
  return html(
    "header",
    { class: "top" },
    html("h1", {}, page.title),
    crumbs,
    html(
      "span",
      { class: "muted" },
      `revision ${page.revision}`,
      searched,
      unchecked && " · add --verify for verdicts",
    ),
    html("button", { click: toggleTheme, "aria-label": "Switch between light and dark" }, "◐"),
  );
}

class App {
  crumbs = html("nav", { "aria-label": "Breadcrumb" });
  body = html("div", { class: "views" });
  /** @type {Player | null} */
  player = null;

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.panel = new Panel(page);
    this.system = new SystemView(page, this.panel);
    const warnings = page.warnings.map((text) => html("p", { class: "warning", role: "alert" }, `! ${text}`));
    document.body.append(topBar(page, this.crumbs), ...warnings, this.body);
    addEventListener("hashchange", () => this.route());
    addEventListener("keydown", (event) => this.player?.element.isConnected && this.player.press(event));
  }

  route() {
    const { operation, obligation, trace, step, file = "", line } = currentRoute();
    const card = this.page.cards.find(({ id }) => id === obligation);
    const program = this.page.programs.find((it) => it.operation === operation);
    const lines = linesOf(this.page, file);
    const told = card?.others[Number(trace) - 2] ?? card;
    if (told?.trace?.frames.length && step) return this.showTrace(told, told.trace, parseInt(step) || 1);
    if (lines) return this.showSource(file, lines, Number(line));
    if (program) this.showOperation(program);
    else this.showSystem();
    if (card) this.panel.reveal(card);
  }

  /** @param {HTMLElement[]} views @param {Child[]} trail */
  show(views, ...trail) {
    const crumbs = [html("a", { href: "#" }, "System"), ...trail].filter(Boolean);
    fill(
      this.crumbs,
      crumbs.map((crumb) => html("span", {}, crumb)),
    );
    if (!views[0].isConnected) fill(this.body, views);
  }

  showSystem() {
    this.show([this.system.element, this.panel.element]);
    this.system.shown();
  }

  /** @param {Program} program */
  showOperation(program) {
    const cards = this.page.cards.filter((card) => card.operation === program.operation);
    const view = operationView(this.page, program);
    this.show([view, this.panel.element], program.operation);
    this.panel.update({ scope: { name: program.operation, cards } });
    view.focus();
  }

  /** @param {Card} card @param {Trace} trace @param {number} step From 1. */
  showTrace(card, trace, step) {
    if (this.player?.card !== card) this.player = new Player(this.page, card, trace);
    const { operation } = card;
    const parent = operation && html("a", { href: href({ operation }) }, operation);
    this.show([this.player.element, this.player.side], parent, propertyName(card));
    this.player.show(step - 1);
  }

  /** @param {string} file @param {string[]} lines @param {number} line */
  showSource(file, lines, line) {
    const view = sourceView(lines, line);
    this.show([view], [file, " ", html("button", { click: () => history.back() }, "← Back")]);
    view.querySelector(".marked")?.scrollIntoView({ block: "center" });
  }
}

new App(JSON.parse(document.getElementById("data")?.textContent ?? "")).route();
