// What a caller holds of an object. Each fetch and each RPC call is one subrequest.

import { core } from "ext:core/mod.js";
import { op_body_read_soonest, op_random } from "ext:core/ops";
import { fetchFrom } from "ext:io/fetch.js";
import { fetcher } from "ext:io/fetcher.js";
import { channelLink, ENTRYPOINT, Session } from "ext:io/rpc/session.js";
import { property } from "ext:io/rpc/stub.js";
import { decodeThrown } from "ext:io/rpc/thrown.js";
import { subrequest } from "ext:io/subrequest.js";
import { headersFromLines } from "ext:workers/headers.js";

/** @import { Target } from "ext:core/ops" */
/** @import { DurableObjectId } from "ext:objects/id.js" */

/** Marks a response that stands for an exception. The body is the exception, encoded. */
export const THROWN = "cf-object-threw";

/** Marks one that says why the object gave none. It lists the properties that the error is to have. */
const FAILED = "cf-object-failed";

/** @param {Awaited<ReturnType<typeof subrequest>>} answer */
async function throwIfFailed({ lines, body }) {
  const properties = headersFromLines(lines).get(FAILED);
  if (properties === null) return;
  const error = new Error(body ? core.decode(await op_body_read_soonest(body)) : "");
  throw Object.assign(error, Object.fromEntries(properties.split(" ").map((name) => [name, true])));
}

/** Numbers a stub's calls, so that the object can put them back in order (src/objects/order.rs). */
class Line {
  #id = "";
  #last = 0;
  /** @type {Set<number>} */
  #unanswered = new Set();
  /** After a call has been lost, no later one may arrive. @type {unknown} */
  #broken;

  /**
   * @param {"fetch" | "rpc"} kind
   * @param {Parameters<typeof subrequest>} request
   */
  async send(kind, ...[target, method, url, lines, body, signal]) {
    if (this.#broken) throw this.#broken;
    if (!this.#id) {
      const id = new BigUint64Array(1);
      op_random(new Uint8Array(id.buffer));
      this.#id = `${id[0]}`;
    }
    let after = this.#unanswered.size > 0 ? this.#last : 0;
    while (after > 0 && !this.#unanswered.has(after)) after--;
    const number = ++this.#last;
    const visit = `cf-object-visit\n${kind} ${this.#id} ${number} ${after}\n`;
    const answered = subrequest(target, method, url, visit + lines, body, signal);
    this.#unanswered.add(number);
    try {
      const answer = await answered;
      if (answer.status === 500) await throwIfFailed(answer);
      return answer;
    } catch (error) {
      // The object is gone or out of reach. A new stub will find it, or make it again.
      if (!signal?.aborted) this.#broken ??= error;
      throw error;
    } finally {
      this.#unanswered.delete(number);
    }
  }
}

/**
 * The session's first message is the request's body, and the response brings the answer, as its body
 * or in a channel. So a call takes one round trip.
 * @param {Line} line
 * @param {Target} target
 * @param {string[]} path
 * @param {unknown[]} [args]
 */
function call(line, target, path, args) {
  /** @type {import("ext:io/rpc/session.js").Link | undefined} */
  let link;
  /** @param {Uint8Array} first */
  async function dial(first) {
    const { channel, body } = await line.send("rpc", target, "POST", "https://rpc.invalid/", "", first, null);
    if (!channel) {
      session.hear(await op_body_read_soonest(body));
      return session.end();
    }
    link = channelLink(channel);
    const why = await session.listen();
    throw Object.assign(new Error(why ?? "The connection to the Durable Object was lost."), { retryable: true });
  }
  const session = new Session({
    send: (bytes) => (link ? link.send(bytes) : void dial(bytes).catch((error) => session.end(error))),
    receive: async () => (link ? link.receive() : null),
    drop: () => link?.drop(),
  });
  return session.ask(ENTRYPOINT, path, args);
}

/**
 * Any property that a stub lacks is one of the object's.
 * @param {Target} target
 * @param {DurableObjectId} id
 */
export function stubFor(target, id) {
  const line = new Line();
  const own = {
    id,
    name: id.name,
    /** @type {(input: unknown, init?: unknown) => Promise<unknown>} */
    async fetch(input, init) {
      const response = await fetchFrom(target, input, init, (...request) => line.send("fetch", ...request));
      if (response.status === 500 && response.headers.has(THROWN)) throw decodeThrown(await response.text());
      return response;
    },
    [Symbol.toStringTag]: "DurableObject",
  };
  /** @type {import("ext:io/rpc/stub.js").Capability} */
  const object = { ask: (path, args) => call(line, target, path, args) };
  return fetcher(own, (name) => property(object, [name]));
}
