// crypto.DigestStream: a digest of more than fits in memory.

import { core } from "ext:core/mod.js";
import { bytesOf, concat } from "ext:web/bytes.js";
import { Codec } from "ext:web/codec.js";
import { hashOf } from "ext:web/crypto/key.js";
import { WritableStream } from "ext:web/streams.js";

export class DigestStream extends WritableStream {
  #digest;
  #written;

  /** @param {unknown} algorithm */
  constructor(algorithm) {
    const codec = new Codec(hashOf(algorithm), false);
    /** @type {PromiseWithResolvers<ArrayBuffer>} */
    const digest = Promise.withResolvers();
    const written = { bytes: 0n };
    super({
      write(chunk) {
        const bytes = typeof chunk === "string" ? core.encode(chunk) : bytesOf(chunk, "A chunk");
        written.bytes += BigInt(bytes.length);
        // Nothing comes out before the end, so one step takes the whole chunk.
        codec.push(bytes).next();
      },
      close: () => digest.resolve(concat([...codec.push(null)]).buffer),
      abort(reason) {
        codec.close();
        digest.reject(reason);
      },
    });
    digest.promise.catch(() => {});
    this.#digest = digest.promise;
    this.#written = written;
  }

  get digest() {
    return this.#digest;
  }

  get bytesWritten() {
    return this.#written.bytes;
  }
}
