// How far to trust the numbers: their age, their source, and what was not seen.
import { chosen, link } from "./address.js";
import { make, name, tag } from "./dom.js";
import { clock, count, day, duration } from "./format.js";

/** @param {Board | null} board @param {string} failure @param {boolean} paused */
export function status(board, failure, paused) {
  const state = failure ? "lost" : paused ? "paused" : !board ? "connecting" : board.live ? "live" : "capture";
  if (!board) return [tag(`span.state.${state}`, state)];
  const span = board.to ? `${day(board.from)} ${clock(board.from)} UTC, ${duration(board.to - board.from)}` : "empty";
  const parts = [
    board.live ? `${clock(board.to)} UTC` : span,
    `${count(board.servers.length)} ${board.servers.length === 1 ? "server" : "servers"}`,
    board.live && board.source,
    `${board.key_names} names`,
  ];
  return [
    tag(`span.state.${state}`, state),
    tag("span.faint", parts.filter(Boolean).join(" · ")),
    ...board.caveats.map((caveat) => tag("span.caveat", caveat)),
  ];
}

/** @param {Board | null} board @param {string} failure */
export function banners(board, failure) {
  const server = chosen("server");
  const age = board ? ` What you see is from ${clock(board.to)} UTC.` : "";
  return [
    failure && tag("p.banner.lost", `Lost the agent: ${failure}. Trying again each second.${age}`),
    ...(board?.warnings ?? []).map((warning) => tag("p.banner", warning)),
    server && tag("p.banner.plain", "Showing only ", name(server), ". ", link({ server: null }, "Show all servers")),
  ];
}

/** In place of every list, while there is no server. @param {Board} board */
export const nothingSeen = (board) =>
  make(
    "section",
    { id: "nothing" },
    tag("h2", board.empty.traffic),
    board.live &&
      tag(
        "p.empty",
        "The note above says why. ",
        tag("code", "keyheat doctor"),
        ", on the agent's host, looks further.",
      ),
  );
