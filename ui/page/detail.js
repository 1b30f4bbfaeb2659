// All that is known of the chosen key.
import { CLOSED, addressWith, chosen, isOpen } from "./address.js";
import { bar, lineChart } from "./chart.js";
import { make, name, tag } from "./dom.js";
import { adviceLine, badges, chosenIncident, clientLine, nobody, serverName, whyLine } from "./findings.js";
import { count, keySize, size } from "./format.js";
import { HEAT_MEASURES } from "./heat.js";

/**
 * The timeline's rates where it follows the key, and otherwise the findings' own histories.
 * @param {ViewModel} model @param {Incident | undefined} incident @param {Key | undefined} key
 */
function chartsOf({ timeline }, incident, key) {
  /** @type {Map<string, Chart>} */
  const charts = new Map();
  for (const chart of incident?.charts ?? []) {
    if (!charts.has(chart.measure)) charts.set(chart.measure, chart);
  }
  for (const measure of HEAT_MEASURES) {
    const values = key?.history[measure] ?? [];
    // An episode from before the timeline keeps its own chart.
    if (!values.length || (charts.has(measure) && Number(incident?.last_seen) < timeline.from)) continue;
    charts.set(measure, {
      measure,
      threshold: charts.get(measure)?.threshold ?? 0,
      peak: 0,
      points: values.map((value, column) => [timeline.from + column * timeline.step, value]),
    });
  }
  return [...charts.values()].filter((chart) => chart.points.length);
}

/** @param {Incident} incident */
const verdict = (incident) => [
  tag("h3", "Why"),
  ...incident.why.map(whyLine),
  incident.waiting && tag("div", name(incident.waiting)),
  tag("div.faint", incident.when),
  tag("h3", "Who"),
  ...incident.clients.map((client) => tag("div.share", clientLine(client), bar(client.share))),
  tag("div.faint", incident.clients.length ? incident.commands && `with ${incident.commands}` : nobody(incident)),
  incident.episode_clients.length > 0 && tag("h3", "Who, over the episode"),
  ...incident.episode_clients.map((client) => tag("div.share", clientLine(client), bar(client.share))),
  tag("h3", "What to do"),
  ...incident.advice.map(adviceLine),
];

/** @param {Incident | undefined} incident @param {Key | undefined} key */
function facts(incident, key) {
  const fact = (/** @type {string} */ title, /** @type {Node | string} */ value) =>
    tag("div", tag("dt", title), tag("dd", value));
  return tag(
    "dl.facts",
    key && fact("mean accesses", `${key.mark}${count(key.rate)}/s`),
    key && fact("mean writes", `${key.mark}${count(key.writes)}/s`),
    key && fact("mean misses", `${key.mark}${count(key.misses)}/s`),
    key && fact("mean bytes", `${key.mark}${size(key.bytes)}/s`),
    key && fact("size", keySize(key)),
    incident?.pattern && fact("pattern", name(incident.pattern)),
    incident && incident.slot !== null && fact("cluster slot", String(incident.slot)),
  );
}

/** @param {ViewModel} model @returns {import("./dom.js").Child[]} */
export function detail(model) {
  const incident = chosenIncident(model);
  const key = model.keys.find(isOpen);
  const head = [
    make("a.close", { href: addressWith(CLOSED), "aria-label": "Close" }, "×"),
    tag("h2", incident && badges(incident), name(incident?.key ?? chosen("key") ?? "")),
    tag("div.faint", "on ", serverName(incident ?? key ?? { server: chosen("on") ?? "" })),
  ];
  if (!incident && !key) return [...head, tag("p.empty", "This key has no finding, and is not among the leading keys.")];
  const charts = chartsOf(model, incident, key);
  return [
    ...head,
    ...(incident
      ? verdict(incident)
      : [tag("p.empty", "No finding, so nothing to do. ", tag("code", "keyheat watch --key"), " shows who uses it.")]),
    tag("h3", "History"),
    ...charts.map((chart) => lineChart(chart, key?.mark ?? "")),
    !charts.length && tag("p.empty", "Only the leading keys have a history."),
    facts(incident, key),
  ];
}
