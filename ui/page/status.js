// How far to trust the numbers: their age, their source, and what was not seen.
import { chosen, link } from "./address.js";
import { make, name, tag } from "./dom.js";
import { clock, count, day, duration } from "./format.js";

const YOUNG_SECONDS = 300;

/** @param {ViewModel | null} model @param {string} failure @param {boolean} paused */
export function status(model, failure, paused) {
  const kind = model?.is_history ? "history" : model?.live ? "live" : "capture";
  const state = failure ? "lost" : paused ? "paused" : !model ? "connecting" : kind;
  if (!model) return [tag(`span.state.${state}`, state)];
  const span = model.to ? `${day(model.from)} ${clock(model.from)} UTC, ${duration(model.to - model.from)}` : "empty";
  const parts = [
    model.live ? `${clock(model.to)} UTC` : span,
    `${count(model.servers.length)} ${model.servers.length === 1 ? "server" : "servers"}`,
    model.live && model.source,
    `${model.key_names} names`,
  ];
  return [
    tag(`span.state.${state}`, state),
    tag("span.faint", parts.filter(Boolean).join(" · ")),
    ...model.caveats.map((caveat) => tag("span.caveat", caveat)),
  ];
}

/** @param {ViewModel | null} model @param {string} failure */
export function banners(model, failure) {
  const server = chosen("server");
  const age = model ? ` What you see is from ${clock(model.to)} UTC.` : "";
  const isYoung = model?.live && model.to - model.started < YOUNG_SECONDS;
  return [
    failure && tag("p.banner.lost", `Lost the agent: ${failure}. Trying again each second.${age}`),
    chosen("at") && tag("p.banner.plain", "This is history. ", link({ at: null, from: null }, "Go to the live view")),
    isYoung &&
      tag(
        "p.banner.plain",
        `The agent started or restarted at ${clock(model.started)} UTC. `,
        link({ at: String(model.started - 1) }, "See the time before"),
      ),
    ...(model?.warnings ?? []).map((warning) => tag("p.banner", warning)),
    server && tag("p.banner.plain", "Showing only ", name(server), ". ", link({ server: null }, "Show all servers")),
  ];
}

/** In place of every list, while there is no server. @param {ViewModel} model */
export const nothingSeen = (model) =>
  make(
    "section",
    { id: "nothing" },
    tag("h2", model.empty.traffic),
    model.live &&
      tag(
        "p.empty",
        "The note above says why. ",
        tag("code", "keyheat doctor"),
        ", on the agent's host, looks further.",
      ),
  );
