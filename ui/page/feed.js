// Asks the agent for its model each second, for as long as the page is visible.
import { chosen } from "./address.js";

const PERIOD_MS = 1000;
const LATE_MS = 1500;
const PATIENCE_MS = 8000;
// The minute of a time that is more recent than this is still being written.
const SETTLED_SECONDS = 120;

/**
 * @param {string | null} at
 * @param {string} known The ETag of the model at hand.
 * @returns {Promise<{model?: ViewModel, tag?: string, failure?: string}>}
 */
async function ask(at, known) {
  try {
    const response = await fetch(at ? `api/v1/board?at=${encodeURIComponent(at)}` : "api/v1/board", {
      cache: "no-store",
      headers: known ? { "If-None-Match": known } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.ok) return { model: await response.json(), tag: response.headers.get("ETag") ?? "" };
    if (response.status === 304) return {};
    return { failure: at ? (await response.text()).trim() : `it answers with status ${response.status}` };
  } catch {
    return { failure: "it does not answer" };
  }
}

/**
 * @param {(model: ViewModel | null, failure: string) => void} tell Has no model if it is unchanged or was not got.
 */
export async function follow(tell) {
  let known = "";
  /** @type {string | null | undefined} */
  let shownAt;
  for (;;) {
    const at = chosen("at");
    const isSettled = at && Number(at) < Date.now() / 1000 - SETTLED_SECONDS;
    if (at !== shownAt || !(document.hidden || isSettled)) {
      const late = setTimeout(() => tell(null, "it is slow to answer"), LATE_MS);
      const { model = null, tag, failure = "" } = await ask(at, at === shownAt ? known : "");
      clearTimeout(late);
      known = tag ?? known;
      if (model) shownAt = at;
      tell(model, failure);
    }
    await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  }
}
