// CryptoKey, and the checks that all algorithms share.

import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { has } from "ext:workers/compatibility.js";

/**
 * @typedef {{ name: string } & Record<string, any>} Params An algorithm, as the Worker or a key describes it.
 * @typedef {"secret" | "public" | "private"} KeyType
 * @typedef {{ type: KeyType, algorithm: Params, bytes: Uint8Array }} Material Raw bytes, SPKI or PKCS #8.
 * @typedef {Record<string, any>} Jwk
 */

/**
 * @typedef {object} Algorithm What it leaves out, it cannot do.
 * @property {Partial<Record<KeyType, string[]>>} usages
 * @property {(params: Params) => Material[]} [generate] A secret key, or a public and a private one.
 * @property {(format: string, data: any, params: Params) => Material} import
 * @property {(format: string, key: Material) => Uint8Array | Jwk} [export]
 * @property {(params: Params) => number} [length] The bits to derive for such a key.
 * @property {(params: Params, key: Material, data: Uint8Array, encrypt: boolean) => Uint8Array} [crypt]
 * @property {(params: Params, key: Material, data: Uint8Array) => Uint8Array} [sign]
 * @property {(params: Params, key: Material, data: Uint8Array, signature: Uint8Array) => boolean} [verify]
 * @property {(params: Params, key: Material, bits: number | null) => Uint8Array} [derive]
 */

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512", "MD5"];

/**
 * @param {unknown} condition
 * @param {string} name
 * @param {string} message
 * @returns {asserts condition}
 */
export function check(condition, name, message) {
  if (!condition) throw new DOMException(message, name);
}

/**
 * Gives an op's failure the name that WebCrypto has for it.
 * @template T
 * @param {string} name
 * @param {() => T} work
 */
export function failingAs(name, work) {
  try {
    return work();
  } catch (error) {
    throw error instanceof TypeError ? error : new DOMException(/** @type {Error} */ (error).message, name);
  }
}

/**
 * @param {Params} params
 * @param {string} field
 */
export function required(params, field) {
  if (params[field] === undefined) throw new TypeError(`${params.name} needs "${field}".`);
  return params[field];
}

/** @param {any} algorithm A name, or an object with one. */
export function nameOf(algorithm) {
  const name = typeof algorithm === "string" ? algorithm : algorithm?.name;
  if (name === undefined) throw new TypeError("The algorithm must be a name, or an object with a name.");
  return `${name}`.toUpperCase();
}

/** @param {unknown} algorithm */
export function hashOf(algorithm) {
  const name = nameOf(algorithm);
  check(HASHES.includes(name), "NotSupportedError", `The hash ${name} is not supported.`);
  return name;
}

/** @param {Uint8Array} bytes */
export function toBase64Url(bytes) {
  return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
}

/**
 * @param {Jwk} jwk
 * @param {string} field
 */
export function jwkBytes(jwk, field) {
  check(typeof jwk[field] === "string", "DataError", `The JWK has no "${field}".`);
  return failingAs("DataError", () => Uint8Array.fromBase64(jwk[field].replaceAll("-", "+").replaceAll("_", "/")));
}

/**
 * @param {Jwk} jwk
 * @param {string} field
 * @param {string} expected
 */
export function checkJwk(jwk, field, expected) {
  const absent = field === "alg" && jwk.alg === undefined;
  check(absent || jwk[field] === expected, "DataError", `The JWK's "${field}" must be "${expected}".`);
}

const FROM_SUBTLE = Symbol();

/** @type {(key: unknown) => Material & { extractable: boolean, usages: string[] }} */
export let materialOf;

/**
 * @param {Material} material
 * @param {boolean} extractable
 * @param {string[]} usages
 */
export function keyOf(material, extractable, usages) {
  return new CryptoKey(FROM_SUBTLE, { ...material, extractable, usages });
}

export class CryptoKey {
  #key;
  /** @type {Params | undefined} The Worker's own copy, which it may change. */
  #algorithm;
  /** @type {string[] | undefined} */
  #usages;

  static {
    materialOf = (key) => {
      if (!(key instanceof CryptoKey)) throw new TypeError("The key must be a CryptoKey.");
      return key.#key;
    };
  }

  /**
   * @param {symbol} permit
   * @param {ReturnType<typeof materialOf>} key
   */
  constructor(permit, key) {
    if (permit !== FROM_SUBTLE) throw new TypeError("Illegal constructor");
    this.#key = key;
  }

  get type() {
    return this.#key.type;
  }

  get extractable() {
    return this.#key.extractable;
  }

  get algorithm() {
    const { algorithm } = this.#key;
    const { hash, publicExponent } = algorithm;
    const exponent = has("crypto_preserve_public_exponent") ? publicExponent?.slice() : publicExponent?.slice().buffer;
    return (this.#algorithm ??= {
      ...algorithm,
      ...(hash && { hash: { ...hash } }),
      ...(exponent && { publicExponent: exponent }),
    });
  }

  get usages() {
    return (this.#usages ??= [...this.#key.usages]);
  }

  get [Symbol.toStringTag]() {
    return "CryptoKey";
  }
}
