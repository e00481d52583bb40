// The URL's fragment names the view, so that any view can be linked to.

/** @returns {Route} */
export function currentRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Route} route */
export function href(route) {
  // A browser scrolls to the top for an empty fragment.
  return `#${new URLSearchParams(route).toString().replace(/=(?=&|$)/g, "") || "system"}`;
}

/** Makes the address name what is already shown. @param {Route} route */
export function rename(route) {
  history.replaceState(history.state, "", href(route));
}

/** @param {Card} card @param {number} index From 0. */
export function stepHref(card, index) {
  const trace = card.nth > 0 && { trace: String(card.nth + 1) };
  return href({ obligation: card.id, ...trace, step: String(index + 1) });
}
