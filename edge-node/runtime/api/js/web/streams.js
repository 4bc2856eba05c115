// deno_web's streams, and the way between them and bodies.

import {
  isReadableStreamDisturbed,
  ReadableStream,
  ReadableStreamBYOBReader,
  readableStreamDisturb,
} from "ext:deno_web/06_streams.js";
import { core } from "ext:core/mod.js";
import { Itself } from "ext:web/body_stream.js";
import { bytesOf } from "ext:web/bytes.js";
import { chunksOf } from "ext:web/source.js";
import { has } from "ext:workers/compatibility.js";
import { lazily, loaded } from "ext:workers/lazy.js";
// A WritableStream's controller has an AbortSignal, whose listeners must report as ours do.
import "ext:web/events.js";

export * from "ext:deno_web/06_streams.js";
export { isReadableStreamDisturbed as isDisturbed };

loaded.ReadableStream = ReadableStream;

/** @import { Chunks, Source } from "ext:web/source.js" */
/** @typedef {globalThis.ReadableStream} Stream */

/** What we know of a stream. */
class Known extends Itself {
  #source;
  #length;

  /**
   * @param {Stream} stream
   * @param {Source | undefined} source
   * @param {number} [length]
   */
  constructor(stream, source, length) {
    super(stream);
    this.#source = source;
    this.#length = length;
    const readsAsBefore = !has("streams_byob_reader_detaches_buffer") || !has("internal_stream_byob_return_view");
    if (readsAsBefore) lazily("ext:legacy/byob.js")().amend(stream);
  }

  /** @param {object} stream */
  static source(stream) {
    return #source in stream ? stream.#source : undefined;
  }

  /** @param {object} stream */
  static size(stream) {
    return #length in stream ? stream.#length : undefined;
  }
}

export const sourceOf = Known.source;

/**
 * @param {Stream} stream
 * @param {number | undefined} length
 */
export function declareLength(stream, length) {
  new Known(stream, undefined, length);
}

/** @param {ReadableByteStreamController} controller */
export function closeBytes(controller) {
  controller.close();
  controller.byobRequest?.respond(0);
}

/**
 * A byte stream that reads nothing ahead, so that `take` can still bypass it.
 * @param {Source} source
 * @param {(controller: ReadableByteStreamController) => void} [start]
 */
function unknownStreamOf(source, start) {
  /** @type {Chunks | undefined} */
  let chunks;
  let cancelled = false;
  return new ReadableStream({
    type: "bytes",
    start,
    async pull(controller) {
      const chunk = await (chunks ??= chunksOf(source)).read();
      if (cancelled) return;
      if (chunk) controller.enqueue(/** @type {Uint8Array<ArrayBuffer>} */ (chunk));
      else closeBytes(controller);
    },
    cancel() {
      cancelled = true;
      (chunks ?? chunksOf(source)).cancel();
    },
  });
}

/** @param {Source} source */
export const streamOf = (source) => new Known(unknownStreamOf(source), source);

/**
 * Makes a stream out of an empty object. See body_stream.js.
 * @param {object} shell
 * @param {Stream} proxy How the Worker knows it.
 * @param {Source} source
 */
export function fill(shell, proxy, source) {
  /** @type {any} */
  let controller;
  const model = unknownStreamOf(source, (own) => void (controller = own));
  Object.defineProperties(Object.setPrototypeOf(shell, ReadableStream.prototype), Object.getOwnPropertyDescriptors(model));
  for (const slot of Object.getOwnPropertySymbols(controller)) {
    if (controller[slot] === model) controller[slot] = shell;
  }
  new Known(proxy, source);
}

/** @param {AsyncIterable<unknown>} iterable */
export function streamOfIterable(iterable) {
  const encoded = async function* () {
    for await (const chunk of iterable) yield typeof chunk === "string" ? core.encode(chunk) : chunk;
  };
  return /** @type {any} */ (ReadableStream).from(encoded());
}

/**
 * Locks an unread stream for good, and gives what is behind it.
 * @param {Stream} stream
 * @returns {Source | Chunks}
 */
export function take(stream) {
  const reader = stream.getReader();
  readableStreamDisturb(stream);
  /** @param {unknown} reason */
  const cancel = (reason) => void reader.cancel(reason).catch(() => {});
  return (
    sourceOf(stream) ?? {
      length: Known.size(stream),
      cancel,
      async read() {
        try {
          for (;;) {
            const { done, value } = await reader.read();
            if (done) return null;
            const chunk = bytesOf(value, "Each chunk of a body");
            if (chunk.length > 0) return chunk;
          }
        } catch (error) {
          cancel(error);
          throw error;
        }
      },
    }
  );
}

/** @param {Stream} stream */
export function tee(stream) {
  const branches = stream.tee();
  for (const branch of branches) declareLength(branch, Known.size(stream));
  return branches;
}

Object.defineProperty(ReadableStreamBYOBReader.prototype, "readAtLeast", {
  /**
   * @this {any}
   * @param {number} min
   * @param {ArrayBufferView} view
   */
  async value(min, view) {
    const { value, done } = await this.read(view, { min });
    // Unlike the standard's `min`, this gives the last bytes first, and the end in the next read.
    return { value, done: done && !value?.byteLength };
  },
  writable: true,
  configurable: true,
});
