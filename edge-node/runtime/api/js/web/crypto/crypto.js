// The `crypto` global. Random numbers need nothing of `subtle`, which is loaded apart.

import { op_random } from "ext:core/ops";
import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { bytesOf } from "ext:web/bytes.js";
import { lazily } from "ext:workers/lazy.js";

const subtle = lazily("ext:web/crypto/subtle.js");
const digestStream = lazily("ext:web/crypto/digest_stream.js");

const MOST_RANDOM_BYTES = 65536;
const uuid = new Uint8Array(16);

export class Crypto {
  /**
   * @template {ArrayBufferView} T
   * @param {T} array
   */
  getRandomValues(array) {
    if (!ArrayBuffer.isView(array)) throw new TypeError("getRandomValues needs a typed array.");
    if (!/int/i.test(String(Reflect.get(array, Symbol.toStringTag)))) {
      throw new DOMException("getRandomValues needs an array of integers.", "TypeMismatchError");
    }
    if (array.byteLength > MOST_RANDOM_BYTES) {
      throw new DOMException(`getRandomValues gives at most ${MOST_RANDOM_BYTES} bytes.`, "QuotaExceededError");
    }
    op_random(bytesOf(array));
    return array;
  }

  randomUUID() {
    op_random(uuid);
    uuid[6] = 0x40 | (uuid[6] & 0x0f);
    uuid[8] = 0x80 | (uuid[8] & 0x3f);
    const hex = uuid.toHex();
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
  }

  get subtle() {
    return subtle().subtle;
  }

  get DigestStream() {
    return digestStream().DigestStream;
  }

  get [Symbol.toStringTag]() {
    return "Crypto";
  }
}

export const crypto = new Crypto();
