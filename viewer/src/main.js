// Builds the page, and shows the view that the URL names.

import { programLink } from "./card.js";
import { fill, html, plural, prose, whole } from "./dom.js";
import { Walker, explorerStart } from "./explorer.js";
import { cardsNear } from "./graph.js";
import { nodeKey } from "./layout.js";
import { operationView } from "./operation.js";
import { Panel } from "./panel.js";
import { cardPlayer } from "./player.js";
import { currentRoute, href } from "./route.js";
import { Places } from "./scroll.js";
import { linesOf, sourceView } from "./source.js";
import { boundsText, propertyName } from "./status.js";
import { SystemView } from "./system.js";
import { themeButton } from "./theme.js";

const ROUTE_KEYS = ["system", "box", "operation", "obligation", "trace", "step", "file", "line"];

/** @param {Page} page @param {HTMLElement} crumbs */
function topBar(page, crumbs) {
  const unchecked = page.cards.length > 0 && page.cards.every((card) => card.status === "unchecked");
  const facts = [
    page.language === "conseqa" && `revision ${page.revision}`,
    page.bounds && `searched with up to ${boundsText(page.bounds)}`,
    unchecked && !page.bounds && !page.explorer && "add --verify for verdicts",
  ];
  const about = html("span", { class: "muted" }, facts.filter(Boolean).join(" · "));
  return html("header", { class: "top" }, html("h1", {}, whole(page.title)), crumbs, about, themeButton());
}

/** A number from 1 to `most` in the address. @param {string} text @param {number} most */
function ordinal(text, most) {
  return /^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= most ? Number(text) : null;
}

