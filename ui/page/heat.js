// The heat map: a row for each leading key, and a cell for each column of the timeline.
import { addressWith, chosen, filtered, isOpen, keyLink } from "./address.js";
import { make, name, tag } from "./dom.js";
import { MEASURES, clock, duration } from "./format.js";
import { section } from "./section.js";

/** @type {Measure[]} */
export const HEAT_MEASURES = ["accesses", "bytes", "misses"];
const LEVELS = 8;
const LEAST_LIVE_COLUMNS = 30;

export const heatMeasure = () => HEAT_MEASURES.find((measure) => measure === chosen("measure")) ?? "accesses";

/**
 * One path for each level. A square root keeps the background visible beside a hot key.
 * @param {number[]} values @param {number} peak @param {number} columns
 */
function strip(values, peak, columns, style = "level") {
  const paths = Array(LEVELS + 1).fill("");
  // The columns before the first value are from before capture began.
  const first = columns - values.length;
  let unknown = first > 0 ? `M0 0.4h${first}v0.2H0z` : "";
  values.forEach((value, column) => {
    if (value < 0) unknown += `M${first + column} 0.4h1v0.2h-1z`;
    else paths[Math.ceil(Math.sqrt(value / peak) * LEVELS)] += `M${first + column} 0h1v1h-1z`;
  });
  return make(
    "svg.strip",
    { viewBox: `0 0 ${columns} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    paths.map((d, level) => level > 0 && d && make(`path.${style}.l${level}`, { d })),
    unknown && make("path.unknown", { d: unknown }),
  );
}

/** @param {ViewModel} model */
const columnsOf = (model) => Math.max(model.timeline.dropped.length, model.live ? LEAST_LIVE_COLUMNS : 1);

/** @param {ViewModel} model @param {number} column */
const timeOf = ({ timeline }, column) => timeline.from + column * timeline.step;

/** @param {ViewModel} model */
function axis(model) {
  const columns = columnsOf(model);
  const first = model.timeline.dropped.length - columns;
  const span = columns * model.timeline.step;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => tag("span", clock(timeOf(model, first + part * columns), span)));
  return tag("div.heat-row.faint", make("span", { id: "pointed" }), tag("div.axis", ticks), tag("span.number", "peak"));
}

/** @param {ViewModel} model */
export function heat(model) {
  const measure = heatMeasure();
  const { text } = MEASURES[measure];
  const all = model.keys.flatMap((key) => {
    const values = key.history[measure] ?? [];
    return values.length ? [{ ...key, values, peak: Math.max(...values) }] : [];
  });
  const rows = filtered(all, (row) => [row.key]).sort((a, b) => b.peak - a.peak);
  const peak = rows[0]?.peak ?? 0;
  const { dropped, step } = model.timeline;
  const columns = columnsOf(model);
  const tabs = HEAT_MEASURES.map((one) =>
    make("a", { href: addressWith({ measure: one }), "aria-current": one === measure && "true" }, MEASURES[one].title),
  );
  const scale = Array.from({ length: LEVELS }, (_, level) => ((level + 0.5) / LEVELS) ** 2);
  const drawRow = (/** @type {typeof all[0]} */ row) =>
    make(
      "div.heat-row",
      { "data-row": "", "aria-current": isOpen(row) && "true" },
      tag("div.label", keyLink(row, "heat"), model.servers.length > 1 && tag("span.faint", name(row.server))),
      strip(row.values, peak, columns),
      tag("span.number", row.mark + text(row.peak)),
    );
  return section({
    id: "heat",
    title: "Keys over time",
    notes: [
      tag("nav.tabs", tabs),
      peak > 0 &&
        tag("span.legend.faint", strip([-1], 1, 1), `not followed · a cell is the busiest second of ${duration(Math.max(step, 1))} · 0`, strip(scale, 1, LEVELS), rows[0].mark + text(peak)),
    ],
    rows,
    unfiltered: all.length,
    first: 10,
    empty: model.keys.length ? `No leading key has ${measure} in the time shown.` : model.empty.keys,
    draw: (shown) =>
      tag(
        "div.heat",
        shown.map(drawRow),
        dropped.some(Boolean) &&
          tag(
            "div.heat-row",
            tag("span.loss", model.live ? "packets dropped" : "not captured"),
            strip(dropped, Math.max(...dropped), columns, "lost"),
          ),
        axis(model),
      ),
  });
}

/** The time and value of the cell under the pointer. @param {ViewModel} model @param {MouseEvent} event */
export function pointedCell(model, { target, clientX }) {
  const cells = target instanceof Element ? target.closest(".heat-row .strip") : null;
  const id = cells?.parentElement?.querySelector("a.key")?.getAttribute("data-id");
  const key = id && model.keys.find((one) => id === `heat\n${one.server}\n${one.key}`);
  if (!cells || !key) return "";
  const { left, width } = cells.getBoundingClientRect();
  const columns = columnsOf(model);
  const column = Math.floor(((clientX - left) / width) * columns) - (columns - model.timeline.dropped.length);
  const value = key.history[heatMeasure()]?.[column];
  if (value === undefined) return "";
  const time = clock(timeOf(model, column), columns * model.timeline.step);
  return `${time}  ${value < 0 ? "not followed" : key.mark + MEASURES[heatMeasure()].text(value)}`;
}
