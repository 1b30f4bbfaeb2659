// A titled list that shows its first rows, offers more, and says why it is empty.
import { chosen, link } from "./address.js";
import { make, tag } from "./dom.js";
import { count } from "./format.js";

const MORE_ROWS = 50;

/**
 * @template Row
 * @param {object} list
 * @param {string} list.id
 * @param {string} list.title
 * @param {import("./dom.js").Child[]} [list.notes] Beside the title.
 * @param {Row[]} list.rows Those that pass the filter.
 * @param {number} list.unfiltered How many there are in all.
 * @param {number} list.first How many to show until more are asked for.
 * @param {number} [list.printed] How many to show on paper.
 * @param {string} list.empty
 * @param {(rows: Row[]) => Node} list.draw
 */
export function section({ id, title, notes = [], rows, unfiltered, first, printed = MORE_ROWS, empty, draw }) {
  const isPrinted = document.body.classList.contains("printing");
  const limit = Math.max(Number(chosen(id)) || 0, isPrinted ? printed : first);
  const left = rows.length - limit;
  return make(
    "section",
    { id },
    tag("div.title", tag("h2", title), notes),
    rows.length ? draw(rows.slice(0, limit)) : tag("p.empty", unfiltered ? "Nothing here matches the filter." : empty),
    (left > 0 || (limit > first && rows.length > first)) &&
      tag(
        "p.more",
        left > 0 && link({ [id]: String(limit + MORE_ROWS) }, `Show more (${count(left)} left)`),
        limit > first && link({ [id]: null }, "Show fewer"),
      ),
  );
}
