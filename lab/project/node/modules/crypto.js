// Hashes, random numbers and WebCrypto.

import { checkFunction, checkInteger, coded, wrongType } from "../errors.js";
import runtime from "../runtime.js";
import buffer from "./buffer.js";

const { Buffer } = buffer;

/** @typedef {string | ArrayBuffer | ArrayBufferView} Data */

const HASHES = { md5: "MD5", sha1: "SHA-1", sha256: "SHA-256", sha384: "SHA-384", sha512: "SHA-512" };

/** @param {string} algorithm */
function webName(algorithm) {
  const name = String(algorithm).toLowerCase().replace("-", "");
  if (!Object.hasOwn(HASHES, name)) throw new Error(`Digest method not supported: ${algorithm}`);
  return HASHES[/** @type {keyof typeof HASHES} */ (name)];
}

/** @param {unknown} data */
function view(data) {
  if (ArrayBuffer.isView(data)) return new Uint8Array(/** @type {ArrayBuffer} */ (data.buffer), data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw wrongType("data", "a Buffer, a TypedArray or a DataView");
}

/** A copy, since the caller may change its own. @type {(data: Data, encoding?: string) => Uint8Array} */
const bytes = (data, encoding) => (typeof data === "string" ? Buffer.from(data, encoding) : view(data).slice());

/** What `Hash` and `Hmac` share. */
class Digester {
  /** @type {Uint8Array[] | undefined} Gone once digested. */
  #chunks = [];
  #compute;

  /** @param {(data: Uint8Array) => Uint8Array} compute */
  constructor(compute) {
    this.#compute = compute;
  }

  #undigested() {
    if (this.#chunks) return this.#chunks;
    throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
  }

  /**
   * @param {Data} data
   * @param {string} [encoding]
   */
  update(data, encoding) {
    this.#undigested().push(bytes(data, encoding));
    return this;
  }

  copy() {
    return new Digester(this.#compute).update(Buffer.concat(this.#undigested()));
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const digest = Buffer.from(this.#compute(Buffer.concat(this.#undigested())));
    this.#chunks = undefined;
    return encoding && encoding !== "buffer" ? digest.toString(encoding) : digest;
  }
}

class Hash extends Digester {
  /** @param {string} algorithm */
  constructor(algorithm) {
    const name = webName(algorithm);
    super((data) => runtime.digest(name, data));
  }
}

class Hmac extends Digester {
  /**
   * @param {string} algorithm
   * @param {Data} key
   */
  constructor(algorithm, key) {
    const [name, secret] = [webName(algorithm), bytes(key)];
    super((data) => runtime.hmac(name, secret, data));
  }
}

const LARGEST = 2 ** 31 - 1;

/** @type {(password: Data, salt: Data, iterations: number, length: number, algorithm: string) => Uint8Array} */
function pbkdf2Sync(password, salt, iterations, length, algorithm) {
  checkInteger("iterations", iterations, 1, LARGEST);
  checkInteger("keylen", length, 0, LARGEST);
  return Buffer.from(runtime.pbkdf2(webName(algorithm), bytes(password), bytes(salt), iterations, length));
}

/** @type {(target: ArrayBuffer | ArrayBufferView, offset?: number, size?: number) => unknown} */
function randomFillSync(target, offset = 0, size) {
  const all = view(target);
  const unit = Reflect.get(target, "BYTES_PER_ELEMENT") ?? 1;
  checkInteger("offset", offset, 0, all.length / unit);
  if (size !== undefined) checkInteger("size", size, 0, all.length / unit - offset);
  const part = all.subarray(offset * unit, size === undefined ? undefined : (offset + size) * unit);
  // WebCrypto gives at most this many at once.
  for (let at = 0; at < part.length; at += 65536) crypto.getRandomValues(part.subarray(at, at + 65536));
  return target;
}

/** @param {number} size */
function randomBytes(size) {
  checkInteger("size", size, 0, LARGEST);
  return randomFillSync(Buffer.alloc(size));
}

/** @type {(least: number, beyond?: number) => number} */
function randomInt(least, beyond) {
  if (beyond === undefined) [least, beyond] = [0, least];
  checkInteger("min", least, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
  checkInteger("max", beyond, least + 1, Math.min(least + 2 ** 48 - 1, Number.MAX_SAFE_INTEGER));
  const range = beyond - least;
  // A draw from the last, partial multiple of the range would favour the low numbers.
  for (;;) {
    const drawn = /** @type {any} */ (randomBytes(6)).readUIntBE(0, 6);
    if (drawn < 2 ** 48 - (2 ** 48 % range)) return least + (drawn % range);
  }
}

/**
 * Makes a function that gives its result to a callback, its last argument. Without `isOptional` it must have one.
 * @type {(compute: (...args: any[]) => unknown, isOptional?: boolean) => (...args: any[]) => unknown}
 */
const withCallback =
  (compute, isOptional) =>
  (...args) => {
    if (isOptional && typeof args.at(-1) !== "function") return compute(...args);
    const callback = args.pop();
    checkFunction("callback", callback);
    const result = compute(...args);
    queueMicrotask(() => callback(null, result));
  };

/** @type {(a: ArrayBufferView, b: ArrayBufferView) => boolean} */
function timingSafeEqual(a, b) {
  if (view(a).length !== view(b).length) {
    throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
  }
  return /** @type {any} */ (crypto.subtle).timingSafeEqual(a, b);
}

export default {
  createHash: (/** @type {string} */ algorithm) => new Hash(algorithm),
  createHmac: (/** @type {string} */ algorithm, /** @type {Data} */ key) => new Hmac(algorithm, key),
  getHashes: () => Object.keys(HASHES),
  getRandomValues: (/** @type {Uint8Array<ArrayBuffer>} */ array) => crypto.getRandomValues(array),
  /** @type {(algorithm: string, data: Data, output?: string | { outputEncoding?: string }) => unknown} */
  hash: (algorithm, data, output) =>
    new Hash(algorithm).update(data).digest((typeof output === "object" ? output.outputEncoding : output) ?? "hex"),
  Hash,
  Hmac,
  pbkdf2: withCallback(pbkdf2Sync),
  pbkdf2Sync,
  randomBytes: withCallback(randomBytes, true),
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomInt: withCallback(randomInt, true),
  randomUUID: () => crypto.randomUUID(),
  subtle: crypto.subtle,
  timingSafeEqual,
  webcrypto: crypto,
};
