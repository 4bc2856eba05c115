// CompressionStream and DecompressionStream.

import { core } from "ext:core/mod.js";
import { bytesOf } from "ext:web/bytes.js";
import { Codec } from "ext:web/codec.js";
import { closeBytes, declareLength, ReadableStream, TransformStream, WritableStream } from "ext:web/streams.js";
import { has } from "ext:workers/compatibility.js";

const FORMATS = ["gzip", "deflate", "deflate-raw", "brotli"];

/** Writes wait only once this much is unread, since much code for Workers writes all before it reads. */
const MOST_UNREAD = 16 * 1024 * 1024;

/** The error of src/web/codec.rs for bytes that follow the data. */
const TRAILING = /after the end/;

class CodecStream {
  #readable;
  #writable;

  /**
   * @param {string} format
   * @param {boolean} undo
   */
  constructor(format, undo) {
    if (!FORMATS.includes(`${format}`)) throw new TypeError(`The format must be one of ${FORMATS.join(", ")}.`);
    const codec = new Codec(`${format}`.replace("brotli", "br"), undo);
    /** @type {ReadableByteStreamController} */
    let output;
    /** @type {WritableStreamDefaultController} */
    let input;
    let resume = () => {};

    /** @param {unknown} reason */
    const fail = (reason) => {
      codec.close();
      output.error(reason);
      input.error(reason);
      resume();
    };
    /** @param {() => Uint8Array | null} chunk */
    const push = async (chunk) => {
      let written;
      try {
        for (const bytes of codec.push((written = chunk()))) {
          output.enqueue(/** @type {Uint8Array<ArrayBuffer>} */ (bytes));
          if ((output.desiredSize ?? 0) < -MOST_UNREAD) await new Promise((resolve) => (resume = () => resolve(null)));
        }
      } catch (error) {
        const isAtTheEnd = written === null || TRAILING.test(`${error}`);
        if (isAtTheEnd && !has("strict_compression_checks")) return;
        fail(error);
        throw error;
      }
    };

    this.#readable = new ReadableStream({
      type: "bytes",
      start: (controller) => void (output = controller),
      pull: () => resume(),
      cancel: fail,
    });
    declareLength(this.#readable, undefined);
    this.#writable = new WritableStream({
      start: (controller) => void (input = controller),
      write: (chunk) => push(() => (typeof chunk === "string" ? core.encode(chunk) : bytesOf(chunk, "A chunk"))),
      async close() {
        await push(() => null);
        codec.close();
        closeBytes(output);
      },
      abort: fail,
    });
  }

  get readable() {
    return this.#readable;
  }

  get writable() {
    return this.#writable;
  }
}
Object.setPrototypeOf(CodecStream.prototype, TransformStream.prototype);

export class CompressionStream extends CodecStream {
  /** @param {string} format */
  constructor(format) {
    super(format, false);
  }

  get [Symbol.toStringTag]() {
    return "CompressionStream";
  }
}

export class DecompressionStream extends CodecStream {
  /** @param {string} format */
  constructor(format) {
    super(format, true);
  }

  get [Symbol.toStringTag]() {
    return "DecompressionStream";
  }
}
