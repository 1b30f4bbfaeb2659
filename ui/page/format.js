// Numbers and times as text.

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SIZE_UNITS = ["B", "KB", "MB", "GB", "TB"];

/** @param {number} value */
export const count = (value) =>
  value > 0 && value < 10 && !Number.isInteger(value) ? Math.max(value, 0.1).toFixed(1) : WHOLE.format(value);

/** @param {number} bytes */
export function size(bytes) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_UNITS.length - 1);
  const scaled = bytes / 1024 ** unit;
  return `${scaled.toFixed(unit > 0 && scaled < 100 ? 1 : 0)} ${SIZE_UNITS[unit]}`;
}

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${count(Number(seconds.toFixed(1)))} s`;
  if (seconds < 7200) return `${WHOLE.format(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} days`;
}

/** @param {number} seconds */
export const shortTime = (seconds) => (seconds < 1 ? `${count(seconds * 1000)} ms` : duration(seconds));

/** @param {number} time */
const iso = (time) => new Date(time * 1000).toISOString();

/** @param {number} time */
export const day = (time) => iso(time).slice(0, 10);

/** As finely as a span of that many seconds calls for. @param {number} time */
export function clock(time, span = 60) {
  if (span > 86400) return iso(time).slice(5, 16).replace("T", " ");
  return iso(time).slice(11, span < 15 ? 21 : 19);
}

/** @param {Key} key */
export const keySize = (key) => (key.size ? size(key.size) : key.elements ? `${count(key.elements)} elements` : "–");

/** @type {Record<Chart["measure"], {title: string, text: (value: number) => string}>} */
export const MEASURES = {
  accesses: { title: "Accesses", text: (value) => `${count(value)}/s` },
  bytes: { title: "Bytes", text: (value) => `${size(value)}/s` },
  misses: { title: "Misses", text: (value) => `${count(value)}/s` },
  size: { title: "Size", text: size },
  elements: { title: "Elements", text: count },
  server_time: { title: "Share of the server's time", text: percent },
  share: { title: "Share of the server's commands", text: percent },
  errors: { title: "Errors", text: (value) => `${count(value)}/s` },
  connections: { title: "New connections", text: (value) => `${count(value)}/s` },
  stall: { title: "Stalls", text: shortTime },
};
