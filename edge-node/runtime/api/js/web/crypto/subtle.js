// crypto.subtle: what is the same for every algorithm. The work is done at once, within the turn.

import { core } from "ext:core/mod.js";
import { op_digest, op_equal } from "ext:core/ops";
import { bytesOf, isBytes } from "ext:web/bytes.js";
import { CURVE_ALGORITHMS } from "ext:web/crypto/curves.js";
import { check, failingAs, hashOf, keyOf, materialOf, nameOf } from "ext:web/crypto/key.js";
import { RSA_ALGORITHMS } from "ext:web/crypto/rsa.js";
import { SECRET_ALGORITHMS } from "ext:web/crypto/secret.js";

/** @import { Algorithm, CryptoKey, Material, Params } from "ext:web/crypto/key.js" */

const ALGORITHMS = { ...SECRET_ALGORITHMS, ...CURVE_ALGORITHMS, ...RSA_ALGORITHMS };
const NAMES = new Map(Object.keys(ALGORITHMS).map((name) => [name.toUpperCase(), name]));
const USAGES = ["encrypt", "decrypt", "sign", "verify", "deriveKey", "deriveBits", "wrapKey", "unwrapKey"];
const FORMATS = ["raw", "spki", "pkcs8", "jwk"];

/**
 * @param {any} algorithm
 * @returns {Params} The same, with its name in the standard's case.
 */
function paramsOf(algorithm) {
  const name = NAMES.get(nameOf(algorithm));
  check(name, "NotSupportedError", `The algorithm ${nameOf(algorithm)} is not supported.`);
  return typeof algorithm === "string" ? { name } : { ...algorithm, name };
}

/**
 * @template {Exclude<keyof Algorithm, "usages">} Step
 * @param {Params} params
 * @param {Step} step
 */
function stepOf({ name }, step) {
  const found = ALGORITHMS[name][step];
  check(found, "NotSupportedError", `${name} does not support this operation.`);
  return found;
}

/**
 * @param {unknown} algorithm
 * @param {CryptoKey} key
 * @param {string} usage
 * @returns {[Params, Material]}
 */
function use(algorithm, key, usage) {
  const material = materialOf(key);
  const { name } = material.algorithm;
  check(nameOf(algorithm) === name.toUpperCase(), "InvalidAccessError", `This key is for ${name}.`);
  check(material.usages.includes(usage), "InvalidAccessError", `This key's usages do not include "${usage}".`);
  return [paramsOf(algorithm), material];
}

/**
 * Gives each key those of `usages` that it can have.
 * @param {Material[]} materials
 * @param {boolean} extractable
 * @param {string[]} usages
 */
function keysOf(materials, extractable, usages) {
  if (!Array.isArray(usages)) throw new TypeError("The usages must be a list.");
  /** @param {Material} material */
  const possible = ({ type, algorithm }) => ALGORITHMS[algorithm.name].usages[type] ?? [];
  for (const usage of usages) {
    check(materials.flatMap(possible).includes(usage), "SyntaxError", `This key cannot have the usage "${usage}".`);
  }
  return materials.map((material) => {
    const own = USAGES.filter((usage) => usages.includes(usage) && possible(material).includes(usage));
    check(own.length > 0 || material.type === "public", "SyntaxError", `A ${material.type} key needs a usage.`);
    return keyOf(material, Boolean(extractable) || (materials.length > 1 && material.type === "public"), own);
  });
}

/** @type {(format: string, data: any, algorithm: unknown, extractable: boolean, usages: string[]) => CryptoKey} */
function importKey(format, data, algorithm, extractable, usages) {
  const params = paramsOf(algorithm);
  if (!FORMATS.includes(format)) throw new TypeError(`The format must be one of ${FORMATS.join(", ")}.`);
  if (format === "jwk") {
    if (typeof data !== "object" || data === null || isBytes(data)) throw new TypeError("A JWK must be an object.");
    check(data.ext !== false || !extractable, "DataError", "The JWK forbids an extractable key.");
    const allowed = usages.every((usage) => data.key_ops?.includes(usage) ?? true);
    check(allowed, "DataError", `The JWK's "key_ops" do not allow these usages.`);
    const purpose = ALGORITHMS[params.name].sign ? "sig" : "enc";
    check(
      usages.length === 0 || (data.use ?? purpose) === purpose,
      "DataError",
      `The JWK's "use" must be "${purpose}".`,
    );
  }
  const material = stepOf(params, "import")(format, format === "jwk" ? data : bytesOf(data, "The key").slice(), params);
  check(
    !extractable || ALGORITHMS[params.name].export,
    "SyntaxError",
    `A key for ${params.name} cannot be extractable.`,
  );
  return keysOf([material], extractable, usages)[0];
}

/** @type {(format: string, key: CryptoKey) => Uint8Array | object} */
function exportKey(format, key) {
  const material = materialOf(key);
  if (!FORMATS.includes(format)) throw new TypeError(`The format must be one of ${FORMATS.join(", ")}.`);
  check(material.extractable, "InvalidAccessError", "This key is not extractable.");
  const exported = stepOf(material.algorithm, "export")(format, material);
  return exported instanceof Uint8Array ? exported.slice() : { ...exported, key_ops: [...material.usages], ext: true };
}

