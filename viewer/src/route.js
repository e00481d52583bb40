// The URL's fragment names the view, so that any view can be linked to.

/** @returns {Route} */
export function currentRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Route} route */
export function href(route) {
  return `#${new URLSearchParams(route)}`;
}

/** @param {Card} card @param {number} index From 0. */
export function stepHref(card, index) {
  return href({ obligation: card.id, step: String(index + 1) });
}
