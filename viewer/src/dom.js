// Elements are built only from nodes and text, so a model's text is never read as markup.

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function is a listener for the event of that name.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, children);
  return element;
}

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (typeof child === "number") return [String(child)];
  return child ? [child] : [];
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A class attribute from the names that are given. @param {(string | false | null)[]} names */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}

/** An id, which wraps only if it is wider than a line, and then after a dot or an underscore. @param {string} id */
export function whole(id) {
  const parts = id.split(/(?<=[._])(?=\w)/).map((part, index) => [index > 0 && html("wbr"), part]);
  return html("span", { class: "id" }, parts);
}

/** Text whose ids stay whole. @param {string} text @returns {Child} */
export function words(text) {
  return text.split(/(\s+)/).map((word) => (/\w[._#-]\w/.test(word) ? whole(word) : word));
}

/** One of our sentences, in which backticks mark code. @param {string} text @returns {Child} */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : words(part)));
}

/** @param {string} text */
export function code(text) {
  return html("code", {}, words(text));
}

/**
 * A button that keeps the focus while it is disabled.
 * @param {string} label @param {() => void} act
 */
export function steadyButton(label, act) {
  const button = html("button", {}, label);
  button.addEventListener("click", () => button.ariaDisabled === "true" || act());
  return button;
}

/** A titled list, or nothing if it is empty. @param {string} title @param {Child[]} items */
export function listing(title, items) {
  const rows = items.map((item) => html("li", {}, item));
  return items.length > 0 && html("section", {}, html("h3", {}, title), html("ul", {}, rows));
}

/** @param {number} count @param {string} one @param {string} many */
export function plural(count, one, many = `${one}s`) {
  return `${count} ${count === 1 ? one : many}`;
}

/** @param {string} id */
export function arrowhead(id) {
  const size = { markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse" };
  const placing = { id, viewBox: "0 0 10 10", refX: 9, refY: 5, orient: "auto-start-reverse" };
  return svg("marker", { ...size, ...placing }, svg("path", { d: "M0 0L10 5L0 10z" }));
}
