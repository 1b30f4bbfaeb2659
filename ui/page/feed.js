// Asks the agent for its board each second, for as long as the page is visible.

const PERIOD_MS = 1000;
const PATIENCE_MS = 8000;

/**
 * @param {(board: Board | null, failure: string) => void} tell Has no board if it is unchanged or was not got.
 */
export async function follow(tell) {
  let known = "";
  for (let first = true; ; first = false) {
    if (first || !document.hidden) {
      let board = null;
      let failure = "";
      try {
        const response = await fetch("api/v1/board", {
          cache: "no-store",
          headers: known ? { "If-None-Match": known } : {},
          signal: AbortSignal.timeout(PATIENCE_MS),
        });
        if (response.ok) {
          board = await response.json();
          known = response.headers.get("ETag") ?? "";
        } else if (response.status !== 304) {
          failure = `it answers with status ${response.status}`;
        }
      } catch {
        failure = "it does not answer";
      }
      tell(board, failure);
    }
    await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  }
}
