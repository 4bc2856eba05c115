// Compressors, decompressors and running digests, which src/web/codec.rs keeps for the current request.

import { core } from "ext:core/mod.js";
import { op_codec_close, op_codec_feed, op_codec_flush, op_codec_open, op_codec_read } from "ext:core/ops";
import { concat } from "ext:web/bytes.js";

/** @import { Chunks } from "ext:web/source.js" */

/** The most that one op takes or gives, so that a Worker can be stopped between ops. */
const STEP = 64 * 1024;
const scratch = new Uint8Array(STEP);
const NOTHING = new Uint8Array();

export class Codec {
  #format;
  #undo;
  #id = 0;

  /**
   * @param {string} format
   * @param {boolean} undo
   */
  constructor(format, undo) {
    this.#format = format;
    this.#undo = undo;
  }

  /**
   * Gives what comes of `bytes`, a piece at a time, so that a bomb goes off no faster than it is read.
   * @param {Uint8Array | null} bytes Null at the end.
   * @returns {Generator<Uint8Array, void>}
   */
  *push(bytes) {
    if (bytes?.length === 0) return;
    let offset = 0;
    do {
      const input = bytes?.subarray(offset, offset + STEP) ?? NOTHING;
      if (this.#id) op_codec_feed(this.#id, input);
      else this.#id = op_codec_open(this.#format, this.#undo, input);
      for (let length; (length = op_codec_read(this.#id, scratch)) > 0;) yield scratch.slice(0, length);
      offset += STEP;
    } while (offset < (bytes?.length ?? 0));
    if (!bytes) this.close();
  }

  /** Gives what an encoder has held back. */
  *flush() {
    if (!this.#id) return;
    op_codec_flush(this.#id);
    for (let length; (length = op_codec_read(this.#id, scratch)) > 0;) yield scratch.slice(0, length);
  }

  close() {
    if (this.#id) op_codec_close(this.#id);
  }
}

/**
 * @param {Chunks} chunks
 * @param {Codec} codec
 * @param {boolean} keepEmpty Whether no input gives no output, as for the answer to a HEAD request.
 * @returns {Chunks}
 */
function through(chunks, codec, keepEmpty) {
  /** @type {Iterator<Uint8Array, void> | undefined} */
  let output;
  let ended = false;
  return {
    length: undefined,
    async read() {
      for (;;) {
        const next = output?.next().value;
        if (next || ended) return next ?? null;
        const input = await chunks.read();
        ended = input === null;
        if (!(ended && keepEmpty && !output)) output = codec.push(input);
      }
    },
    cancel(reason) {
      codec.close();
      chunks.cancel(reason);
    },
  };
}

/**
 * @param {Chunks} chunks
 * @param {string} format
 */
export function decoded(chunks, format) {
  return through(chunks, new Codec(format, true), true);
}

/**
 * @param {Chunks} chunks
 * @param {string} format
 */
export function encoded(chunks, format) {
  return through(chunks, new Codec(format, false), false);
}

/**
 * @param {string | Uint8Array} whole
 * @param {string} format
 */
export function encodeWhole(whole, format) {
  const codec = new Codec(format, false);
  return concat([...codec.push(typeof whole === "string" ? core.encode(whole) : whole), ...codec.push(null)]);
}
