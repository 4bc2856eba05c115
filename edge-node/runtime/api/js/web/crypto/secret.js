// The algorithms whose key is a secret: AES, HMAC, HKDF and PBKDF2.

import { op_aes, op_equal, op_hkdf, op_hmac, op_pbkdf2, op_random } from "ext:core/ops";
import { bytesOf } from "ext:web/bytes.js";
import { check, checkJwk, failingAs, hashOf, jwkBytes, required, toBase64Url } from "ext:web/crypto/key.js";

/** @import { Algorithm, Material, Params } from "ext:web/crypto/key.js" */

/** As on Cloudflare. */
const MOST_PBKDF2_ITERATIONS = 100_000;
const NOTHING = new Uint8Array();

/**
 * @param {object} kind
 * @param {string[]} kind.usages
 * @param {(params: Params) => number} kind.length
 * @param {(params: Params, bits: number) => Params} kind.describe Checks the key's length, too.
 * @param {(algorithm: Params) => string} kind.alg Its name in a JWK.
 * @returns {Algorithm}
 */
function withSecretKey({ usages, length, describe, alg }) {
  /** @type {(params: Params, bytes: Uint8Array) => Material} */
  const material = (params, bytes) => ({ type: "secret", algorithm: describe(params, bytes.length * 8), bytes });
  /** @param {string} format */
  const checkFormat = (format) =>
    check(format === "raw" || format === "jwk", "NotSupportedError", `A secret key has no form "${format}".`);
  return {
    usages: { secret: usages },
    length,
    generate(params) {
      const bytes = new Uint8Array(Math.ceil(length(params) / 8));
      op_random(bytes);
      return [material(params, bytes)];
    },
    import(format, data, params) {
      checkFormat(format);
      if (format === "raw") return material(params, data);
      checkJwk(data, "kty", "oct");
      const key = material(params, jwkBytes(data, "k"));
      checkJwk(data, "alg", alg(key.algorithm));
      return key;
    },
    export(format, { algorithm, bytes }) {
      checkFormat(format);
      return format === "raw" ? bytes : { kty: "oct", alg: alg(algorithm), k: toBase64Url(bytes) };
    },
  };
}

/**
 * @param {(params: Params) => [iv: unknown, additional: unknown, size: number]} settingsOf
 * @param {string[]} usages
 * @returns {Algorithm}
 */
function aes(settingsOf, usages = ["encrypt", "decrypt", "wrapKey", "unwrapKey"]) {
  /** @type {(bits: number, error: string) => number} */
  const checked = (bits, error) => {
    check([128, 192, 256].includes(bits), error, `An AES key has 128, 192 or 256 bits, not ${bits}.`);
    return bits;
  };
  return {
    ...withSecretKey({
      usages,
      length: (params) => checked(Number(required(params, "length")), "OperationError"),
      describe: ({ name }, bits) => ({ name, length: checked(bits, "DataError") }),
      alg: ({ name, length }) => `A${length}${name.slice("AES-".length)}`,
    }),
    crypt(params, key, data, encrypt) {
      const [iv, additional, size] = settingsOf(params);
      check(Number.isInteger(size), "OperationError", "The length of the tag or counter is not valid.");
      const [ivBytes, additionalBytes] = [bytesOf(iv, "The IV"), bytesOf(additional, "additionalData")];
      return failingAs("OperationError", () =>
        op_aes(params.name, encrypt, key.bytes, ivBytes, additionalBytes, size, data),
      );
    },
  };
}

/** @type {Algorithm} */
const hmac = {
  ...withSecretKey({
    usages: ["sign", "verify"],
    length(params) {
      const block = ["SHA-384", "SHA-512"].includes(hashOf(required(params, "hash"))) ? 1024 : 512;
      check(params.length !== 0, "OperationError", "An HMAC key cannot be empty.");
      return params.length ?? block;
    },
    describe(params, bits) {
      const length = params.length ?? bits;
      check(
        bits > 0 && length <= bits && length > bits - 8,
        "DataError",
        "The HMAC key is empty, or not of that length.",
      );
      return { name: "HMAC", hash: { name: hashOf(required(params, "hash")) }, length };
    },
    alg: ({ hash }) => hash.name.replace("SHA-", "HS"),
  }),
  sign: (_, key, data) => op_hmac(key.algorithm.hash.name, key.bytes, data),
  verify: (_, key, data, signature) => op_equal(op_hmac(key.algorithm.hash.name, key.bytes, data), signature),
};

/**
 * @param {(params: Params, hash: string, key: Uint8Array, salt: Uint8Array, out: Uint8Array) => void} fill
 * @returns {Algorithm}
 */
function derivation(fill) {
  return {
    usages: { secret: ["deriveKey", "deriveBits"] },
    import(format, bytes, { name }) {
      check(format === "raw", "NotSupportedError", `A key for ${name} must be raw.`);
      return { type: "secret", algorithm: { name }, bytes };
    },
    derive(params, key, bits) {
      check(
        bits !== null && bits % 8 === 0,
        "OperationError",
        `${params.name} needs a length that is a multiple of 8.`,
      );
      const out = new Uint8Array(bits / 8);
      fill(params, hashOf(required(params, "hash")), key.bytes, bytesOf(params.salt, "The salt"), out);
      return out;
    },
  };
}

/** @type {Record<string, Algorithm>} */
export const SECRET_ALGORITHMS = {
  "AES-CBC": aes(({ iv }) => [iv, NOTHING, 0]),
  "AES-CTR": aes((params) => [params.counter, NOTHING, required(params, "length")]),
  "AES-GCM": aes(({ iv, additionalData, tagLength }) => [iv, additionalData ?? NOTHING, (tagLength ?? 128) / 8]),
  "AES-KW": aes(() => [NOTHING, NOTHING, 0], ["wrapKey", "unwrapKey"]),
  HMAC: hmac,
  HKDF: derivation(({ info }, hash, key, salt, out) =>
    failingAs("OperationError", () => op_hkdf(hash, key, salt, bytesOf(info, "The info"), out)),
  ),
  PBKDF2: derivation((params, hash, key, salt, out) => {
    const iterations = Number(required(params, "iterations"));
    const limit = `PBKDF2 is limited to ${MOST_PBKDF2_ITERATIONS} iterations.`;
    check(iterations <= MOST_PBKDF2_ITERATIONS, "NotSupportedError", limit);
    failingAs("OperationError", () => op_pbkdf2(hash, key, salt, iterations, out));
  }),
};
