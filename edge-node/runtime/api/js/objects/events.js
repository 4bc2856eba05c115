// What Rust calls: it makes an object, and carries each of its events to a handler.

import { op_channel_hand_over, op_channel_pair, op_object_abort, op_respond } from "ext:core/ops";
import { DurableObject } from "ext:io/cloudflare_workers.js";
import { refuseHandlers } from "ext:io/rpc.js";
import { channelLink, Session } from "ext:io/rpc/session.js";
import { follow } from "ext:io/rpc/stub.js";
import { encodeThrown } from "ext:io/rpc/thrown.js";
import { idOf } from "ext:objects/id.js";
import { outsideSections, reachableFromSections } from "ext:objects/sections.js";
import { DurableObjectState } from "ext:objects/state.js";
import { THROWN } from "ext:objects/stub.js";
import { report } from "ext:web/report.js";
import { env } from "ext:workers/context.js";
import { exportNamed, respond } from "ext:workers/dispatch.js";
import { incomingRequest } from "ext:workers/request.js";
import { Response } from "ext:workers/response.js";

/**
 * What the parts of one object share.
 * @typedef {object} Life
 * @property {number} object Names it to the ops.
 * @property {boolean} hasSql
 * @property {any} [instance] None until the constructor has returned.
 */

/**
 * @param {Life} life
 * @param {number} call
 * @param {string} method
 * @param {string} url
 * @param {number} body
 */
async function fetch({ instance }, call, method, url, body) {
  try {
    const request = incomingRequest(call, method, url, body);
    try {
      // Rust has these only until the call is answered, and an object may keep a request for longer.
      void [request.headers, request.cf];
    } catch {
      // The caller has gone while its call waited at the input gate.
      return;
    }
    if (typeof instance.fetch !== "function") throw new TypeError("The Durable Object has no fetch() handler.");
    const response = await instance.fetch(request);
    // The caller would hand the body to V8's deserialiser, which must never see a stranger's bytes.
    if (response instanceof Response && response.status === 500 && response.headers.has(THROWN)) {
      throw new TypeError(`The header ${THROWN} is the runtime's to set.`);
    }
    respond(call, response);
  } catch (thrown) {
    report(thrown);
    respond(call, new Response(encodeThrown(thrown), { status: 500, headers: { [THROWN]: "1" } }));
  }
}

/**
 * @param {unknown} instance
 * @param {string[]} path
 * @param {unknown[]} [args]
 */
async function invoke(instance, path, args) {
  if (!(instance instanceof DurableObject)) {
    throw new TypeError(
      "The receiving Durable Object does not support RPC, because its class was not declared with " +
        "`extends DurableObject`.",
    );
  }
  refuseHandlers(path[0]);
  return follow(instance, path, args);
}

/**
 * Answers a session. Most have one message each way, so the answer is just the response's body.
 * The others get a channel, which goes to the caller with the first thing that there is to say.
 * @param {Life} life
 * @param {number} call
 * @param {ArrayBuffer} first
 */
function rpc({ object, instance }, call, first) {
  /** @type {import("ext:io/rpc/session.js").Link | undefined} */
  let link;
  /** @type {(bytes: Uint8Array, isLast?: boolean) => void} */
  function send(bytes, isLast) {
    if (link) return link.send(bytes);
    if (isLast) return op_respond(call, 200, "", "", bytes);
    const [ours, theirs] = op_channel_pair();
    link = reachableFromSections(object, channelLink(ours));
    op_channel_hand_over(theirs);
    op_respond(call, 101, "", "", null);
    void outsideSections(() => session.listen().finally(() => session.end()));
    link.send(bytes);
  }
  const session = new Session(
    { send, receive: async () => (link ? link.receive() : null), drop: () => link?.drop() },
    { ask: (path, args) => invoke(instance, path, args) },
  );
  session.hear(new Uint8Array(first));
}

/**
 * @param {Life} life
 * @param {number} call
 * @param {number} retryCount
 */
async function alarm({ instance }, call, retryCount) {
  let status = 204;
  try {
    if (typeof instance.alarm !== "function") throw new TypeError("The Durable Object has no alarm() handler.");
    await instance.alarm({ retryCount, isRetry: retryCount > 0 });
  } catch (error) {
    report(error);
    status = 500;
  }
  op_respond(call, status, "", "", null);
}

/** @type {Record<string, (life: Life, call: number, ...details: any[]) => unknown>} */
const HANDLERS = { alarm, fetch, rpc };

/**
 * @param {number} object
 * @param {string} className
 * @param {string} id
 * @param {string | undefined} name
 * @param {boolean} hasSql
 * @returns {(call: number, kind: string, ...details: unknown[]) => void} Delivers an event.
 */
export function create(object, className, id, name, hasSql) {
  /** @type {Life} */
  const life = { object, hasSql };
  const Class = exportNamed(className);
  try {
    if (typeof Class !== "function") throw new TypeError(`The Worker exports no class named ${className}.`);
    life.instance = new Class(new DurableObjectState(life, idOf(id, name)), env);
  } catch (error) {
    report(error);
    op_object_abort(object, error instanceof Error ? `${error.message}` : String(error));
  }
  return (call, kind, ...details) => void HANDLERS[kind](life, call, ...details);
}