/** @type {(usage: string, algorithm: unknown, key: CryptoKey, data: unknown) => Uint8Array} */
function crypt(usage, algorithm, key, data) {
  const [params, material] = use(algorithm, key, usage);
  return stepOf(params, "crypt")(params, material, bytesOf(data), usage === "encrypt" || usage === "wrapKey");
}

/** @type {(usage: string, algorithm: unknown, key: CryptoKey, bits: number | null) => Uint8Array} */
function derive(usage, algorithm, key, bits) {
  const [params, material] = use(algorithm, key, usage);
  if (bits !== null && !(bits >= 0)) throw new TypeError("The length cannot be negative.");
  return stepOf(params, "derive")(params, material, bits);
}

export class SubtleCrypto {
  /** @type {(algorithm: unknown, data: unknown) => Promise<ArrayBufferLike>} */
  async digest(algorithm, data) {
    return op_digest(hashOf(algorithm), bytesOf(data)).buffer;
  }

  /** @type {(algorithm: unknown, key: CryptoKey, data: unknown) => Promise<ArrayBufferLike>} */
  async encrypt(algorithm, key, data) {
    return crypt("encrypt", algorithm, key, data).buffer;
  }

  /** @type {(algorithm: unknown, key: CryptoKey, data: unknown) => Promise<ArrayBufferLike>} */
  async decrypt(algorithm, key, data) {
    return crypt("decrypt", algorithm, key, data).buffer;
  }

  /** @type {(algorithm: unknown, key: CryptoKey, data: unknown) => Promise<ArrayBufferLike>} */
  async sign(algorithm, key, data) {
    const [params, material] = use(algorithm, key, "sign");
    return stepOf(params, "sign")(params, material, bytesOf(data)).buffer;
  }

  /** @type {(algorithm: unknown, key: CryptoKey, signature: unknown, data: unknown) => Promise<boolean>} */
  async verify(algorithm, key, signature, data) {
    const [params, material] = use(algorithm, key, "verify");
    return stepOf(params, "verify")(params, material, bytesOf(data), bytesOf(signature, "The signature"));
  }

  /** @type {(algorithm: unknown, extractable: boolean, usages: string[]) => Promise<object>} */
  async generateKey(algorithm, extractable, usages) {
    const params = paramsOf(algorithm);
    const keys = keysOf(stepOf(params, "generate")(params), extractable, usages);
    return keys.length === 1 ? keys[0] : { publicKey: keys[0], privateKey: keys[1] };
  }

  /** @type {(...args: Parameters<typeof importKey>) => Promise<CryptoKey>} */
  async importKey(...args) {
    return importKey(...args);
  }

  /** @type {(format: string, key: CryptoKey) => Promise<object>} */
  async exportKey(format, key) {
    const exported = exportKey(format, key);
    return exported instanceof Uint8Array ? exported.buffer : exported;
  }

  /** @type {(algorithm: unknown, key: CryptoKey, bits?: number | null) => Promise<ArrayBufferLike>} */
  async deriveBits(algorithm, key, bits) {
    return derive("deriveBits", algorithm, key, bits ?? null).buffer;
  }

  /** @type {(algorithm: unknown, key: CryptoKey, wanted: unknown, extractable: boolean, usages: string[]) => Promise<CryptoKey>} */
  async deriveKey(algorithm, key, wanted, extractable, usages) {
    const params = paramsOf(wanted);
    const bits = ALGORITHMS[params.name].length?.(params) ?? null;
    return importKey("raw", derive("deriveKey", algorithm, key, bits), params, extractable, usages);
  }

  /** @type {(format: string, key: CryptoKey, wrapper: CryptoKey, algorithm: unknown) => Promise<ArrayBufferLike>} */
  async wrapKey(format, key, wrapper, algorithm) {
    const exported = exportKey(format, key);
    return crypt("wrapKey", algorithm, wrapper, format === "jwk" ? core.encode(JSON.stringify(exported)) : exported)
      .buffer;
  }

  /**
   * @param {string} format
   * @param {unknown} wrapped
   * @param {CryptoKey} wrapper
   * @param {unknown} algorithm
   * @param {[algorithm: unknown, extractable: boolean, usages: string[]]} wanted
   */
  async unwrapKey(format, wrapped, wrapper, algorithm, ...wanted) {
    const bytes = crypt("unwrapKey", algorithm, wrapper, wrapped);
    return importKey(
      format,
      format === "jwk" ? failingAs("DataError", () => JSON.parse(core.decode(bytes))) : bytes,
      ...wanted,
    );
  }

  /** @type {(a: unknown, b: unknown) => boolean} */
  timingSafeEqual(a, b) {
    const [first, second] = [bytesOf(a), bytesOf(b)];
    if (first.length !== second.length) throw new TypeError("timingSafeEqual needs buffers of the same length.");
    return op_equal(first, second);
  }

  get [Symbol.toStringTag]() {
    return "SubtleCrypto";
  }
}

export const subtle = new SubtleCrypto();
