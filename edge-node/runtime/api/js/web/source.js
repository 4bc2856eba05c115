// Where a body's bytes come from, when that is not a stream of the Worker's own.

import { core } from "ext:core/mod.js";
import { op_body_close, op_body_read, op_body_read_all } from "ext:core/ops";
import { concat } from "ext:web/bytes.js";
import { lazily } from "ext:workers/lazy.js";

/**
 * @typedef {object} Chunks Bytes that come a piece at a time.
 * @property {number | undefined} length How many will come, if that is known.
 * @property {() => Promise<Uint8Array | null>} read Gives null at the end, and never an empty chunk.
 * @property {(reason?: unknown) => void} cancel
 */

/** @typedef {string | Uint8Array | Remote} Source */

/** @type {() => typeof import("ext:web/codec.js")} */
export const codec = lazily("ext:web/codec.js");

/** A body that is still in Rust's table. */
export class Remote {
  /**
   * @param {number} id
   * @param {string} [encoding] The content coding to undo if JavaScript reads it.
   * @param {AbortSignal | null} [signal] Its reason is the error, if an abort is what broke the body.
   */
  constructor(id, encoding, signal) {
    this.id = id;
    this.encoding = encoding;
    this.signal = signal;
  }

  /** @returns {Promise<Uint8Array>} */
  readAll() {
    return this.encoding ? collect(chunksOf(this)) : this.explained(op_body_read_all(this.id));
  }

  /** @param {Promise<Uint8Array>} read */
  explained(read) {
    const { signal } = this;
    return signal ? read.catch((error) => Promise.reject(signal.aborted ? signal.reason : error)) : read;
  }
}

/**
 * @param {Source} source
 * @returns {Chunks}
 */
export function chunksOf(source) {
  if (source instanceof Remote) {
    const { id, encoding } = source;
    const chunks = {
      length: undefined,
      read: () => source.explained(op_body_read(id)).then((chunk) => (chunk.length > 0 ? chunk : null)),
      cancel: () => op_body_close(id),
    };
    return encoding ? codec().decoded(chunks, encoding) : chunks;
  }
  let unread = source.length > 0;
  return {
    length: undefined,
    async read() {
      if (!unread) return null;
      unread = false;
      // The reader may detach or change its chunk, and a Blob or a clone may share these bytes.
      return typeof source === "string" ? core.encode(source) : source.slice();
    },
    cancel() {},
  };
}

/** @param {Chunks} chunks */
export async function collect(chunks) {
  const all = [];
  for (let chunk = await chunks.read(); chunk; chunk = await chunks.read()) all.push(chunk);
  return concat(all);
}
