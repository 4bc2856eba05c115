// What is done with a pair of keys: signatures, RSA's encryption, and agreeing on a secret.

import { op_agree, op_key_assemble, op_key_parts, op_oaep, op_sign, op_verify } from "ext:core/ops";
import { bytes, output } from "ext:node/crypto/data.js";
import { encode, fieldsOf, integer, OCTETS, SEQUENCE } from "ext:node/crypto/der.js";
import { Gatherer, hashNamed } from "ext:node/crypto/hashes.js";
import { curveNamed, CURVES, KeyObject, privateKeyOf, publicKeyOf, webAlgorithm, wrapped } from "ext:node/crypto/keys.js";
import { coded } from "ext:node/errors.js";
import { refuse } from "ext:node/missing.js";
import { concat } from "ext:web/bytes.js";

/** @import { Data } from "ext:node/crypto/data.js" */
/** @import { Key } from "ext:node/crypto/keys.js" */

/** OpenSSL's numbers for paddings, and for a salt as long as the digest. */
const [OAEP, PSS, DIGEST_LENGTH] = [4, 6, -1];

/** @param {string} algorithm */
function nativeHash(algorithm) {
  const hash = hashNamed(algorithm);
  return typeof hash === "string" ? hash : refuse(`The hash ${algorithm} with a pair of keys`);
}

/** @type {(key: Key, algorithm: string | null | undefined) => string} */
function hashFor({ family }, algorithm) {
  if (family === "Ed25519" && algorithm) throw coded(Error, "ERR_CRYPTO_UNSUPPORTED_OPERATION", "Ed25519 has its own hash.");
  return family === "Ed25519" ? "SHA-512" : nativeHash(algorithm ?? "sha256");
}

/** The lengths that PSS's salt may have, the usual first, or -1 for no PSS. @type {(key: Key, hash: string, options: any) => number[]} */
function saltsFor(key, hash, { padding, saltLength = -2 }) {
  if (key.family !== "RSA" || padding !== PSS) return [-1];
  const digest = hash === "SHA-1" ? 20 : Number(hash.slice("SHA-".length)) / 8;
  if (saltLength >= DIGEST_LENGTH) return [saltLength === DIGEST_LENGTH ? digest : saltLength];
  const longest = Math.ceil((Number(new KeyObject(key).asymmetricKeyDetails?.modulusLength) - 1) / 8) - digest - 2;
  return [longest, digest, ...Array(longest).keys()];
}

/** ECDSA's two numbers lie side by side in WebCrypto, and by default in DER here. @type {(key: Key, options: any) => boolean} */
const isInDer = (key, options) => key.family in CURVES && options.dsaEncoding !== "ieee-p1363";

/** @type {(algorithm: string | null | undefined, data: Data, options: any) => Uint8Array} */
export function sign(algorithm, data, options) {
  const key = privateKeyOf(options);
  const hash = hashFor(key, algorithm);
  const plain = op_sign(key.family, key.bytes, hash, saltsFor(key, hash, options)[0], bytes(data));
  const half = plain.length / 2;
  return output(isInDer(key, options) ? encode(SEQUENCE, integer(plain.subarray(0, half)), integer(plain.subarray(half))) : plain);
}

/** @type {(family: string, der: Uint8Array) => Uint8Array} Empty if it is no signature. */
function sideBySide(family, der) {
  const size = Math.ceil(Number(family.slice("P-".length)) / 8);
  try {
    const plain = fieldsOf(der).map((number) => concat([new Uint8Array(size), number]).subarray(-size));
    return encode(SEQUENCE, ...plain.map(integer)).toHex() === der.toHex() ? concat(plain) : new Uint8Array();
  } catch {
    return new Uint8Array();
  }
}

/** @type {(algorithm: string | null | undefined, data: Data, options: any, signature: Data) => boolean} */
export function verify(algorithm, data, options, signature) {
  const key = publicKeyOf(options);
  const [hash, signed] = [hashFor(key, algorithm), bytes(data)];
  const plain = isInDer(key, options) ? sideBySide(key.family, bytes(signature)) : bytes(signature);
  return saltsFor(key, hash, options).some((salt) => op_verify(key.family, key.bytes, hash, salt, signed, plain));
}

class Signing extends Gatherer {
  /** @param {string} algorithm */
  constructor(algorithm) {
    super();
    this._hash = nativeHash(algorithm);
  }
}

