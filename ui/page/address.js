// What the reader has chosen. It lives in the address's fragment, so each control is a link and any view can be shared.
import { make, name } from "./dom.js";

/** @typedef {Record<string, string | null>} Changes Null removes a choice. */

let parsedFrom = "";
let choices = new URLSearchParams();

/** @param {string} choice */
export function chosen(choice) {
  if (parsedFrom !== location.hash) choices = new URLSearchParams((parsedFrom = location.hash).slice(2));
  return choices.get(choice);
}

/** @param {Changes} changes */
export function addressWith(changes) {
  const next = new URLSearchParams(location.hash.slice(2));
  for (const [choice, value] of Object.entries(changes)) {
    if (value === null) next.delete(choice);
    else next.set(choice, value);
  }
  // A bare "#" would scroll to the top.
  return `#?${next}`;
}

/** Leaves no entry in the browser's history. @param {Changes} changes */
export const choose = (changes) => location.replace(addressWith(changes));

/** @param {Changes} changes @param {(Node | string)[]} children */
export const link = (changes, ...children) => make("a", { href: addressWith(changes) }, ...children);

/** A link that names no server means any. @param {KeyName} row */
export const isOpen = (row) => row.key === chosen("key") && row.server === (chosen("on") ?? row.server);

/**
 * A key can have several findings. Their starts tell them apart, or else that one of them has ended.
 * @param {KeyName | Incident} row
 */
const startOf = (row) => ("first_seen" in row ? row.first_seen.toFixed(3) : null);

/**
 * An alert knows only part of a finding's title, such as its command or its hash tag.
 * @param {Incident[]} incidents
 */
export function openIncident(incidents) {
  const distance = (/** @type {Incident} */ incident) => Math.abs(incident.first_seen - Number(chosen("from")));
  const exact = incidents.filter(isOpen);
  if (chosen("from")) exact.sort((a, b) => distance(a) - distance(b));
  const hasPart = (/** @type {Incident} */ one) =>
    one.server === chosen("on") && [one.key, one.pattern].some((text) => text.includes(chosen("key") ?? ""));
  return exact[0] ?? (chosen("at") ? incidents.find(hasPart) : undefined);
}

/** @param {KeyName | Incident} row @param {string} section */
export const keyLink = (row, section) =>
  make(
    "a.key",
    {
      href: addressWith({ on: row.server, key: row.key, from: startOf(row), ended: section === "ended" ? "1" : null }),
      "data-id": `${section}\n${row.server}\n${row.key}`,
    },
    name(row.key),
  );

export const CLOSED = { key: null, on: null, from: null, ended: null };

/** Whether `text` has the filter's parts in order, so that `*` stands for anything. @param {string} text */
function passesFilter(text) {
  let rest = text.toLowerCase();
  return (chosen("filter") ?? "")
    .toLowerCase()
    .split("*")
    .every((part) => {
      const place = rest.indexOf(part);
      rest = rest.slice(place + part.length);
      return place >= 0;
    });
}

/**
 * The rows that pass the filter.
 * @template {{server: string}} Row
 * @param {Row[]} rows
 * @param {(row: Row) => string[]} wordsOf
 */
export function filtered(rows, wordsOf) {
  const server = chosen("server");
  return rows.filter((row) => (!server || row.server === server) && [row.server, ...wordsOf(row)].some(passesFilter));
}
