// Brings things into view, and puts the reader back where an entry of the history was left.

/**
 * Scrolls one pane, and no other, as little as shows from `first` to `last`. The top wins if they do not fit.
 * @param {Element} pane @param {Element} first @param {Element} last
 * @param {number} covered From the pane's top. @param {number} margin To leave around them, if there is room.
 */
export function scrollPane(pane, first, last = first, covered = 0, margin = 48) {
  const top = pane.getBoundingClientRect().top + pane.clientTop;
  const above = first.getBoundingClientRect().top - top - covered;
  const below = last.getBoundingClientRect().bottom - top - pane.clientHeight;
  const spare = Math.min(margin, Math.max(0, (above - below) / 2));
  pane.scrollTop += Math.min(above - spare, Math.max(0, below + spare));
}

export class Places {
  /** For each entry of the history, how to get back. @type {Map<number, () => void>} */
  left = new Map();
  entry = 0;

  constructor() {
    history.scrollRestoration = "manual";
  }

  /** Call it after the address has changed, and before the page does. Gives the way back, if there is one. */
  turn() {
    const panes = [...document.querySelectorAll("html, .scrolls")];
    const offsets = panes.map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
    const focused = /** @type {HTMLElement | null} */ (document.activeElement);
    this.left.set(this.entry, () => {
      focused?.focus({ preventScroll: true });
      panes.forEach((pane, at) => pane.scrollTo(offsets[at][0], offsets[at][1]));
    });
    const previous = this.entry;
    this.entry = history.state ?? Math.random();
    history.replaceState(this.entry, "");
    return this.entry === previous ? undefined : this.left.get(this.entry);
  }
}
