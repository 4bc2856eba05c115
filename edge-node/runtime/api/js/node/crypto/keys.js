// KeyObject. As for a CryptoKey, its bytes are the secret itself, SPKI or PKCS #8.

import { core } from "ext:core/mod.js";
import { op_key_assemble, op_key_parts } from "ext:core/ops";
import { bytes, output } from "ext:node/crypto/data.js";
import { BITS, blocksOf, encode, fieldsOf, integer, NULL, OCTETS, OID, SEQUENCE, toPem } from "ext:node/crypto/der.js";
import { coded } from "ext:node/errors.js";
import { refuse } from "ext:node/missing.js";
import { isBytes } from "ext:web/bytes.js";
import { CURVE_ALGORITHMS } from "ext:web/crypto/curves.js";
import { CryptoKey, materialOf, toBase64Url } from "ext:web/crypto/key.js";
import { RSA_ALGORITHMS } from "ext:web/crypto/rsa.js";

/** @import { KeyType, Params } from "ext:web/crypto/key.js" */
/** @typedef {{ type: KeyType, family: string, bytes: Uint8Array }} Key The family is the ops' name for it, or "" for a secret. */

/** Each of NIST's curves: its name in OpenSSL, and its object identifier. @type {Record<string, [string, string]>} */
export const CURVES = { "P-256": ["prime256v1", "2a8648ce3d030107"], "P-384": ["secp384r1", "2b81040022"], "P-521": ["secp521r1", "2b81040023"] };
const FAMILIES = ["RSA", ...Object.keys(CURVES), "Ed25519", "X25519"];
const [RSA_OID, EC_OID] = ["2a864886f70d010101", "2a8648ce3d0201"];

/** By PEM's label. @type {Record<string, string>} */
const FORMS = { "PUBLIC KEY": "spki", "PRIVATE KEY": "pkcs8", "RSA PUBLIC KEY": "pkcs1", "RSA PRIVATE KEY": "pkcs1", "EC PRIVATE KEY": "sec1" };

/** WebCrypto's code for a family, and what that wants to be told. @type {(family: string) => [any, Params]} */
export function webAlgorithm(family) {
  if (family === "RSA") return [RSA_ALGORITHMS["RSA-OAEP"], { name: "RSA-OAEP", hash: "SHA-1" }];
  return [CURVE_ALGORITHMS.ECDH, family in CURVES ? { name: "ECDH", namedCurve: family } : { name: family }];
}

/** @param {string} name */
export function curveNamed(name) {
  return Object.keys(CURVES).find((family) => family === name || CURVES[family][0] === name) ?? refuse(`The curve ${name}`);
}

/** @param {string} hex */
const oid = (hex) => encode(OID, Uint8Array.fromHex(hex));

/** @type {(family: string, inner: Uint8Array, isPrivate: boolean) => Uint8Array} Makes SPKI or PKCS #8 of PKCS #1 or SEC 1. */
export function wrapped(family, inner, isPrivate) {
  const algorithm = family === "RSA" ? encode(SEQUENCE, oid(RSA_OID), encode(NULL)) : encode(SEQUENCE, oid(EC_OID), oid(CURVES[family][1]));
  if (!isPrivate) return encode(SEQUENCE, algorithm, encode(BITS, Uint8Array.of(0), inner));
  return encode(SEQUENCE, integer(Uint8Array.of(0)), algorithm, encode(OCTETS, inner));
}

/** DER does not say what it is, so each reading is tried. @type {(der: Uint8Array, form: string) => Key} */
function fromDer(der, form) {
  const isBare = form === "pkcs1" || form === "sec1";
  for (const family of form === "pkcs1" ? ["RSA"] : form === "sec1" ? Object.keys(CURVES) : FAMILIES) {
    for (const isPrivate of [true, false]) {
      try {
        const parts = op_key_parts(family, isBare ? wrapped(family, der, isPrivate) : der, isPrivate);
        return { type: isPrivate ? "private" : "public", family, bytes: op_key_assemble(family, parts) };
      } catch {
        // It is another's.
      }
    }
  }
  throw coded(Error, "ERR_OSSL_UNSUPPORTED", `The key is damaged, or is none of ${FAMILIES.join(", ")}.`);
}

/** @param {string} text */
function fromPem(text) {
  const [label, body] = blocksOf(text).find(([name]) => name !== "EC PARAMETERS") ?? [];
  if (!label || !body) throw coded(Error, "ERR_OSSL_UNSUPPORTED", "The key is not in PEM.");
  if (/ENCRYPTED/.test(label + body)) refuse("A key with a passphrase");
  const der = Uint8Array.fromBase64(body);
  if (label !== "CERTIFICATE") return fromDer(der, FORMS[label] ?? refuse(`A key in PEM's ${label}`));
  // The key is the sixth field of what is signed, after an optional version.
  const [signed] = fieldsOf(der);
  return fromDer(encode(SEQUENCE, fieldsOf(encode(SEQUENCE, signed))[signed[0] === 0xa0 ? 6 : 5]), "spki");
}

/** @param {any} jwk */
function fromJwk(jwk) {
  const family = jwk.kty === "RSA" ? "RSA" : jwk.crv;
  if (!FAMILIES.includes(family)) refuse(`A JWK of ${jwk.kty} ${jwk.crv}`);
  const [algorithm, params] = webAlgorithm(family);
  return { ...algorithm.import("jwk", { ...jwk, alg: undefined }, params), family };
}