class App {
  crumbs = html("nav", { "aria-label": "Breadcrumb" });
  notice = html("div", { class: "notices", role: "status" });
  body = html("div", { class: "views" });
  places = new Places();
  /** Views are kept, so that Back finds them as they were left. @type {Map<string, HTMLElement>} */
  views = new Map();
  /** @type {Map<Card, import("./player.js").Player>} */
  players = new Map();

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.panel = new Panel(page);
    this.system = new SystemView(page, this.panel);
    const showWalk = (/** @type {HTMLElement[]} */ views, /** @type {string} */ claim) => {
      fill(this.notice);
      this.show(views, whole(claim === "all" ? "everything" : claim));
    };
    this.walker = page.explorer && new Walker(page, page.explorer, showWalk, (text) => this.complain(text));
    const warnings = page.warnings.map((text) =>
      html("p", { class: "warning", role: "alert" }, "! ", prose(text)),
    );
    document.body.append(topBar(page, this.crumbs), ...warnings, this.notice, this.body);
    addEventListener("hashchange", () => this.route());
    addEventListener("keydown", (event) => {
      [...this.players.values(), this.walker?.player].find((it) => it?.element.isConnected)?.press(event);
    });
  }

  route() {
    const goBack = this.places.turn();
    const route = currentRoute();
    fill(this.notice);
    this.walker?.leave();
    if (this.walker && (route.explore !== undefined || location.hash.length < 2))
      return this.explore(this.walker, route);
    const stranger = Object.keys(route).find((key) => !ROUTE_KEYS.includes(key));
    if (stranger !== undefined) this.complain(`This page has no view called “${stranger}”.`);
    if (route.file === undefined || !this.showSource(route.file, route.line)) this.showModel(route);
    goBack?.();
  }

  /** @param {string} message */
  complain(message) {
    fill(this.notice, html("p", { class: "warning" }, "! ", prose(message)));
    this.notice.scrollIntoView({ block: "nearest" });
  }

  /** @template T @param {T[]} all @param {string | undefined} id @param {(item: T) => string} idOf @param {string} noun */
  lookUp(all, id, idOf, noun) {
    const found = all.find((item) => idOf(item) === id);
    if (id !== undefined && !found)
      this.complain(`This model has no ${noun} “${id}”. It may have changed since the link was made.`);
    return found;
  }

  /** @param {Route} route */
  showModel({ box, operation, obligation, trace, step }) {
    const { cards, programs, graph } = this.page;
    const card = this.lookUp(cards, obligation, ({ id }) => id, "obligation or hazard");
    const program = this.lookUp(programs, operation, (it) => it.operation, "operation");
    if (card && step !== undefined && this.showTrace(card, trace ?? "1", step)) return;
    if (program) this.showOperation(program);
    else this.showSystem(this.lookUp(graph.nodes, box, nodeKey, "box") ?? null);
    if (card) this.panel.reveal(card);
  }

  /** @param {string} key @param {() => HTMLElement} make */
  view(key, make) {
    const view = this.views.get(key) ?? make();
    this.views.set(key, view);
    return view;
  }

  /** @param {HTMLElement[]} views @param {Child[]} trail */
  show(views, ...trail) {
    const explore = this.walker && html("a", { href: href({ explore: "" }) }, "Explore");
    const inWalk = views[0] === this.walker?.player?.element;
    const system = html("a", { href: href({}) }, "System");
    const crumbs = (inWalk ? [system, explore, ...trail] : [system, ...trail]).filter(Boolean);
    const hadFocus = this.crumbs.contains(document.activeElement);
    fill(
      this.crumbs,
      crumbs.map((crumb) => html("span", {}, crumb)),
      !inWalk && explore && html("b", {}, explore),
    );
    if (views[0].isConnected && !hadFocus) return;
    const staysInWalk = inWalk && this.body.querySelector(".player") !== null;
    const top = scrollY;
    fill(this.body, views);
    scrollTo(0, staysInWalk ? top : 0);
    views[0].focus({ preventScroll: true });
  }

  /** @param {GraphNode | null} selected */
  showSystem(selected) {
    this.show([this.system.element, this.panel.element]);
    this.system.shown(selected);
  }

  /** @param {Program} program */
  showOperation(program) {
    const name = program.operation;
    const view = this.view(`operation ${name}`, () => operationView(this.page, program));
    this.show([view, this.panel.element], whole(name));
    const node = this.page.graph.nodes.find(({ id, role }) => role && id === name);
    const cards = node
      ? cardsNear(this.page, node)
      : this.page.cards.filter((card) => card.operation === name);
    this.panel.narrow({ name, cards, clear: () => this.panel.narrow(null) });
  }

  /** Gives whether there is such a trace. @param {Card} first @param {string} nth @param {string} step */
  showTrace(first, nth, step) {
    const card = [first, ...first.others][(ordinal(nth, first.others.length + 1) ?? 0) - 1];
    const length = card?.trace?.frames.length;
    if (!card?.trace || !length) {
      this.complain(`${first.id} has no ${first.trace ? `trace “${nth}”` : "trace"} on this page.`);
      return false;
    }
    const player = this.players.get(card) ?? cardPlayer(this.page, card, card.trace);
    this.players.set(card, player);
    const parent = programLink(this.page, card.operation, whole(card.operation ?? ""));
    this.show([player.element, player.side], parent, propertyName(card));
    const number = ordinal(step, length);
    if (!number) this.complain(`This trace has ${plural(length, "step")}, so there is no step “${step}”.`);
    player.show((number ?? (Number(step) > length ? length : 1)) - 1);
    return true;
  }

  /** Gives whether there is such a file. @param {string} file @param {string | undefined} line */
  showSource(file, line) {
    if (!this.lookUp(this.page.sources, file, ({ name }) => name, "file")) return false;
    const length = linesOf(this.page, file)?.length ?? 0;
    const number = ordinal(line ?? "", length);
    const view = this.view(`file ${file}:${number}`, () => sourceView(this.page, file, number ?? 0));
    this.show([view], [whole(file), " ", html("button", { click: () => history.back() }, "← Back")]);
    view.querySelector(".marked")?.scrollIntoView({ block: "center" });
    if (line !== undefined && !number)
      this.complain(`${file} has ${plural(length, "line")}, so there is no line “${line}”.`);
    return true;
  }

  /** @param {Walker} walker @param {Route} route */
  async explore(walker, route) {
    const { claims, joint, saved } = walker.explorer;
    const obvious = claims.length === 1 ? claims[0] : joint ? "all" : "";
    const explore = route.explore ?? (saved.length === 0 ? obvious : "");
    const hasFailed = explore && !(await walker.open({ ...route, explore }));
    if (!explore || (hasFailed && !walker.player?.element.isConnected)) {
      this.show([this.view("explore", () => explorerStart(this.page, walker.explorer))]);
    }
  }
}

new App(JSON.parse(document.getElementById("data")?.textContent ?? "")).route();
