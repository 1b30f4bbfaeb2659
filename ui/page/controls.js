// The keyboard, and the controls that are not links.
import { CLOSED, choose, chosen } from "./address.js";
import { byId, make, patch } from "./dom.js";
import { clock, day } from "./format.js";
import { HEAT_MEASURES, heatMeasure } from "./heat.js";

const filterBox = /** @type {HTMLInputElement} */ (byId("filter"));
const serverBox = /** @type {HTMLSelectElement} */ (byId("server"));
const timeBox = /** @type {HTMLInputElement} */ (byId("at"));

/** Makes the controls show what the address holds. @param {ViewModel | null} model */
export function drawControls(model) {
  const at = Number(chosen("at"));
  const servers = model?.servers ?? [];
  if (document.activeElement !== filterBox) filterBox.value = chosen("filter") ?? "";
  if (document.activeElement !== timeBox) timeBox.value = at ? `${day(at)}T${clock(at).slice(0, 5)}` : "";
  if (document.activeElement === serverBox) return;
  serverBox.hidden = servers.length < 2;
  patch(serverBox, [
    make("option", { value: "" }, "All servers"),
    ...servers.map(({ server, place }) => make("option", { value: server }, place || server)),
  ]);
  serverBox.value = chosen("server") ?? "";
}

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
    Escape: () => choose(chosen("key") === null ? { filter: null, server: null } : CLOSED),
  };
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === timeBox || event.target === serverBox) return;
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
  serverBox.addEventListener("change", () => choose({ server: serverBox.value || null }));
  // The field has no zone, and the end of its minute is asked for.
  timeBox.addEventListener("change", () =>
    choose({ at: timeBox.value ? String(Date.parse(`${timeBox.value}Z`) / 1000 + 59) : null }),
  );
  byId("pause").addEventListener("click", togglePause);
  byId("theme").addEventListener("click", switchTheme);
}
