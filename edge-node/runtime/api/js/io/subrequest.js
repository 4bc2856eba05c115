// One request to Rust's side, and the head of its response.

import { core } from "ext:core/mod.js";
import { op_body_close, op_body_read_soonest, op_subrequest, op_subrequest_abort } from "ext:core/ops";
import { lazily } from "ext:workers/lazy.js";
import { toRust } from "ext:workers/outgoing.js";

let lastAbort = 0;

/**
 * @param {import("ext:core/ops").Target} target
 * @param {string} method
 * @param {string} url
 * @param {string} lines Its headers.
 * @param {import("ext:workers/body.js").Outgoing} body
 * @param {AbortSignal | null} signal
 */
export function subrequest(target, method, url, lines, body, signal) {
  signal?.throwIfAborted();
  const abort = signal ? ++lastAbort : 0;
  const answer = op_subrequest(target, method, url, lines, toRust(body), abort);
  if (!signal) return answer;
  /** @type {Promise<never>} */
  const aborted = new Promise((_, reject) => {
    signal.addEventListener("abort", () => {
      op_subrequest_abort(abort);
      reject(signal.reason);
    });
  });
  return Promise.race([answer, aborted]);
}

/**
 * Through a binding, the other Worker's failure is the caller's exception.
 * @param {import("ext:core/ops").Answer} answer
 * @param {boolean} [hasFailed]
 */
export async function throwIfFailed({ thrown, body }, hasFailed = thrown !== null) {
  if (!hasFailed) return;
  if (!thrown) throw new Error(`The other Worker failed: ${core.decode(await op_body_read_soonest(body)).trim()}`);
  op_body_close(body);
  throw lazily("ext:io/rpc/thrown.js")().decodeThrown(thrown);
}
