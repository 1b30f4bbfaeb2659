// Draws the page from a model and the address, whenever either changes.
import { chosen } from "./address.js";
import { drawControls, keyLinks, listen } from "./controls.js";
import { detail } from "./detail.js";
import { byId, patch, tag } from "./dom.js";
import { follow } from "./feed.js";
import { ended, findings } from "./findings.js";
import { heat, pointedCell } from "./heat.js";
import { banners, nothingSeen, status } from "./status.js";
import { clients, health, keys, patterns, servers, time } from "./tables.js";

/** @type {ViewModel | null} */
let model = JSON.parse(byId("board").textContent ?? "null");
let latest = model;
let failure = "";
let paused = false;
/** @type {MouseEvent | null} */
let pointer = null;

function drawPointed() {
  const label = document.getElementById("pointed");
  if (label && model && pointer) label.textContent = pointedCell(model, pointer);
}

/** @param {ViewModel} shown */
const sections = (shown) => [
  findings(shown),
  heat(shown),
  tag("div.pair", patterns(shown), clients(shown)),
  time(shown),
  keys(shown),
  !shown.is_history && ended(shown),
  tag("div.pair", servers(shown), health(shown)),
];

/** @param {ViewModel} shown */
function drawBoard(shown) {
  // Rows change places, and the focus must stay with its key.
  const focused = document.activeElement?.getAttribute("data-id");
  const isBlank = shown.servers.length + shown.findings.length + shown.ended.length === 0;
  patch(byId("main"), isBlank ? [nothingSeen(shown), health(shown)] : sections(shown));
  if (focused)
    keyLinks()
      .find((link) => link.dataset.id === focused)
      ?.focus({ preventScroll: true });
  byId("detail").hidden = chosen("key") === null;
  patch(byId("detail"), chosen("key") === null ? [] : detail(shown));
  document.title = shown.findings.length ? `(${shown.findings.length}) keyheat` : "keyheat";
  drawPointed();
}

function draw() {
  const start = performance.now();
  document.documentElement.dataset.theme = chosen("theme") ?? "";
  document.body.classList.toggle("stale", failure !== "");
  drawControls(model);
  byId("pause").setAttribute("aria-pressed", String(paused));
  patch(byId("status"), status(model, failure, paused));
  patch(byId("banners"), banners(model, failure));
  if (!model) return;
  drawBoard(model);
  performance.clearMeasures("draw");
  performance.measure("draw", { start });
}

listen(() => {
  paused = !paused && model?.live === true;
  model = latest;
  draw();
});
addEventListener("hashchange", draw);
byId("main").addEventListener("mousemove", (event) => {
  pointer = event;
  drawPointed();
});
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.body.classList.toggle("printing", event === "beforeprint");
    draw();
  });
}
byId("pause").hidden = byId("at").hidden = model !== null;
draw();
if (!model) {
  follow((fresh, cause) => {
    if (!fresh && cause === failure) return;
    latest = fresh ?? latest;
    if (!paused) model = latest;
    failure = cause;
    draw();
  });
}
