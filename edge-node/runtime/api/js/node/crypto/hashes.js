// Hashes, HMAC, and keys that are derived from a secret. WebCrypto's hashes are native, and the others are noble's.

import { op_digest, op_hkdf, op_hmac, op_pbkdf2, op_scrypt } from "ext:core/ops";
import { bytes, output } from "ext:node/crypto/data.js";
import { secretOf } from "ext:node/crypto/keys.js";
import { checkInteger, coded } from "ext:node/errors.js";
import { packed } from "ext:node/load.js";
import { concat } from "ext:web/bytes.js";

/** @import { Data } from "ext:node/crypto/data.js" */

/** @type {Record<string, string>} */
const NATIVE = { md5: "MD5", sha1: "SHA-1", sha256: "SHA-256", sha384: "SHA-384", sha512: "SHA-512" };
const OTHERS = ["ripemd160", "sha224", "sha3-224", "sha3-256", "sha3-384", "sha3-512", "sha512-224", "sha512-256"];
export const HASHES = [...Object.keys(NATIVE), ...OTHERS].sort();

const LARGEST = 2 ** 31 - 1;

/** The name in WebCrypto, or else noble's hash. @type {(algorithm: string) => string | ((data: Uint8Array) => Uint8Array)} */
export function hashNamed(algorithm) {
  const name = `${algorithm}`.toLowerCase().replace(/^(rsa-|ecdsa-with-)|withrsaencryption$/, "").replace("sha-", "sha");
  if (!HASHES.includes(name)) throw coded(Error, "ERR_CRYPTO_INVALID_DIGEST", `Digest method not supported: ${algorithm}`);
  return NATIVE[name] ?? packed("hashes")[name.replace("-", "_")];
}

/** Takes data as a stream, or by `update`. */
export class Gatherer extends packed("internal/streams/lazy_transform") {
  /** @type {Uint8Array[] | undefined} Gone once taken. */
  #chunks = [];

  /** @param {boolean} [keeps] */
  _take(keeps) {
    if (!this.#chunks) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    const all = concat(this.#chunks);
    this.#chunks = keeps ? [all] : undefined;
    return all;
  }

  /** @type {(data: Data, encoding?: string) => this} */
  update(data, encoding) {
    if (!this.#chunks) this._take();
    this.#chunks?.push(bytes(data, encoding));
    return this;
  }

  /** @type {(chunk: Data, encoding: string, done: () => void) => void} */
  _transform(chunk, encoding, done) {
    this.update(chunk, encoding);
    done();
  }
}

class Digester extends Gatherer {
  #compute;

  /** @param {(data: Uint8Array) => Uint8Array} compute */
  constructor(compute) {
    super();
    this.#compute = compute;
  }

  copy() {
    return new Digester(this.#compute).update(this._take(true));
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    return output(this.#compute(this._take()), encoding);
  }

  /** @param {(error: null, digest: Uint8Array) => void} done */
  _flush(done) {
    done(null, this.#compute(this._take(true)));
  }
}

export class Hash extends Digester {
  /** @param {string} algorithm */
  constructor(algorithm) {
    const hash = hashNamed(algorithm);
    super(typeof hash === "string" ? (data) => op_digest(hash, data) : hash);
  }
}

export class Hmac extends Digester {
  /**
   * @param {string} algorithm
   * @param {unknown} key
   */
  constructor(algorithm, key) {
    const [hash, secret] = [hashNamed(algorithm), secretOf(key)];
    super((data) => (typeof hash === "string" ? op_hmac(hash, secret, data) : packed("hashes").hmac(hash, secret, data)));
  }
}

/** @type {(length: number, fill: (key: Uint8Array) => void) => Uint8Array} */
function derived(length, fill) {
  checkInteger("keylen", length, 0, LARGEST);
  const key = new Uint8Array(length);
  if (length > 0) fill(key);
  return key;
}

/** @type {(password: Data, salt: Data, iterations: number, length: number, algorithm: string) => Uint8Array} */
export function pbkdf2Sync(password, salt, iterations, length, algorithm) {
  checkInteger("iterations", iterations, 1, LARGEST);
  const [hash, given] = [hashNamed(algorithm), /** @type {const} */ ([bytes(password), bytes(salt)])];
  if (typeof hash !== "string") return output(packed("hashes").pbkdf2(hash, ...given, { c: iterations, dkLen: length }));
  return output(derived(length, (key) => op_pbkdf2(hash, ...given, iterations, key)));
}

/** @type {(algorithm: string, secret: unknown, salt: Data, info: Data, length: number) => ArrayBufferLike} */
export function hkdfSync(algorithm, secret, salt, info, length) {
  const [hash, given] = [hashNamed(algorithm), /** @type {const} */ ([secretOf(secret), bytes(salt), bytes(info)])];
  return derived(length, (key) => (typeof hash === "string" ? op_hkdf(hash, ...given, key) : key.set(packed("hashes").hkdf(hash, ...given, length)))).buffer;
}

/** @type {(password: Data, salt: Data, length: number, options?: Record<string, number>) => Uint8Array} */
export function scryptSync(password, salt, length, options = {}) {
  const { cost = 16_384, blockSize = 8, parallelization = 1, N = cost, r = blockSize, p = parallelization, maxmem = 32 << 20 } = options;
  const isValid = [Math.log2(N), r, p].every((number) => Number.isInteger(number) && number >= 1) && 128 * r * (N + 2 + p) <= maxmem;
  if (!isValid) throw coded(RangeError, "ERR_CRYPTO_INVALID_SCRYPT_PARAMS", "Invalid scrypt params: N must be a power of two, within maxmem.");
  return output(derived(length, (key) => op_scrypt(bytes(password), bytes(salt), Math.log2(N), r, p, key)));
}