export class Sign extends Signing {
  /** @type {(key: unknown, encoding?: string) => unknown} */
  sign(key, encoding) {
    return output(sign(this._hash, this._take(), key), encoding);
  }
}

export class Verify extends Signing {
  /** @type {(key: unknown, signature: Data, encoding?: string) => boolean} */
  verify(key, signature, encoding) {
    return verify(this._hash, this._take(), key, bytes(signature, encoding));
  }
}

/** @type {(encrypts: boolean) => (options: any, data: Data) => Uint8Array} */
export const oaep = (encrypts) => (options, data) => {
  const { padding = OAEP, oaepHash = "sha1", oaepLabel = "" } = options;
  if (padding !== OAEP) refuse("RSA encryption with a padding other than OAEP");
  const key = encrypts ? publicKeyOf(options) : privateKeyOf(options);
  return output(op_oaep(encrypts, key.bytes, nativeHash(oaepHash), bytes(oaepLabel), bytes(data)));
};

/** @type {(type: string, options?: Record<string, any>) => { publicKey: unknown, privateKey: unknown }} */
export function generateKeyPairSync(type, { namedCurve, modulusLength, publicExponent = 0x10001, ...options } = {}) {
  const family = type === "ec" ? curveNamed(namedCurve) : ({ rsa: "RSA", ed25519: "Ed25519", x25519: "X25519" }[type] ?? refuse(`A key of type ${type}`));
  const [algorithm, params] = webAlgorithm(family);
  const exponent = Uint8Array.fromHex(publicExponent.toString(16).padStart(8, "0"));
  const [publicKey, privateKey] = algorithm.generate({ ...params, modulusLength, publicExponent: exponent }).map((/** @type {Key} */ made) => {
    const [key, encoding] = [new KeyObject({ ...made, family }), options[`${made.type}KeyEncoding`]];
    return encoding ? key.export(encoding) : key;
  });
  return { publicKey, privateKey };
}

/** @param {{ privateKey: unknown, publicKey: unknown }} keys */
export function diffieHellman({ privateKey, publicKey }) {
  const own = privateKeyOf(privateKey);
  return output(op_agree(own.family, own.bytes, publicKeyOf(publicKey).bytes));
}

export class ECDH {
  #family;
  /** The point, then the secret. @type {Uint8Array[]} */
  #parts = [];

  /** @param {string} curve */
  constructor(curve) {
    this.#family = curveNamed(curve);
  }

  /** @param {number} at */
  #part(at) {
    if (!this.#parts[at]) throw coded(Error, "ERR_CRYPTO_OPERATION_FAILED", "There is no key yet.");
    return this.#parts[at];
  }

  /** @type {(encoding?: string, format?: string) => unknown} */
  generateKeys(encoding, format) {
    this.#parts = op_key_parts(this.#family, privateKeyOf(generateKeyPairSync("ec", { namedCurve: this.#family }).privateKey).bytes, true);
    return this.getPublicKey(encoding, format);
  }

  /** @type {(secret: Data, encoding?: string) => this} */
  setPrivateKey(secret, encoding) {
    const sec1 = encode(SEQUENCE, integer(Uint8Array.of(1)), encode(OCTETS, bytes(secret, encoding)));
    this.#parts = op_key_parts(this.#family, wrapped(this.#family, sec1, true), true);
    return this;
  }

  /** @type {(encoding?: string, format?: string) => unknown} */
  getPublicKey(encoding, format = "uncompressed") {
    const point = this.#part(0);
    if (format === "uncompressed") return output(point, encoding);
    if (format !== "compressed") refuse(`A point in the format ${format}`);
    return output(Uint8Array.of(2 + (point[point.length - 1] & 1), ...point.subarray(1, (point.length + 1) / 2)), encoding);
  }

  /** @param {string} [encoding] */
  getPrivateKey(encoding) {
    return output(this.#part(1), encoding);
  }

  /** @type {(point: Data, inputEncoding?: string, outputEncoding?: string) => unknown} */
  computeSecret(point, inputEncoding, outputEncoding) {
    const [own, other] = [[this.#part(0), this.#part(1)], [bytes(point, inputEncoding)]].map((parts) => op_key_assemble(this.#family, parts));
    return output(op_agree(this.#family, own, other), outputEncoding);
  }
}
