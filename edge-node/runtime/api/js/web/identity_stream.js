// The Workers' own byte pipes. They buffer nothing: a write ends when a reader has asked for it.

import { core } from "ext:core/mod.js";
import { bytesOf } from "ext:web/bytes.js";
import { closeBytes, declareLength, ReadableStream, TransformStream, WritableStream } from "ext:web/streams.js";

/** @typedef {{ highWaterMark?: number | bigint }} Strategy */

/** @param {any} chunk */
function copyOf(chunk) {
  return typeof chunk === "string" ? core.encode(chunk) : bytesOf(chunk, "A byte stream's chunk").slice();
}

/**
 * @param {number | undefined} length
 * @param {Strategy | undefined} strategy
 */
function pipe(length, strategy) {
  /** @type {ReadableByteStreamController} */
  let output;
  /** @type {WritableStreamDefaultController} */
  let input;
  /** @type {PromiseWithResolvers<void>} Resolves when a reader waits, or when either end gives up. */
  let demand = Promise.withResolvers();
  /** @type {{ reason: unknown } | undefined} */
  let failure;
  let written = 0;

  /** @param {unknown} reason */
  function fail(reason) {
    failure ??= { reason };
    output.error(reason);
    demand.resolve();
    return reason;
  }

  const readable = new ReadableStream({
    type: "bytes",
    start: (controller) => void (output = controller),
    pull: () => demand.resolve(),
    cancel: (reason) => input.error(fail(reason ?? new Error("The stream was cancelled."))),
  });
  declareLength(readable, length);

  /** @type {UnderlyingSink} */
  const sink = {
    start(controller) {
      input = controller;
      // `abort` would be called only after the write in flight, which may wait for ever.
      controller.signal.addEventListener("abort", () => fail(controller.signal.reason));
    },
    async write(chunk) {
      let bytes;
      try {
        bytes = copyOf(chunk);
      } catch (error) {
        throw fail(error);
      }
      if (bytes.length === 0) return;
      written += bytes.length;
      if (written > (length ?? Infinity)) throw fail(new TypeError("Too many bytes for this FixedLengthStream."));
      await demand.promise;
      if (failure) throw failure.reason;
      demand = Promise.withResolvers();
      output.enqueue(/** @type {Uint8Array<ArrayBuffer>} */ (bytes));
    },
    close() {
      if (written < (length ?? 0)) throw fail(new TypeError("Too few bytes for this FixedLengthStream."));
      closeBytes(output);
    },
  };
  const inBytes = strategy?.highWaterMark !== undefined && {
    highWaterMark: Math.min(Number(strategy.highWaterMark), length ?? Infinity),
    size: (/** @type {any} */ chunk) => chunk?.byteLength ?? chunk?.length ?? 1,
  };
  return { readable, writable: new WritableStream(sink, inBytes || {}) };
}

const LENGTH = Symbol();

export class IdentityTransformStream {
  #ends;

  /** @param {Strategy & { [LENGTH]?: number }} [strategy] */
  constructor(strategy) {
    this.#ends = pipe(strategy?.[LENGTH], strategy);
  }

  get readable() {
    return this.#ends.readable;
  }

  get writable() {
    return this.#ends.writable;
  }

  get [Symbol.toStringTag]() {
    return "IdentityTransformStream";
  }
}
Object.setPrototypeOf(IdentityTransformStream.prototype, TransformStream.prototype);

/** As a body, it gives the message a Content-Length. */
export class FixedLengthStream extends IdentityTransformStream {
  /**
   * @param {number | bigint} length
   * @param {Strategy} [strategy]
   */
  constructor(length, strategy) {
    const bytes = Math.trunc(Number(length));
    if (!Number.isSafeInteger(bytes) || bytes < 0) throw new TypeError("The length must be a whole number of bytes.");
    super({ highWaterMark: strategy?.highWaterMark, [LENGTH]: bytes });
  }

  get [Symbol.toStringTag]() {
    return "FixedLengthStream";
  }
}
