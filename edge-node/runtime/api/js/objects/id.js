// An object's id: 24 bytes that are random or come from a name, and 8 that tie them to their namespace.

import { core } from "ext:core/mod.js";
import { op_hmac, op_random } from "ext:core/ops";

const BASE = 24;
const TAG = 8;

/** Workers cannot reach it, so they cannot make up an id. */
const GENUINE = Symbol();

/** @type {(id: DurableObjectId) => string} */
export let hexOf;

export class DurableObjectId {
  #hex;

  static {
    hexOf = (id) => id.#hex;
  }

  /**
   * @param {typeof GENUINE} proof
   * @param {string} hex
   * @param {string} [name]
   */
  constructor(proof, hex, name) {
    if (proof !== GENUINE) throw new TypeError("Illegal constructor");
    this.#hex = hex;
    this.name = name;
    Object.freeze(this);
  }

  /** @param {DurableObjectId} other */
  equals(other) {
    return this.#hex === other.#hex;
  }

  toString() {
    return this.#hex;
  }

  get [Symbol.toStringTag]() {
    return "DurableObjectId";
  }
}

/** @type {(hex: string, name?: string) => DurableObjectId} */
export const idOf = (hex, name) => new DurableObjectId(GENUINE, hex, name);

/** @type {(namespace: string, text: string, bytes: number) => string} */
const digest = (namespace, text, bytes) =>
  op_hmac("SHA-256", core.encode(namespace), core.encode(text)).toHex().slice(0, 2 * bytes);

/** @type {(namespace: string, base: string) => string} */
const tagged = (namespace, base) => base + digest(namespace, `tag ${base}`, TAG);

/**
 * @param {string} namespace
 * @param {string} name
 */
export function idFromName(namespace, name) {
  return idOf(tagged(namespace, digest(namespace, `name ${name}`, BASE)), name);
}

/** @param {string} namespace */
export function uniqueId(namespace) {
  const base = new Uint8Array(BASE);
  op_random(base);
  return idOf(tagged(namespace, base.toHex()));
}

/**
 * @param {string} namespace
 * @param {string} hex
 */
export function checkId(namespace, hex) {
  if (!/^[\da-f]{64}$/.test(hex)) throw new TypeError("Invalid Durable Object ID: must be 64 hex digits");
  if (tagged(namespace, hex.slice(0, 2 * BASE)) !== hex) {
    throw new TypeError("Durable Object ID is not valid for this namespace.");
  }
  return hex;
}
