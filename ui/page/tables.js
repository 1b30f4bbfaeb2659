// Keys, patterns, clients and servers as tables that sort, and the capture's health.
import { chosen, filtered, keyLink, link } from "./address.js";
import { bar, sparkline } from "./chart.js";
import { make, name, tag } from "./dom.js";
import { serverName } from "./findings.js";
import { count, duration, keySize, percent, shortTime, size } from "./format.js";
import { section } from "./section.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => import("./dom.js").Child | import("./dom.js").Child[]} cell
 * @property {(row: Row) => number | null} [weight] Makes it a column of numbers, which sorts.
 * @property {boolean} [sortsFirst]
 * @property {boolean} [isExtra] It is left out where there is little room.
 */

/**
 * @template {Load} Row
 * @param {string} title @param {(row: Row) => number | null} valueOf
 * @returns {Column<Row>}
 */
const numbers = (title, valueOf, text = count, sortsFirst = false) => ({
  title,
  sortsFirst,
  weight: valueOf,
  cell: (row) => (valueOf(row) === null ? "–" : row.mark + text(valueOf(row) ?? 0)),
});

/**
 * @template {Load} Row
 * @param {ViewModel} model
 * @param {{id: string, title: string, empty: string, all: Row[], wordsOf?: (row: Row) => string[]}} list
 *   With no `wordsOf`, no filter applies.
 * @param {Column<Row>[]} columns
 */
function table(model, { id, title, empty, all, wordsOf }, columns) {
  const choice = `${id}-by`;
  const isAscending = chosen(choice)?.startsWith("-") === true;
  const order =
    columns.find((column) => column.weight && column.title === chosen(choice)?.replace(/^-/, "")) ??
    columns.find((column) => column.sortsFirst);
  // A row with no value comes last either way.
  const weight = (/** @type {Row} */ row) => {
    const value = order?.weight?.(row) ?? null;
    return value === null ? -Number.MAX_VALUE : isAscending ? -value : value;
  };
  const sortLink = (/** @type {Column<Row>} */ column) =>
    link({ [choice]: (column === order && !isAscending ? "-" : "") + column.title }, column.title);
  const cellTag = (/** @type {string} */ kind, /** @type {Column<Row>} */ column) =>
    kind + (column.weight ? ".number" : "") + (column.isExtra ? ".extra" : "");
  const heading = (/** @type {Column<Row>} */ column) =>
    make(
      cellTag("th", column),
      { scope: "col", "aria-sort": column === order && (isAscending ? "ascending" : "descending") },
      column.weight ? sortLink(column) : column.title,
    );
  const line = (/** @type {Row} */ row) =>
    make(
      "tr",
      { "data-row": "" },
      columns.map((column) => make(cellTag("td", column), { "data-title": column.title }, column.cell(row))),
    );
  return section({
    id,
    title,
    notes: [all.length > 0 && tag("span.faint", `averages over ${duration(Math.max(model.to - model.from, 1))}`)],
    rows: (wordsOf ? filtered(all, wordsOf) : [...all]).sort((a, b) => weight(b) - weight(a)),
    unfiltered: all.length,
    first: 8,
    empty,
    draw: (rows) =>
      tag("div.scroll", tag("table", tag("thead", tag("tr", columns.map(heading))), tag("tbody", rows.map(line)))),
  });
}

/** With one server, it goes without saying. @param {ViewModel} model @param {Load} row */
const onServer = (model, row) => model.servers.length > 1 && tag("div.on.faint", "on ", name(row.server));

/** @param {Load[]} rows */
function loadBars(rows) {
  const peak = Math.max(1e-9, ...rows.map((row) => row.rate));
  return { title: "Load", isExtra: true, cell: (/** @type {Load} */ row) => bar(row.rate / peak) };
}

