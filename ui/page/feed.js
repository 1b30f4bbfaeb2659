// Asks the agent for its model each second, for as long as the page is visible.

const PERIOD_MS = 1000;
const PATIENCE_MS = 8000;

/**
 * @param {(model: ViewModel | null, failure: string) => void} tell Has no model if it is unchanged or was not got.
 */
export async function follow(tell) {
  let known = "";
  for (let first = true; ; first = false) {
    if (first || !document.hidden) {
      let model = null;
      let failure = "";
      try {
        const response = await fetch("api/v1/board", {
          cache: "no-store",
          headers: known ? { "If-None-Match": known } : {},
          signal: AbortSignal.timeout(PATIENCE_MS),
        });
        if (response.ok) {
          model = await response.json();
          known = response.headers.get("ETag") ?? "";
        } else if (response.status !== 304) {
          failure = `it answers with status ${response.status}`;
        }
      } catch {
        failure = "it does not answer";
      }
      tell(model, failure);
    }
    await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  }
}
