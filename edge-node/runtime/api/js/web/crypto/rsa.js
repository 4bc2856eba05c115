// RSASSA-PKCS1-v1_5, RSA-PSS and RSA-OAEP.

import {
  op_is_prime,
  op_key_assemble,
  op_key_parts,
  op_oaep,
  op_random,
  op_rsa_from_primes,
  op_sign,
  op_verify,
} from "ext:core/ops";
import { bytesOf } from "ext:web/bytes.js";
import { check, checkJwk, failingAs, hashOf, jwkBytes, required, toBase64Url } from "ext:web/crypto/key.js";

/** @import { Algorithm, Material, Params } from "ext:web/crypto/key.js" */

const FIELDS = ["n", "e", "d", "p", "q", "dp", "dq", "qi"];
const [FEWEST_BITS, MOST_BITS] = [1024, 8192];

/** @param {Uint8Array} bytes */
function numberOf(bytes) {
  return BigInt(`0x0${bytes.toHex()}`);
}

/**
 * @param {number} bits
 * @param {bigint} exponent A prime.
 */
function randomPrime(bits, exponent) {
  /** @type {bigint[]} */
  const smallPrimes = [];
  for (let n = 3n; n < 2000n; n += 2n) if (smallPrimes.every((prime) => n % prime)) smallPrimes.push(n);
  const bytes = new Uint8Array(bits / 8);
  for (;;) {
    op_random(bytes);
    // With the two top bits set, the product of two such primes has its full length.
    bytes[0] |= 0xc0;
    bytes[bytes.length - 1] |= 1;
    const candidate = numberOf(bytes);
    if (candidate % exponent !== 1n && smallPrimes.every((prime) => candidate % prime) && op_is_prime(bytes))
      return bytes;
  }
}

/**
 * @param {Params} params
 * @param {Uint8Array[]} parts
 * @returns {Material}
 */
function materialFrom(params, parts) {
  const hash = { name: hashOf(required(params, "hash")) };
  const bytes = failingAs("DataError", () => op_key_assemble("RSA", parts));
  const modulusLength = numberOf(parts[0]).toString(2).length;
  const algorithm = { name: params.name, modulusLength, publicExponent: parts[1], hash };
  return { type: parts.length > 2 ? "private" : "public", algorithm, bytes };
}

/** @param {Params} algorithm */
function algOf({ name, hash }) {
  const size = hash.name.slice("SHA-".length);
  if (name === "RSA-OAEP") return size === "1" ? name : `${name}-${size}`;
  return `${name === "RSA-PSS" ? "PS" : "RS"}${size}`;
}

/** @type {Pick<Algorithm, "generate" | "import" | "export">} */
const keys = {
  generate(params) {
    const bits = Number(required(params, "modulusLength"));
    const exponent = bytesOf(params.publicExponent, "publicExponent");
    const sizes = `An RSA key must have from ${FEWEST_BITS} to ${MOST_BITS} bits, in steps of 128.`;
    check(bits >= FEWEST_BITS && bits <= MOST_BITS && bits % 128 === 0, "OperationError", sizes);
    check([3n, 65537n].includes(numberOf(exponent)), "OperationError", "publicExponent must be 3 or 65537.");
    const [p, q] = [randomPrime(bits / 2, numberOf(exponent)), randomPrime(bits / 2, numberOf(exponent))];
    const parts = op_key_parts("RSA", op_rsa_from_primes(p, q, exponent), true);
    return [materialFrom(params, parts.slice(0, 2)), materialFrom(params, parts)];
  },
  import(format, data, params) {
    check(format !== "raw", "NotSupportedError", 'An RSA key has no form "raw".');
    if (format !== "jwk")
      return materialFrom(
        params,
        failingAs("DataError", () => op_key_parts("RSA", data, format === "pkcs8")),
      );
    checkJwk(data, "kty", "RSA");
    const count = data.d === undefined ? 2 : data.p === undefined ? 3 : 5;
    const key = materialFrom(
      params,
      FIELDS.slice(0, count).map((field) => jwkBytes(data, field)),
    );
    checkJwk(data, "alg", algOf(key.algorithm));
    return key;
  },
  export(format, { type, algorithm, bytes }) {
    if (format !== "jwk") {
      check(
        format === (type === "private" ? "pkcs8" : "spki"),
        "InvalidAccessError",
        `A ${type} key has no form "${format}".`,
      );
      return bytes;
    }
    const parts = op_key_parts("RSA", bytes, type === "private").map((part, i) => [FIELDS[i], toBase64Url(part)]);
    return { kty: "RSA", alg: algOf(algorithm), ...Object.fromEntries(parts) };
  },
};

/** @param {Params} params */
function saltOf(params) {
  if (params.name !== "RSA-PSS") return -1;
  const salt = Number(required(params, "saltLength"));
  check(salt >= 0, "DataError", "saltLength cannot be negative.");
  return Math.min(salt, MOST_BITS);
}

/** @type {Algorithm} */
const signing = {
  ...keys,
  usages: { private: ["sign"], public: ["verify"] },
  sign(params, { algorithm, bytes }, data) {
    const salt = saltOf(params);
    return failingAs("OperationError", () => op_sign("RSA", bytes, algorithm.hash.name, salt, data));
  },
  verify: (params, { algorithm, bytes }, data, signature) =>
    op_verify("RSA", bytes, algorithm.hash.name, saltOf(params), data, signature),
};

/** @type {Record<string, Algorithm>} */
export const RSA_ALGORITHMS = {
  "RSASSA-PKCS1-v1_5": signing,
  "RSA-PSS": signing,
  "RSA-OAEP": {
    ...keys,
    usages: { private: ["decrypt", "unwrapKey"], public: ["encrypt", "wrapKey"] },
    crypt: ({ label = new Uint8Array() }, { algorithm, bytes }, data, encrypt) =>
      failingAs("OperationError", () =>
        op_oaep(encrypt, bytes, algorithm.hash.name, bytesOf(label, "The label"), data),
      ),
  },
};
