// Requests to `edgelab dashboard`. api.d.ts describes them.

/** @import {LabEvent, Update} from "./api.js" */

/** As many as the server keeps. */
const EVENTS_SHARED = 200;

/** What to do once the lab or the dashboard has gone. */
export const START_AGAIN = "Once a lab is up (sudo edgelab up), run edgelab dashboard and open the address that it prints.";

/** @type {Record<number, (cause: string) => string>} */
const ADVICE = {
  400: (cause) => `${cause} Write a verb and a target, or click something on the map to see its faults.`,
  502: (cause) => `The lab did not answer. Run edgelab status to see whether it is still up. ${cause}`,
};

/** @param {string} text */
export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");

/**
 * Whatever it throws has a message for the user.
 * @param {string} path
 * @param {object} [body]
 */
async function send(path, body) {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}`, "content-type": "application/json" };
  const options = body ? { headers, method: "POST", body: JSON.stringify(body) } : { headers };
  const response = await fetch(`/api/${path}`, options).catch((cause) => {
    throw new Error(`The dashboard has stopped. ${START_AGAIN}`, { cause });
  });
  if (response.ok) return response;
  const cause = sentence((await response.json()).error);
  throw new Error(ADVICE[response.status]?.(cause) ?? cause);
}

/**
 * @param {string} path
 * @param {object} [body]
 */
export const ask = async (path, body) => (await send(path, body)).json();

/** @returns {AsyncGenerator<Update>} */
async function* updates() {
  const { body } = await send("stream");
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; (chunk = await reader?.read()) && !chunk.done; ) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line) yield JSON.parse(line);
  }
}

/**
 * Hands over each update, and returns when the stream has ended.
 *
 * A browser opens only six connections to one server. So the tab that holds a lock reads the stream, and passes it on
 * to the others. When that tab closes, the next one gets the lock.
 * @param {(update: Update) => void} take
 */
export async function follow(take) {
  const tabs = new BroadcastChannel(location.hash);
  /** @type {Update | undefined} All that a new tab needs, if this one reads the stream. */
  let whole;
  tabs.onmessage = ({ data }) => (data === "new" ? whole && tabs.postMessage(whole) : take(data));
  tabs.postMessage("new");
  await navigator.locks.request(location.hash, async () => {
    for await (const update of updates()) {
      /** @type {LabEvent[]} */
      const events = [...(whole?.events ?? []), ...(update.events ?? [])].slice(-EVENTS_SHARED);
      whole = { ...whole, ...update, events };
      tabs.postMessage(update);
      take(update);
    }
  });
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));
