/**
 * @typedef {{level: string, part?: string, cause: string, sql?: string[], advice?: string, rds?: string, cloud_sql?: string}} Problem
 * @typedef {{ready: boolean, problems: Problem[]}} Check
 * @typedef {{lag_seconds: number | null, lag_bytes: number | null, changes_per_second: number, bytes_per_second: number}} Sample
 * @typedef {Sample & {
 *   name: string, state: string, wanted: string, stuck: boolean, worker: string, position?: string, retry_at?: string,
 *   problem: Problem | null, file?: string, file_fault?: string, config: Record<string, string>, retained_bytes: number | null,
 *   copying: {left: number} | null, dead_letters: number, totals: {changes: number},
 * }} Feed
 */

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The address leaves out any user and password that the page's has, which fetch refuses. @param {string} path */
export const apiURL = (path) => new URL(`../api/${path}`, location.origin + location.pathname);

/** @param {string} name */
export const feedPath = (name) => `feeds/${encodeURIComponent(name)}`;

/**
 * Keeps as text an integer that a number would round, such as a row's key.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context]
 */
const exactly = (_, value, context) => Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? value : value;

/**
 * @template T
 * @param {string} method @param {string} path @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(method, path, body) {
  const response = await fetch(apiURL(path), { method, body: body && JSON.stringify(body), headers: { "Content-Type": "application/json" } });
  const isJSON = response.headers.get("Content-Type") === "application/json";
  const answer = isJSON ? JSON.parse(await response.text(), exactly) : undefined;
  if (!response.ok) throw new Refusal(response.status, answer?.message ?? `The server answered ${response.status}.`);
  return answer;
}

const pollPause = 2000;

/**
 * Shows a path's answer whenever that changes, until the signal aborts. What is unchanged is not drawn again, so that
 * text stays selected. It returns a function that asks at once.
 * @template T
 * @param {AbortSignal} signal @param {string} path @param {(answer: T) => void} show @param {(refusal: Refusal) => void} [refused]
 */
export function watch(signal, path, show, refused) {
  const banner = /** @type {HTMLElement} */ (document.getElementById("offline"));
  let shown = "", timer = 0, latest = 0;
  async function poll() {
    const turn = ++latest;
    clearTimeout(timer);
    const answer = await call("GET", path).catch((/** @type {Error} */ error) => error);
    if (signal.aborted || turn !== latest) return;
    timer = setTimeout(() => document.hidden || poll(), pollPause);
    banner.hidden = true;
    if (answer instanceof Refusal && answer.status === 404 && refused) {
      shown = "";
      refused(answer);
    } else if (answer instanceof Error) {
      banner.textContent = answer instanceof Refusal ? answer.message : "The server does not answer, so what is shown may be old.";
      banner.hidden = false;
    } else if (shown !== (shown = JSON.stringify(answer))) {
      show(/** @type {T} */ (answer));
    }
  }
  signal.addEventListener("abort", () => clearTimeout(timer));
  document.addEventListener("visibilitychange", poll, { signal });
  poll();
  return poll;
}
