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

/** @param {KeyName} row */
export const isOpen = (row) => row.key === chosen("key") && row.server === chosen("on");

/** @param {KeyName} row @param {string} section */
export const keyLink = ({ server, key }, section) =>
  make("a.key", { href: addressWith({ on: server, key }), "data-id": `${section}\n${server}\n${key}` }, name(key));

/**
 * The rows that pass the filter.
 * @template {{server: string}} Row
 * @param {Row[]} rows
 * @param {(row: Row) => string[]} wordsOf
 */
export function filtered(rows, wordsOf) {
  const server = chosen("server");
  const text = chosen("filter")?.toLowerCase();
  const hasText = (/** @type {string} */ word) => word.toLowerCase().includes(text ?? "");
  return rows.filter(
    (row) => (!server || row.server === server) && (!text || [row.server, ...wordsOf(row)].some(hasText)),
  );
}
