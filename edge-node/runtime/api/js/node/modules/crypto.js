// Random numbers, and the names of what js/node/crypto has.

import { diffieHellman, ECDH, generateKeyPairSync, oaep, sign, Sign, verify, Verify } from "ext:node/crypto/asymmetric.js";
import { Cipheriv, CIPHERS, Decipheriv, getCipherInfo } from "ext:node/crypto/ciphers.js";
import { Buffer, bytes, view, withCallback } from "ext:node/crypto/data.js";
import { Hash, HASHES, hkdfSync, Hmac, pbkdf2Sync, scryptSync } from "ext:node/crypto/hashes.js";
import { CURVES, KeyObject, privateKeyOf, publicKeyOf } from "ext:node/crypto/keys.js";
import { checkInteger, coded } from "ext:node/errors.js";
import { crypto } from "ext:web/crypto/crypto.js";

/** @import { Data } from "ext:node/crypto/data.js" */

const LARGEST = 2 ** 31 - 1;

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

/** @type {(a: ArrayBufferView, b: ArrayBufferView) => boolean} */
function timingSafeEqual(a, b) {
  if (view(a).length !== view(b).length) {
    throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
  }
  return crypto.subtle.timingSafeEqual(a, b);
}

/** @type {(secret: Data, encoding?: string) => KeyObject} */
const createSecretKey = (secret, encoding) => new KeyObject({ type: "secret", family: "", bytes: bytes(secret, encoding) });

/** @type {(type: string, options: { length: number }) => KeyObject} */
function generateKeySync(type, { length }) {
  if (type === "aes" ? ![128, 192, 256].includes(length) : type !== "hmac") {
    throw coded(TypeError, "ERR_INVALID_ARG_VALUE", 'A key is "hmac", or "aes" of 128, 192 or 256 bits.');
  }
  return createSecretKey(/** @type {Uint8Array} */ (randomBytes(length >> 3)));
}

/** Its callback gets the two keys apart, and its promise gets them together. @param {any[]} args */
function generateKeyPair(...args) {
  const callback = args.pop();
  withCallback(generateKeyPairSync)(...args, (/** @type {null} */ error, /** @type {object} */ keys) => callback(error, ...Object.values(keys)));
}
Object.assign(generateKeyPair, { [Symbol.for("nodejs.util.promisify.custom")]: (/** @type {[string]} */ ...args) => Promise.try(generateKeyPairSync, ...args) });

const CLASSES = { Cipheriv, Decipheriv, ECDH, Hash, Hmac, Sign, Verify };
const MAKERS = Object.entries(CLASSES).map(([name, Class]) => [`create${name}`, (/** @type {unknown[]} */ ...args) => Reflect.construct(Class, args)]);

export default {
  ...CLASSES,
  ...Object.fromEntries(MAKERS),
  createPrivateKey: (/** @type {unknown} */ key) => new KeyObject(privateKeyOf(key)),
  createPublicKey: (/** @type {unknown} */ key) => new KeyObject(publicKeyOf(key)),
  createSecretKey,
  diffieHellman: withCallback(diffieHellman, true),
  generateKey: withCallback(generateKeySync),
  generateKeyPair,
  generateKeyPairSync,
  generateKeySync,
  getCipherInfo,
  getCiphers: () => [...CIPHERS],
  getCurves: () => Object.values(CURVES).map(([name]) => name),
  getFips: () => 0,
  getHashes: () => [...HASHES],
  getRandomValues: (/** @type {Uint8Array<ArrayBuffer>} */ array) => crypto.getRandomValues(array),
  /** @type {(algorithm: string, data: Data, output?: string | { outputEncoding?: string }) => unknown} */
  hash: (algorithm, data, output) =>
    new Hash(algorithm).update(data).digest((typeof output === "object" ? output.outputEncoding : output) ?? "hex"),
  hkdf: withCallback(hkdfSync),
  hkdfSync,
  KeyObject,
  pbkdf2: withCallback(pbkdf2Sync),
  pbkdf2Sync,
  privateDecrypt: oaep(false),
  publicEncrypt: oaep(true),
  randomBytes: withCallback(randomBytes, true),
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomInt: withCallback(randomInt, true),
  randomUUID: () => crypto.randomUUID(),
  scrypt: withCallback(scryptSync),
  scryptSync,
  sign: withCallback(sign, true),
  subtle: crypto.subtle,
  timingSafeEqual,
  verify: withCallback(verify, true),
  webcrypto: crypto,
};
