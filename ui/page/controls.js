// The keyboard, and the controls that are not links.
import { choose, chosen } from "./address.js";
import { byId } from "./dom.js";
import { HEAT_MEASURES, heatMeasure } from "./heat.js";

export const filterBox = /** @type {HTMLInputElement} */ (byId("filter"));

export const keyLinks = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main a.key")]);

/** @param {number} step */
function moveFocus(step) {
  const links = keyLinks();
  const next = links[Math.max(links.findIndex((link) => link === document.activeElement) + step, 0)];
  next?.focus();
  if (next && chosen("key") !== null) location.replace(next.getAttribute("href") ?? "");
}

function switchTheme() {
  const isDark = chosen("theme") ? chosen("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  choose({ theme: isDark ? "light" : "dark" });
}

/** @param {() => void} togglePause */
export function listen(togglePause) {
  /** @type {Record<string, () => void>} */
  const actions = {
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    m: () => choose({ measure: HEAT_MEASURES[(HEAT_MEASURES.indexOf(heatMeasure()) + 1) % HEAT_MEASURES.length] }),
    p: togglePause,
    t: switchTheme,
    "/": () => filterBox.focus(),
    Escape: () => choose(chosen("key") === null ? { filter: null, server: null } : { key: null, on: null }),
  };
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === filterBox) {
      if (event.key === "Escape") choose({ filter: null });
      if (event.key === "Escape" || event.key === "Enter") filterBox.blur();
    } else if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key]();
    }
  });
  // A click anywhere in a key's row opens it, unless it ends a selection.
  byId("main").addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || target.closest("a") || getSelection()?.toString()) return;
    /** @type {HTMLElement | null | undefined} */ (target.closest("[data-row]")?.querySelector("a.key"))?.click();
  });
  filterBox.addEventListener("input", () => choose({ filter: filterBox.value || null }));
  byId("pause").addEventListener("click", togglePause);
  byId("theme").addEventListener("click", switchTheme);
}
