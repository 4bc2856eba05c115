// Ciphers that take their input a piece at a time, made of ones that take it whole.

import { op_aes, op_equal } from "ext:core/ops";
import { bytes, output } from "ext:node/crypto/data.js";
import { secretOf } from "ext:node/crypto/keys.js";
import { coded } from "ext:node/errors.js";
import { builtin, packed } from "ext:node/load.js";
import { concat } from "ext:web/bytes.js";

/** @import { Data } from "ext:node/crypto/data.js" */

const BLOCK = 16;
const NOTHING = new Uint8Array();

export const CIPHERS = [...[128, 192, 256].flatMap((bits) => ["cbc", "ctr", "ecb", "gcm"].map((mode) => `aes-${bits}-${mode}`)), "chacha20-poly1305"];

/** @param {string} algorithm */
export function getCipherInfo(algorithm) {
  const name = `${algorithm}`.toLowerCase().replace(/^aes(\d+)$/, "aes-$1-cbc");
  if (!CIPHERS.includes(name)) return undefined;
  const [, bits = 256, mode = "stream"] = /^aes-(\d+)-(\w+)/.exec(name) ?? [];
  return { name, mode, keyLength: Number(bits) / 8, ivLength: { cbc: BLOCK, ctr: BLOCK, ecb: 0 }[mode] ?? 12 };
}

/** ECB and CBC. */
class Blocks {
  pads = true;
  /** @type {Uint8Array} */
  #held = NOTHING;

  /**
   * @param {Uint8Array} key
   * @param {Uint8Array} iv Empty for ECB.
   * @param {boolean} encrypts
   */
  constructor(key, iv, encrypts) {
    this.key = key;
    this.iv = iv;
    this.encrypts = encrypts;
  }

