// Findings, a key to a row: why, who, and what to do.
import { chosen, filtered, keyLink, openIncident } from "./address.js";
import { make, name, tag } from "./dom.js";
import { count, percent } from "./format.js";
import { section } from "./section.js";

/** @param {Incident} incident */
export const badges = (incident) => [
  ...incident.kinds.map((kind) => tag(`span.badge.${kind}`, kind)),
  incident.severity !== "info" && tag(`span.badge.${incident.severity}`, incident.severity),
];

/** @param {{server: string, place?: string}} row */
export const serverName = ({ server, place }) => name(place ? `${place} (${server})` : server);

/** @param {Incident["why"][0]} why */
export const whyLine = ({ peak, rest }) => tag("div", tag("strong", peak), tag("span.faint", rest));

/** @param {ClientName} client */
export const clientLine = (client) =>
  tag(
    "div",
    tag("strong", name(client.name)),
    ` ${percent(client.share)} `,
    tag("span.faint", client.about && name(client.about)),
  );

/** @param {Incident["advice"][0]} advice */
export const adviceLine = ({ lead, remedy, rest }) => tag("p", lead, tag("strong", remedy), rest);

/** @param {Incident} incident */
export const nobody = (incident) => (incident.kinds.includes("slow") ? "No client caused it" : "No client is known");

/** @param {Incident} incident @param {string} id @param {Incident | undefined} open */
const row = (incident, id, open) =>
  make(
    `li.card.${incident.severity}`,
    { "data-row": "", "aria-current": incident === open && "true" },
    tag("div.which", tag("div", keyLink(incident, id)), tag("div.faint", badges(incident), serverName(incident))),
    tag(
      "div.why",
      whyLine(incident.why[0]),
      incident.why.length > 1 && tag("div", incident.why[1].peak),
      incident.waiting && tag("div", name(incident.waiting)),
      tag("div.faint", incident.when),
    ),
    tag(
      "div.who",
      incident.clients.length ? incident.clients.slice(0, 2).map(clientLine) : tag("div.faint", nobody(incident)),
      tag("div.faint", incident.commands),
    ),
    tag("div.do", adviceLine(incident.advice[0])),
  );

/** The finding that the address names. @param {ViewModel} model */
export function chosenIncident({ findings, ended }) {
  if (chosen("key") === null) return undefined;
  return openIncident(chosen("ended") ? [...ended, ...findings] : [...findings, ...ended]);
}

/** @param {ViewModel} model @param {"findings" | "ended"} id @param {string} title @param {string} note */
function list(model, id, title, note) {
  const incidents = model[id];
  const open = chosenIncident(model);
  return section({
    id,
    title,
    notes: [incidents.length > 0 && tag("span.faint", note)],
    rows: filtered(incidents, (incident) => [incident.key, incident.place, ...incident.clients.flatMap((one) => [one.name, one.about])]),
    unfiltered: incidents.length,
    first: 6,
    printed: Infinity,
    empty: model.empty[id],
    draw: (rows) =>
      tag(
        "ol.cards",
        make(
          "li.card.heading",
          { "aria-hidden": "true" },
          ["What", "Why, at its peak", "Who", "What to do"].map((text) => tag("div", text)),
        ),
        rows.map((incident) => row(incident, id, open)),
      ),
  });
}

/** @param {ViewModel} model */
export function findings(model) {
  const listed = `${count(model.findings.length)} ${model.findings.length === 1 ? "finding" : "findings"}, worst first`;
  const omitted = model.findings_omitted ? `; ${count(model.findings_omitted)} lesser findings are not listed` : "";
  return list(model, "findings", "Findings", listed + omitted);
}

/** @param {ViewModel} model */
export const ended = (model) => list(model, "ended", "Recently ended", "latest first");
