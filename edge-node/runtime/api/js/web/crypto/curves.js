// The algorithms on curves: ECDSA, ECDH, Ed25519 and X25519.

import { op_agree, op_key_assemble, op_key_generate, op_key_parts, op_sign, op_verify } from "ext:core/ops";
import { concat } from "ext:web/bytes.js";
import { check, checkJwk, failingAs, hashOf, jwkBytes, materialOf, required, toBase64Url } from "ext:web/crypto/key.js";

/** @import { Algorithm, Jwk, Params } from "ext:web/crypto/key.js" */

/** @type {Record<string, string>} Each of NIST's curves, and the name of its signatures in a JWK. */
const NIST = { "P-256": "ES256", "P-384": "ES384", "P-521": "ES512" };
const UNCOMPRESSED = Uint8Array.of(4);

/** @param {Params} algorithm */
function curveOf({ name, namedCurve }) {
  return name === "NODE-ED25519" ? "Ed25519" : (namedCurve ?? name);
}

/**
 * @param {Params} params
 * @returns {Params}
 */
function describe(params) {
  const { name } = params;
  if (name === "NODE-ED25519") return { name, namedCurve: name };
  if (!name.startsWith("EC")) return { name };
  const namedCurve = `${required(params, "namedCurve")}`.toUpperCase();
  check(Object.hasOwn(NIST, namedCurve), "NotSupportedError", `The curve ${namedCurve} is not supported.`);
  return { name, namedCurve };
}

/**
 * @param {Jwk} jwk
 * @param {Params} algorithm
 */
function partsOfJwk(jwk, algorithm) {
  const curve = curveOf(algorithm);
  checkJwk(jwk, "kty", curve in NIST ? "EC" : "OKP");
  checkJwk(jwk, "crv", curve);
  if (algorithm.name === "ECDSA") checkJwk(jwk, "alg", NIST[curve]);
  const point = curve in NIST ? concat([UNCOMPRESSED, jwkBytes(jwk, "x"), jwkBytes(jwk, "y")]) : jwkBytes(jwk, "x");
  return jwk.d === undefined ? [point] : [point, jwkBytes(jwk, "d")];
}

/**
 * @param {string} curve
 * @param {Uint8Array[]} parts
 */
function jwkOfParts(curve, [point, d]) {
  const secret = d && { d: toBase64Url(d) };
  if (!(curve in NIST)) {
    return { kty: "OKP", ...(curve === "Ed25519" && { alg: "EdDSA" }), crv: curve, x: toBase64Url(point), ...secret };
  }
  const middle = (point.length + 1) / 2;
  return {
    kty: "EC",
    crv: curve,
    x: toBase64Url(point.subarray(1, middle)),
    y: toBase64Url(point.subarray(middle)),
    ...secret,
  };
}

/** @type {Pick<Algorithm, "generate" | "import" | "export">} */
const keys = {
  generate(params) {
    const algorithm = describe(params);
    const curve = curveOf(algorithm);
    const bytes = op_key_generate(curve);
    const [point] = op_key_parts(curve, bytes, true);
    return [
      { type: "public", algorithm, bytes: op_key_assemble(curve, [point]) },
      { type: "private", algorithm, bytes },
    ];
  },
  import(format, data, params) {
    const algorithm = describe(params);
    const curve = curveOf(algorithm);
    return failingAs("DataError", () => {
      let parts = [data];
      if (format === "jwk") parts = partsOfJwk(data, algorithm);
      else if (format !== "raw") parts = op_key_parts(curve, data, format === "pkcs8");
      return { type: parts.length > 1 ? "private" : "public", algorithm, bytes: op_key_assemble(curve, parts) };
    });
  },
  export(format, { type, algorithm, bytes }) {
    const fits = format === "jwk" || (format === "pkcs8") === (type === "private");
    check(fits, "InvalidAccessError", `A ${type} key has no form "${format}".`);
    if (format === "spki" || format === "pkcs8") return bytes;
    const parts = op_key_parts(curveOf(algorithm), bytes, type === "private");
    return format === "raw" ? parts[0] : jwkOfParts(curveOf(algorithm), parts);
  },
};

/** @param {Params} params */
function hashFor(params) {
  return params.name === "ECDSA" ? hashOf(required(params, "hash")) : "SHA-512";
}

/** @type {Algorithm} */
const signing = {
  ...keys,
  usages: { private: ["sign"], public: ["verify"] },
  sign: (params, key, data) => op_sign(curveOf(key.algorithm), key.bytes, hashFor(params), -1, data),
  verify: (params, key, data, signature) =>
    op_verify(curveOf(key.algorithm), key.bytes, hashFor(params), -1, data, signature),
};

/** @type {Algorithm} */
const agreeing = {
  ...keys,
  usages: { private: ["deriveKey", "deriveBits"], public: [] },
  derive(params, key, bits) {
    const curve = curveOf(key.algorithm);
    const other = materialOf(required(params, "public"));
    const fits = other.type === "public" && other.algorithm.name === params.name && curveOf(other.algorithm) === curve;
    check(fits, "InvalidAccessError", "The other key must be a public key of the same algorithm and curve.");
    const shared = failingAs("OperationError", () => op_agree(curve, key.bytes, other.bytes));
    if (bits === null) return shared;
    check(bits <= shared.length * 8, "OperationError", `${curve} gives only ${shared.length * 8} bits.`);
    const kept = shared.slice(0, Math.ceil(bits / 8));
    if (bits % 8) kept[kept.length - 1] &= 0xff00 >> (bits % 8);
    return kept;
  },
};

/** @type {Record<string, Algorithm>} */
export const CURVE_ALGORITHMS = {
  ECDSA: signing,
  Ed25519: signing,
  "NODE-ED25519": signing,
  ECDH: agreeing,
  X25519: agreeing,
};