  /** @type {(data: Uint8Array, disablePadding: boolean) => Uint8Array} */
  #convert(data, disablePadding) {
    if (data.length === 0 && disablePadding) return NOTHING;
    const { cbc, ecb } = packed("ciphers");
    const cipher = this.iv.length > 0 ? cbc(this.key, this.iv, { disablePadding }) : ecb(this.key, { disablePadding });
    /** @type {Uint8Array} */
    const result = this.encrypts ? cipher.encrypt(data) : cipher.decrypt(data);
    if (this.iv.length > 0) this.iv = (this.encrypts ? result : data).slice(-BLOCK);
    return result;
  }

  /** @param {Uint8Array} data */
  update(data) {
    const all = concat([this.#held, data]);
    // The last block may be padding.
    const ready = Math.max(all.length - (this.pads && !this.encrypts ? 1 : 0), 0) & ~(BLOCK - 1);
    this.#held = all.slice(ready);
    return this.#convert(all.subarray(0, ready), true);
  }

  final() {
    if (this.pads ? !this.encrypts && this.#held.length !== BLOCK : this.#held.length % BLOCK) {
      throw coded(Error, "ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH", "wrong final block length");
    }
    try {
      return this.#convert(this.#held, !this.pads);
    } catch (cause) {
      throw coded(Error, "ERR_OSSL_BAD_DECRYPT", "bad decrypt", { cause });
    }
  }
}

/** The others XOR their input with a stream of bytes, which is what they make of zeros. Some end with a tag. */
class Keystream {
  /** @type {Uint8Array[]} */
  additional = [];
  /** @type {Uint8Array | undefined} */
  tag;
  /** @type {Uint8Array[]} */
  #plain = [];
  /** @type {Uint8Array} */
  #stream = NOTHING;
  #used = 0;

  /**
   * @param {(plain: Uint8Array, additional: Uint8Array) => Uint8Array} seal
   * @param {number} tagLength
   * @param {boolean} encrypts
   */
  constructor(seal, tagLength, encrypts) {
    this.seal = seal;
    this.tagLength = tagLength;
    this.encrypts = encrypts;
  }

  /** @param {Uint8Array} data */
  update(data) {
    const end = this.#used + data.length;
    if (end > this.#stream.length) this.#stream = this.seal(new Uint8Array(end + this.#used), NOTHING).subarray(0, end + this.#used);
    const stream = this.#stream.subarray(this.#used, (this.#used = end));
    const result = data.map((byte, at) => byte ^ stream[at]);
    if (this.tagLength) this.#plain.push(this.encrypts ? data : result);
    return result;
  }

  final() {
    if (!this.tagLength) return NOTHING;
    const tag = this.seal(concat(this.#plain), concat(this.additional)).slice(this.#used, this.#used + this.tagLength);
    if (!this.encrypts && !op_equal(tag, this.tag ?? NOTHING)) throw new Error("Unsupported state or unable to authenticate data");
    this.tag = tag;
    return NOTHING;
  }
}

/** @param {string} what */
const wrongState = (what) => coded(Error, "ERR_CRYPTO_INVALID_STATE", `Invalid state for operation ${what}`);

/** @param {boolean} encrypts */
const cipherClass = (encrypts) =>
  class extends packed("internal/streams/lazy_transform") {
    /** @type {Blocks | Keystream} */
    #mode;
    #hasEnded = false;
    /** @type {any} */
    #decoder;

    /**
     * @param {string} algorithm
     * @param {unknown} secret
     * @param {Data | null} nonce
     * @param {{ authTagLength?: number }} [options]
     */
    constructor(algorithm, secret, nonce, options) {
      super(options);
      const [info, key, iv] = [getCipherInfo(algorithm), secretOf(secret), bytes(nonce === null ? NOTHING : nonce)];
      if (!info) throw coded(Error, "ERR_CRYPTO_UNKNOWN_CIPHER", `Unknown cipher: ${algorithm}`);
      const { mode, keyLength, ivLength } = info;
      if (mode === "gcm" ? iv.length === 0 : iv.length !== ivLength) throw coded(TypeError, "ERR_CRYPTO_INVALID_IV", "Invalid initialization vector");
      if (key.length !== keyLength) throw coded(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length");
      /** @type {Record<string, Keystream["seal"] | undefined>} */
      const seals = {
        ctr: (plain) => op_aes("AES-CTR", true, key, iv, NOTHING, 128, plain),
        gcm: (plain, additional) => op_aes("AES-GCM", true, key, iv, additional, BLOCK, plain),
        stream: (plain, additional) => packed("ciphers").chacha20poly1305(key, iv, additional).encrypt(plain),
      };
      const seal = seals[mode];
      this.#mode = seal ? new Keystream(seal, mode === "ctr" ? 0 : (options?.authTagLength ?? BLOCK), encrypts) : new Blocks(key, iv, encrypts);
    }

    /** @param {string} what */
    #authenticated(what) {
      if (this.#mode instanceof Keystream && this.#mode.tagLength) return this.#mode;
      throw wrongState(what);
    }

    /** A character may straddle two pieces. @type {(result: Uint8Array, encoding?: string) => any} */
    #output(result, encoding) {
      if (!encoding || encoding === "buffer") return output(result);
      this.#decoder ??= new (builtin("string_decoder").StringDecoder)(encoding);
      return this.#hasEnded ? this.#decoder.end(result) : this.#decoder.write(result);
    }

    /** @type {(data: Data, inputEncoding?: string, outputEncoding?: string) => any} */
    update(data, inputEncoding, outputEncoding) {
      if (this.#hasEnded) throw wrongState("update");
      return this.#output(this.#mode.update(bytes(data, inputEncoding)), outputEncoding);
    }

    /** @param {string} [encoding] */
    final(encoding) {
      if (this.#hasEnded) throw wrongState("final");
      this.#hasEnded = true;
      return this.#output(this.#mode.final(), encoding);
    }

    setAutoPadding(pads = true) {
      if (this.#mode instanceof Blocks) this.#mode.pads = Boolean(pads);
      return this;
    }

    /** @type {(data: Data, options?: { encoding?: string }) => this} */
    setAAD(data, options) {
      this.#authenticated("setAAD").additional.push(bytes(data, options?.encoding));
      return this;
    }

    getAuthTag() {
      const { tag } = this.#authenticated("getAuthTag");
      if (!encrypts || !tag) throw wrongState("getAuthTag");
      return output(tag);
    }

    /** @type {(tag: Data, encoding?: string) => this} */
    setAuthTag(tag, encoding) {
      const [mode, given] = [this.#authenticated("setAuthTag"), bytes(tag, encoding)];
      if (given.length !== mode.tagLength) throw coded(TypeError, "ERR_CRYPTO_INVALID_AUTH_TAG", `Invalid authentication tag length: ${given.length}`);
      mode.tag = given;
      return this;
    }

    /** @type {(chunk: Data, encoding: string, done: (error: unknown, result?: Uint8Array) => void) => void} */
    _transform(chunk, encoding, done) {
      done(null, this.update(chunk, encoding));
    }

    /** @param {(error: unknown, result?: Uint8Array) => void} done */
    _flush(done) {
      try {
        this.push(this.final());
      } catch (error) {
        return done(error);
      }
      done(null);
    }
  };

export const [Cipheriv, Decipheriv] = [cipherClass(true), cipherClass(false)];