/** @type {(key: KeyObject) => Key} */
let keyIn;

/** A key in any form that Node takes. @type {(input: any) => Key} */
export function keyOf(input) {
  if (input instanceof KeyObject) return keyIn(input);
  if (input instanceof CryptoKey) {
    const material = materialOf(input);
    return material.type === "secret" ? { ...material, family: "" } : fromDer(material.bytes, "");
  }
  const { key, format = "pem", type, encoding } = typeof input === "string" || isBytes(input) ? /** @type {any} */ ({ key: input }) : input;
  if (format === "jwk") return fromJwk(key);
  if (key instanceof KeyObject || key instanceof CryptoKey) return keyOf(key);
  return format === "der" ? fromDer(bytes(key, encoding), type) : fromPem(core.decode(bytes(key, encoding)));
}

/** @type {(key: Key, expected: KeyType) => Key} */
function checked(key, expected) {
  if (key.type === expected) return key;
  throw coded(TypeError, "ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE", `Invalid key object type ${key.type}, expected ${expected}.`);
}

/** @param {unknown} input */
export const privateKeyOf = (input) => checked(keyOf(input), "private");

/** @type {(input: unknown) => Key} */
export function publicKeyOf(input) {
  const key = keyOf(input);
  if (key.type !== "private") return checked(key, "public");
  const parts = op_key_parts(key.family, key.bytes, true).slice(0, key.family === "RSA" ? 2 : 1);
  return { type: "public", family: key.family, bytes: op_key_assemble(key.family, parts) };
}

/** @type {(input: any, encoding?: string) => Uint8Array} */
export const secretOf = (input, encoding) =>
  input instanceof KeyObject || input instanceof CryptoKey ? checked(keyOf(input), "secret").bytes : bytes(input, encoding);

/** @type {(key: Key, form: string) => Uint8Array} */
function toDer({ type, family, bytes: der }, form) {
  if (form === (type === "private" ? "pkcs8" : "spki")) return der;
  if (form === "pkcs1" && family === "RSA") return type === "private" ? fieldsOf(der)[2] : fieldsOf(der)[1].subarray(1);
  if (form !== "sec1" || type !== "private" || !(family in CURVES)) {
    throw coded(TypeError, "ERR_INVALID_ARG_VALUE", `This ${type} key has no form ${form}.`);
  }
  const [point, secret] = op_key_parts(family, der, true);
  const optional = [encode(0xa0, oid(CURVES[family][1])), encode(0xa1, encode(BITS, Uint8Array.of(0), point))];
  return encode(SEQUENCE, integer(Uint8Array.of(1)), encode(OCTETS, secret), ...optional);
}

export class KeyObject {
  #key;

  static {
    keyIn = (key) => key.#key;
  }

  /** @param {Key} key */
  constructor(key) {
    if (!(key?.bytes instanceof Uint8Array)) throw new TypeError("Illegal constructor");
    this.#key = key;
  }

  /** @param {CryptoKey} key */
  static from(key) {
    materialOf(key);
    return new KeyObject(keyOf(key));
  }

  get type() {
    return this.#key.type;
  }

  get symmetricKeySize() {
    return this.type === "secret" ? this.#key.bytes.length : undefined;
  }

  get asymmetricKeyType() {
    return this.#key.family in CURVES ? "ec" : this.#key.family.toLowerCase() || undefined;
  }

  get asymmetricKeyDetails() {
    const { type, family, bytes: der } = this.#key;
    if (family !== "RSA") return family in CURVES ? { namedCurve: CURVES[family][0] } : family ? {} : undefined;
    const [n, e] = op_key_parts(family, der, type === "private").map((part) => BigInt(`0x${part.toHex()}`));
    return { modulusLength: n.toString(2).length, publicExponent: e };
  }

  /** @param {KeyObject} other */
  equals(other) {
    return this.type === other.type && this.#key.bytes.toHex() === other.#key.bytes.toHex();
  }

  /** @param {{ format?: string, type?: string, cipher?: string }} [options] */
  export({ format, type: form = "", cipher } = {}) {
    const key = this.#key;
    if (key.type === "secret") return format === "jwk" ? { kty: "oct", k: toBase64Url(key.bytes) } : output(key.bytes);
    if (cipher) refuse("A key with a passphrase");
    if (format === "jwk") {
      const [algorithm, params] = webAlgorithm(key.family);
      const jwk = algorithm.export("jwk", { ...key, algorithm: { ...params, hash: { name: params.hash } } });
      delete jwk.alg;
      return jwk;
    }
    if (format === "der") return output(toDer(key, form));
    if (format !== "pem") throw coded(TypeError, "ERR_INVALID_ARG_VALUE", 'The format must be "pem", "der" or "jwk".');
    return toPem(`${{ pkcs1: "RSA ", sec1: "EC " }[form] ?? ""}${key.type.toUpperCase()} KEY`, toDer(key, form));
  }

  /** @type {(algorithm: any, extractable: boolean, usages: any[]) => unknown} */
  toCryptoKey() {
    return refuse("KeyObject.toCryptoKey");
  }

  get [Symbol.toStringTag]() {
    return "KeyObject";
  }
}
