// Small charts: a line with its threshold, a sparkline, and a bar.
import { make, tag } from "./dom.js";
import { MEASURES, clock } from "./format.js";

/**
 * @param {string} selector
 * @param {[number, number][]} points
 * @param {number} top The value at the upper edge.
 * @param {(Node | false)[]} more
 */
function plot(selector, points, top, ...more) {
  const from = points[0][0];
  const span = points[points.length - 1][0] - from;
  const y = (/** @type {number} */ value) => (100 - (value / top) * 100).toFixed(1);
  const x = (/** @type {number} */ time) => (((time - from) / span) * 100).toFixed(1);
  // A value that is not known breaks the line.
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const point of points) {
    if (point[1] < 0) runs.push([]);
    else runs[runs.length - 1].push(point);
  }
  const lines = runs
    .filter((run) => run.length)
    .map((run) => (span ? run.map(([time, value]) => [x(time), y(value)]) : ["0", "100"].map((at) => [at, y(run[0][1])])));
  const trace = (/** @type {string[][]} */ line) => line.map((point) => point.join(" ")).join("L");
  return make(
    selector,
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    make("path.area", { d: lines.map((line) => `M${line[0][0]} 100L${trace(line)}V100z`).join("") }),
    make("path.line", { d: lines.map((line) => `M${trace(line)}h0`).join("") }),
    more,
  );
}

/** @param {number[]} values */
export function sparkline(values) {
  const peak = Math.max(0, ...values);
  return (
    peak > 0 &&
    plot(
      "svg.spark",
      values.map((value, index) => [index, value]),
      peak,
    )
  );
}

/** @param {number} share */
export const bar = (share) =>
  make("svg.bar", { "aria-hidden": "true" }, make("rect", { width: `${(share * 100).toFixed(1)}%`, height: "100%" }));

/** @param {Chart} chart @param {Mark} mark */
export function lineChart({ measure, threshold, points, peak: found }, mark) {
  const { title, text } = MEASURES[measure];
  const peak = Math.max(found, ...points.map(([, value]) => value));
  const top = Math.max(peak, threshold) * 1.08 || 1;
  const level = 100 - (threshold / top) * 100;
  const [from, to] = [points[0][0], points[points.length - 1][0]];
  return tag(
    "figure",
    tag(
      "figcaption",
      tag("strong", title),
      tag("span.faint", `peak ${mark}${text(peak)}${threshold ? `, threshold ${text(threshold)} (dashed)` : ""}`),
    ),
    plot("svg.chart", points, top, threshold > 0 && make("line.threshold", { x1: 0, x2: 100, y1: level, y2: level })),
    tag("div.axis.faint", tag("span", clock(from, to - from)), to > from && tag("span", clock(to, to - from))),
  );
}
