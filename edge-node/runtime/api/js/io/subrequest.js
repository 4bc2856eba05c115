// One request to Rust's side, and the head of its response.

import { op_subrequest, op_subrequest_abort } from "ext:core/ops";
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