/** @param {ViewModel} model */
export const keys = (model) =>
  table(model, { id: "keys", title: "Keys", empty: model.empty.keys, all: model.keys, wordsOf: (key) => [key.key] }, [
    { title: "Key", cell: (key) => [keyLink(key, "keys"), onServer(model, key)] },
    { title: "Trend", isExtra: true, cell: (key) => sparkline(key.history.accesses ?? []) },
    numbers(model.live ? "Now/s" : "Peak/s", (key) => key.now, count, true),
    numbers("Accesses/s", (key) => key.rate),
    numbers("Writes/s", (key) => key.writes),
    numbers("Misses/s", (key) => key.misses),
    numbers("Bytes/s", (key) => key.bytes, size),
    { title: "Size", cell: keySize, weight: (key) => key.size || key.elements },
  ]);

/** @param {ViewModel} model */
export const patterns = (model) =>
  table(
    model,
    {
      id: "patterns",
      title: "Patterns",
      empty: model.empty.keys,
      all: model.patterns,
      wordsOf: (row) => [row.pattern],
    },
    [
      { title: "Pattern", cell: (row) => [name(row.pattern), onServer(model, row)] },
      loadBars(model.patterns),
      numbers("Accesses/s", (row) => row.rate, count, true),
      numbers("Bytes/s", (row) => row.bytes, size),
      numbers("Misses/s", (row) => row.misses),
      numbers("Hits", (row) => row.hit_ratio, percent),
    ],
  );

/** A row for each client, with its sums over all the servers that it uses. @param {Client[]} rows */
const overServers = (rows) =>
  [...Map.groupBy(rows, (row) => `${row.name}\n${row.about}`).values()].map((own) => ({
    ...own[0],
    server: own.length > 1 ? `${own.length} servers` : own[0].server,
    rate: own.reduce((sum, row) => sum + row.rate, 0),
    bytes: own.reduce((sum, row) => sum + row.bytes, 0),
  }));

/** @param {ViewModel} model */
export const clients = (model) =>
  table(
    model,
    {
      id: "clients",
      title: "Clients",
      empty: model.empty.traffic,
      all: chosen("server") ? model.clients : overServers(model.clients),
      wordsOf: (row) => [row.name, row.about],
    },
    [
      {
        title: "Client",
        cell: (row) => [name(row.name), tag("span.faint", " ", row.about && name(row.about)), onServer(model, row)],
      },
      loadBars(overServers(model.clients)),
      numbers("Commands/s", (row) => row.rate, count, true),
      numbers("Bytes/s", (row) => row.bytes, size),
    ],
  );

/** @param {ViewModel} model */
export const time = (model) =>
  table(
    model,
    {
      id: "time",
      title: "Server time",
      empty: model.empty.time,
      all: model.time.map((row) => ({ ...row, mark: /** @type {Mark} */ (""), rate: row.share })),
      wordsOf: (row) => [row.name, row.kind],
    },
    [
      { title: "Taken by", cell: (row) => [name(row.name), tag("span.faint", " ", row.kind), onServer(model, row)] },
      { title: "Load", isExtra: true, cell: (row) => bar(Math.min(row.share, 1)) },
      numbers("Share", (row) => row.share, percent, true),
      numbers("Total", (row) => row.seconds, shortTime),
    ],
  );

/** @param {ViewModel} model */
export const servers = (model) =>
  table(
    model,
    { id: "servers", title: "Servers", empty: model.empty.traffic, all: model.servers },
    [
      { title: "Server", cell: (row) => link({ server: row.server }, serverName(row)) },
      { title: "Trend", isExtra: true, cell: (row) => sparkline(row.history) },
      numbers("Commands/s", (row) => row.rate, count, true),
      numbers("Errors/s", (row) => row.errors),
      numbers(
        "Latency",
        (row) => row.latency,
        (seconds) => `${(seconds * 1000).toFixed(2)} ms`,
      ),
    ],
  );

/** @param {ViewModel} model */
export const health = (model) =>
  make(
    "section",
    { id: "health" },
    tag(
      "div.title",
      tag("h2", "Capture health"),
      tag("span.faint", model.live ? "since the agent started" : "of the whole file"),
    ),
    tag(
      "dl.facts",
      model.health.map(([fact, value]) => tag("div", tag("dt", fact), tag("dd", value))),
    ),
    model.time_notes.map((note) => tag("p.faint", `Server time of ${note}.`)),
  );
