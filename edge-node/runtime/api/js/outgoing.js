// Hands Rust the body of a response or of a subrequest.

import { op_body_abandoned, op_body_end, op_body_open, op_body_write, op_next_turn } from "ext:core/ops";
import { report } from "ext:web/report.js";

/**
 * @typedef {object} Source
 * @property {number | undefined} length
 * @property {() => Promise<Uint8Array | null>} read Gives null at the end.
 * @property {(reason: unknown) => void} cancel
 */

/**
 * @param {Source} source
 * @param {number} id
 */
async function pump(source, id) {
  let open = true;
  let written = 0;
  /** @param {boolean} complete */
  const end = (complete) => {
    open = false;
    op_body_end(id, complete);
  };
  const cancel = () => {
    if (!open) return;
    end(false);
    source.cancel(new Error("Network connection lost."));
  };
  // A reader that knows the length lets go after the last byte, and has missed nothing.
  void op_body_abandoned(id).then(() => written === source.length || cancel());
  try {
    // As in workerd, what the Worker has already begun comes first. React then sends a page that is ready in one piece.
    await op_next_turn();
    for (let chunk = await source.read(); open && chunk; chunk = await source.read()) {
      written += chunk.length;
      if (!(await op_body_write(id, chunk))) return cancel();
    }
    if (open) end(true);
  } catch (error) {
    if (!open) return;
    end(false);
    report(error);
    source.cancel(error);
  }
}

/**
 * @param {Source | Uint8Array | string | number | null} body A number is the id of one that is still Rust's.
 * @returns {Uint8Array | string | number | null} What `body::from_js` takes.
 */
export function toRust(body) {
  if (typeof body !== "object" || body === null || ArrayBuffer.isView(body)) return body;
  const id = op_body_open(body.length ?? -1);
  void pump(body, id);
  return id;
}
