// Light or dark: the system's, until the reader chooses.

import { html } from "./dom.js";

const THEME_KEY = "disproof-theme";

/** A browser may refuse storage to a file. @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The choice then lasts until a reload.
  }
}

export function themeButton() {
  const root = document.documentElement;
  withStorage((storage) => (root.style.colorScheme = storage.getItem(THEME_KEY) ?? ""));
  const click = () => {
    root.style.colorScheme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem(THEME_KEY, root.style.colorScheme));
  };
  return html("button", { click, "aria-label": "Switch between light and dark" }, "◐");
}
