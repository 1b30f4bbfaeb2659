// Draws the page from a board and the address, whenever either changes.
import { chosen } from "./address.js";
import { filterBox, keyLinks, listen } from "./controls.js";
import { detail } from "./detail.js";
import { byId, patch, tag } from "./dom.js";
import { follow } from "./feed.js";
import { ended, findings } from "./findings.js";
import { heat, pointedCell } from "./heat.js";
import { banners, nothingSeen, status } from "./status.js";
import { clients, health, keys, patterns, servers } from "./tables.js";

/** @type {Board | null} */
let board = JSON.parse(byId("board").textContent ?? "null");
let latest = board;
let failure = "";
let paused = false;
/** @type {MouseEvent | null} */
let pointer = null;

function drawPointed() {
  const label = document.getElementById("pointed");
  if (label && board && pointer) label.textContent = pointedCell(board, pointer);
}

/** @param {Board} shown */
const sections = (shown) => [
  findings(shown),
  heat(shown),
  tag("div.pair", patterns(shown), clients(shown)),
  keys(shown),
  ended(shown),
  tag("div.pair", servers(shown), health(shown)),
];

/** @param {Board} shown */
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
  if (document.activeElement !== filterBox) filterBox.value = chosen("filter") ?? "";
  byId("pause").setAttribute("aria-pressed", String(paused));
  patch(byId("status"), status(board, failure, paused));
  patch(byId("banners"), banners(board, failure));
  if (!board) return;
  drawBoard(board);
  performance.clearMeasures("draw");
  performance.measure("draw", { start });
}

listen(() => {
  paused = !paused && board?.live === true;
  board = latest;
  draw();
});
addEventListener("hashchange", draw);
byId("main").addEventListener("mousemove", (event) => {
  pointer = event;
  drawPointed();
});
byId("pause").hidden = board !== null;
draw();
if (!board) {
  follow((fresh, cause) => {
    if (!fresh && cause === failure) return;
    latest = fresh ?? latest;
    if (!paused) board = latest;
    failure = cause;
    draw();
  });
}
